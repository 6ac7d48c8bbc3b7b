//! The forms in which people save files.

use super::*;

const CLEAN: &str = "clientPort=2181\ndataDir=/srv/data\n4lw.commands.whitelist=ruok,stat\n";

fn load_file(name: &str, contents: impl AsRef<[u8]>) -> Result<Config, String> {
    let site = Site::new();
    site.write(name, contents);
    let loaded = site.load(name, &Flags::default())?;
    assert_eq!(loaded.warnings, [""; 0]);
    Ok(Config { file: None, ..loaded.config })
}

#[test]
fn saved_forms_read_like_the_clean_file() {
    let utf_16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms: [Vec<u8>; 13] = [
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        format!("\u{feff}{CLEAN}").into(),
        utf_16,
        CLEAN.replace('=', ": ").into(),
        CLEAN.replace('=', "\t").into(),
        CLEAN.replace('\n', " \t\n  ").into(),
        CLEAN.trim_end().into(),
        CLEAN.replace(',', ",\\\n    ").into(),
        format!("{}\\", CLEAN.trim_end()).into(),
        [b"# ge\xe4ndert\n! tickTime=1\n", CLEAN.as_bytes()].concat(),
        format!("# copied from C:\\users\\admin\\\n{CLEAN}").into(),
        format!("clientPort=2181\n\n{CLEAN}").into(),
    ];
    let clean = load_file("zoo.cfg", CLEAN).unwrap();
    for form in forms {
        let config = load_file("zookeeper.properties", &form);
        assert_eq!(config.as_ref(), Ok(&clean), "{:?}", String::from_utf8_lossy(&form));
    }
}

#[test]
fn values_are_utf_8() {
    let data_dir = |line: &[u8]| {
        load_file("zoo.cfg", [b"clientPort=1\n", line].concat()).map(|c| c.storage.data_dir)
    };
    assert_eq!(data_dir("dataDir=/münchen".as_bytes()), Ok("/münchen".into()));
    assert_eq!(data_dir(br"dataDir=/m\u00fcnchen\\x"), Ok(r"/münchen\x".into()));
    assert_has(
        &data_dir(b"dataDir=/m\xfcnchen").unwrap_err(),
        ":2: dataDir: the value is not UTF-8",
    );
    assert_has(&data_dir(br"dataDir=C:\users").unwrap_err(), r"zoo.cfg:2: \u must be followed");
}

#[test]
fn the_last_duplicate_wins_and_the_loser_is_named() {
    let loaded = load_with("tickTime=oops\ntickTime=500", &Flags::default()).unwrap();
    assert_eq!(loaded.config.tick_ms, 500);
    assert_eq!(loaded.warnings, ["zoo.cfg:1: tickTime: no effect: zoo.cfg:2 overrides it"]);
}

#[test]
fn a_missing_file_is_named() {
    let error = Site::new().load("absent.cfg", &Flags::default()).unwrap_err();
    assert_has(&error, "absent.cfg: cannot be read: No such file");
}

#[test]
fn toml_takes_tables_arrays_booleans_and_flag_keys() {
    let config = load_file(
        "rookery.toml",
        "\u{feff}clientPort = 1\ndataDir = '/srv/data'\nforceSync = false\nskipACL = true\n\
         tickTime = '500'\n[jute]\nmaxbuffer = 0x200000\n[4lw.commands]\nwhitelist = ['ruok']\n",
    )
    .unwrap();
    assert!(!config.storage.force_sync && config.access.skip_acl);
    assert_eq!((config.tick_ms, config.data.max_frame), (500, 2 << 20));
    assert!(config.client.words.allows("ruok"));
}

#[test]
fn bad_toml_names_the_place_but_not_the_secret() {
    let error = |text| load_file("a.toml", text).unwrap_err();
    let unquoted = error("clientPort = 1\nssl.keyStore.password = hunter2\n");
    assert_has(&unquoted, "a.toml:2: not valid TOML");
    assert!(!unquoted.contains("hunter2"), "{unquoted}");
    assert_has(&error("dataDir = ['/a', '/b']"), "a.toml:1: dataDir: takes one value");
    assert_has(&error("a = 1\ntickTime\u{a0}= 2"), "a.toml:2: not valid TOML");
    assert_has(&error("tickTime\u{a0}= 2"), "U+00A0");
    assert_has(&error("dataDir = “/a”"), "U+201C");
    assert_has(&error("\n[admin]\nserverPort = 'x'"), "a.toml:3: admin.serverPort");
    assert_has(&error("tickTime = 2.5"), "a.toml:1: tickTime: \"2.5\" is not a whole number");
}
