//! The crate zookeeper-client under the commands of harness/clients/puppet.py.

use std::time::Duration;

use zookeeper_client::{
    Acls, Client, CreateMode, Error, EventType, MultiWriteError, OneshotWatcher, Permission,
    SessionState, Stat, StateWatcher,
};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let timeout = Duration::from_millis(arguments[2].parse()?);
    let client = Client::connector().with_session_timeout(timeout).connect(&arguments[1]).await?;
    let states = tokio::spawn(report_states(client.state_watcher()));
    for line in std::io::stdin().lines() {
        match run(&client, &line?.split(' ').collect::<Vec<_>>()).await {
            Ok(answer) => println!("ok {answer}"),
            Err(error) => println!("error {}", code(error)?),
        }
    }
    drop(client);
    Ok(states.await?)
}

/// Returns once the session has ended.
async fn report_states(mut watcher: StateWatcher) {
    let mut state = watcher.state();
    loop {
        match state {
            SessionState::SyncConnected => println!("state connected"),
            SessionState::Expired => return println!("state expired"),
            _ if state.is_terminated() => return,
            _ => {}
        }
        state = watcher.changed().await;
    }
}

fn report(watcher: OneshotWatcher) {
    tokio::spawn(async {
        let event = watcher.changed().await;
        let number = match event.event_type {
            EventType::NodeCreated => 1,
            EventType::NodeDeleted => 2,
            EventType::NodeDataChanged => 3,
            EventType::NodeChildrenChanged => 4,
            EventType::Session => return,
        };
        println!("event {number} {}", event.path);
    });
}

async fn run(client: &Client, words: &[&str]) -> Result<String, Error> {
    let open = |mode: CreateMode| mode.with_acls(Acls::anyone_all());
    match *words {
        ["create", path, data, flags] => {
            use CreateMode::*;
            let modes = [Persistent, Ephemeral, PersistentSequential, EphemeralSequential];
            let mode = modes[number(flags) as usize];
            let (_, sequence) = client.create(path, data.as_bytes(), &open(mode)).await?;
            let is_sequential = matches!(mode, PersistentSequential | EphemeralSequential);
            return Ok(if is_sequential { format!("{path}{sequence}") } else { path.into() });
        }
        ["get", path] => {
            let (data, stat) = client.get_data(path).await?;
            return Ok(format!("{} {}", String::from_utf8_lossy(&data), show(stat)));
        }
        ["set", path, data, version] => {
            return client.set_data(path, data.as_bytes(), Some(number(version))).await.map(show);
        }
        ["children", path] => return Ok(client.get_children(path).await?.0.join(" ")),
        ["acl", path] => {
            let acl = &client.get_acl(path).await?.0[0];
            let perms = if acl.permission() == Permission::ALL { "31" } else { "fewer" };
            return Ok(format!("{perms} {} {}", acl.scheme(), acl.id()));
        }
        ["delete", path, version] => client.delete(path, Some(number(version))).await?,
        ["auth", credential] => client.auth("digest", credential.as_bytes()).await?,
        ["protect", path] => _ = client.set_acl(path, &Acls::creator_all(), None).await?,
        ["watch-data", path] => report(client.get_and_watch_data(path).await?.2),
        ["watch-exists", path] => report(client.check_and_watch_stat(path).await?.1),
        ["watch-children", path] => report(client.list_and_watch_children(path).await?.1),
        ["multi", path, version] => {
            let mut multi = client.new_multi_writer();
            multi.add_create(&format!("{path}/new"), b"", &open(CreateMode::Persistent))?;
            multi.add_check_version(path, number(version))?;
            multi.add_set_data(path, b"multi", None)?;
            multi.add_delete(&format!("{path}/old"), None)?;
            multi.commit().await.map_err(|error| match error {
                MultiWriteError::RequestFailed { source }
                | MultiWriteError::OperationFailed { source, .. } => source,
            })?;
        }
        ["sync", path] => client.sync(path).await?,
        _ => panic!("unknown command {words:?}"),
    }
    Ok(String::new())
}

fn code(error: Error) -> Result<i32, Error> {
    match error {
        Error::NoNode => Ok(-101),
        Error::NoAuth => Ok(-102),
        Error::BadVersion => Ok(-103),
        Error::NoChildrenForEphemerals => Ok(-108),
        Error::NodeExists => Ok(-110),
        Error::NotEmpty => Ok(-111),
        other => Err(other),
    }
}

fn show(s: Stat) -> String {
    let times = format!("{} {} {} {}", s.czxid, s.mzxid, s.ctime, s.mtime);
    let versions = format!("{} {} {}", s.version, s.cversion, s.aversion);
    let (owner, length, children) = (s.ephemeral_owner, s.data_length, s.num_children);
    format!("{times} {versions} {owner} {length} {children} {}", s.pzxid)
}

fn number(word: &str) -> i32 {
    word.parse().expect("a number")
}
