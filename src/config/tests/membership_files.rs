//! The files that record a membership.

use super::*;

const NEXT: &str = "server.1=a:1:2;2181\nserver.2=b:1:2\nserver.10=c:1:2\nversion=10000000a";
const NEXT_LINES: &str = "server.10=c:1:2:participant\nserver.1=a:1:2:participant;0.0.0.0:2181\n\
                          server.2=b:1:2:participant";

fn apply(changes: impl IntoIterator<Item = FileChange>) {
    for change in changes {
        match change {
            FileChange::Write(file, bytes) => fs::write(file, bytes).unwrap(),
            FileChange::Remove(file) if file.exists() => fs::remove_file(file).unwrap(),
            FileChange::Remove(_) => {}
        }
    }
}

fn start(site: &Site, extra: &str) -> Config {
    let lines = format!("# ours\nreconfigEnabled=true\nclientPort=2181\n{THREE_SERVERS}{extra}");
    site.load_lines(&lines, &Flags::default()).unwrap().config
}

fn restart(site: &Site, name: &str) -> Config {
    site.load(name, &Flags::default()).unwrap().config
}

fn files(config: &Config) -> &MembershipFiles {
    &config.ensemble.as_ref().unwrap().files
}

#[test]
fn nothing_is_written_without_reconfig() {
    let config = config(THREE_SERVERS);
    assert_eq!(files(&config).at_start().unwrap(), []);
    assert_eq!(files(&config).propose(Some(&members(NEXT))), []);
    assert_eq!(files(&config).activate(&members(NEXT), 1).unwrap(), []);
}

#[test]
fn the_files_are_laid_out_as_zookeeper_does() {
    let site = Site::new();
    let config = start(&site, "peerType=participant");
    apply(files(&config).at_start().unwrap());
    assert_eq!(site.read("zoo.cfg.bak"), site.read("zoo.cfg"));

    apply(files(&config).propose(Some(&members(NEXT))));
    assert_eq!(site.read("zoo.cfg.dynamic.next"), format!("{NEXT_LINES}\nversion=10000000a"));

    apply(files(&config).activate(&members(NEXT), 1).unwrap());
    assert_eq!(site.read("zoo.cfg.dynamic.10000000a"), NEXT_LINES);
    let expected = format!(
        "reconfigEnabled=true\ninitLimit=10\nsyncLimit=5\ndataDir={}\n\
         dynamicConfigFile=zoo.cfg.dynamic.10000000a\n",
        site.0.path().display()
    );
    assert_eq!(site.read("zoo.cfg"), expected);
    assert!(!site.path("zoo.cfg.dynamic.next").exists());
    assert_eq!(files(&restart(&site, "zoo.cfg")).at_start().unwrap(), []);
}

#[test]
fn a_crash_between_changes_leaves_the_old_or_the_new_membership() {
    let (old, new) =
        (members(NEXT), members("server.1=a:1:2;2181\nserver.2=b:1:2\nversion=20000000b"));
    for done in 0..=3 {
        let site = Site::new();
        let config = start(&site, "");
        apply(files(&config).activate(&old, 1).unwrap());
        apply(files(&config).propose(Some(&new)));
        apply(files(&config).activate(&new, 1).unwrap().into_iter().take(done));
        let ensemble = restart(&site, "zoo.cfg").ensemble.unwrap();
        let expected = if done < 2 { (&old, Some(&new)) } else { (&new, None) };
        assert_eq!((&ensemble.membership, ensemble.pending.as_ref()), expected, "{done}");
    }
}

#[test]
fn a_withdrawn_proposal_is_gone_after_a_restart() {
    let site = Site::new();
    let config = start(&site, "");
    apply(files(&config).activate(&members("server.1=a:1:2\nserver.2=b:1:2"), 1).unwrap());
    apply(files(&config).propose(Some(&members(NEXT))));
    apply(files(&config).propose(None));
    let restarted = restart(&site, "zoo.cfg");
    assert_eq!(restarted.ensemble.unwrap().pending, None);
    assert_eq!(restarted.client.listen.clone().unwrap().port, 2181);
}

#[test]
fn other_settings_survive_the_rewrite() {
    let site = Site::new();
    let before = start(&site, "dataLogDir=/a b\\\\c:é=🐦\nclientPortListenBacklog=9\nodd\\ key=1");
    apply(files(&before).activate(&members(NEXT), 1).unwrap());
    assert_has(&site.read("zoo.cfg"), "dataLogDir=/a b\\\\c:\\u00e9=🐦\n");
    assert_has(&site.read("zoo.cfg"), "odd\\ key=1\n");
    let after = restart(&site, "zoo.cfg");
    assert_eq!((after.storage, after.client), (before.storage, before.client));
}

#[test]
fn a_toml_file_stays_toml() {
    let site = Site::new();
    let text = format!(
        "dataDir = {:?}\ndataLogDir = 'C:\\é'\nclientPort = 2181\nreconfigEnabled = true\n\
         initLimit = 10\nsyncLimit = 5\nforceSync = false\njute.maxbuffer = 4096\n\
         4lw.commands.whitelist = ['ruok']\ngroup.1 = [1, 2]\n[server]\n1 = 'a:1:2'\n2 = 'b:1:2'\n",
        site.0.path()
    );
    site.write("rookery.toml", text);
    let before = restart(&site, "rookery.toml");
    apply(files(&before).activate(&members(NEXT), 1).unwrap());
    let after = restart(&site, "rookery.toml");
    assert_eq!(after.ensemble.as_ref().unwrap().membership, members(NEXT));
    assert_eq!(Config { ensemble: None, ..after }, Config { ensemble: None, ..before });
}
