//! zkCli's forms for stats, data and events.

use std::fmt::Write;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::client::{Change, Event, State};
use crate::proto::client::EventKind;
use crate::proto::{Stat, Zxid};

pub fn stat(stat: &Stat) -> String {
    let fields = [
        ("cZxid", format!("{:#x}", stat.czxid.0)),
        ("ctime", date(stat.ctime)),
        ("mZxid", format!("{:#x}", stat.mzxid.0)),
        ("mtime", date(stat.mtime)),
        ("pZxid", format!("{:#x}", stat.pzxid.0)),
        ("cversion", stat.cversion.to_string()),
        ("dataVersion", stat.version.to_string()),
        ("aclVersion", stat.aversion.to_string()),
        ("ephemeralOwner", format!("{:#x}", stat.ephemeral_owner)),
        ("dataLength", stat.data_length.to_string()),
        ("numChildren", stat.num_children.to_string()),
    ];
    fields.map(|(name, value)| format!("{name} = {value}")).join("\n")
}

fn date(milliseconds: i64) -> String {
    match Timestamp::from_millisecond(milliseconds) {
        Ok(time) => {
            time.to_zoned_datetime(TimeZone::system()).strftime("%a %b %d %T %Z %Y").to_string()
        }
        Err(_) => milliseconds.to_string(),
    }
}

pub fn list(items: &[String]) -> String {
    format!("[{}]", items.join(", "))
}

/// Decodes as Java does, which replaces an encoded surrogate once, and not byte by byte.
pub fn text(mut data: &[u8]) -> String {
    let mut text = String::new();
    while let Some(at) = data.windows(2).position(|pair| matches!(pair, [0xed, 0xa0..=0xbf])) {
        text += &String::from_utf8_lossy(&data[..at]);
        text.push(char::REPLACEMENT_CHARACTER);
        let ([0x80..=0xbf, rest @ ..] | rest) = &data[at + 2..];
        data = rest;
    }
    text + &String::from_utf8_lossy(data)
}

pub fn hex_dump(data: &[u8]) -> String {
    const WIDTH: usize = 16;
    if data.is_empty() {
        return String::new();
    }
    let rule = "-".repeat(3 * WIDTH + 1);
    let border = format!("+--------+{rule}+{}+", "-".repeat(WIDTH));
    let columns: String = (0..WIDTH).map(|column| format!("{column:3x}")).collect();
    let mut dump = format!("{0:9}+{rule}+\n{0:9}|{columns} |\n{border}\n", "");
    for (row, bytes) in data.chunks(WIDTH).enumerate() {
        let hex: String = bytes.iter().map(|byte| format!(" {byte:02x}")).collect();
        let readable = |&byte: &u8| if matches!(byte, b' '..=b'~') { byte.into() } else { '.' };
        let text: String = bytes.iter().map(readable).collect();
        let _ = writeln!(dump, "|{:08x}|{hex:48} |{text:WIDTH$}|", row * WIDTH);
    }
    dump + &border
}

pub fn event(event: Event) -> String {
    let (state, kind, path, zxid) = match event {
        Event::Entered(state) => (state_name(state), "None", "null", Zxid::NONE),
        Event::LoggedIn => ("SaslAuthenticated", "None", "null", Zxid::NONE),
        Event::Watch { change, path, zxid, is_connected } => {
            let state = if is_connected { State::Connected } else { State::Disconnected };
            (state_name(state), change_name(change), path, zxid)
        }
    };
    format!("WatchedEvent state:{state} type:{kind} path:{path} zxid: {}", zxid.0)
}

fn state_name(state: State) -> &'static str {
    match state {
        State::Connected => "SyncConnected",
        State::ReadOnly => "ConnectedReadOnly",
        State::Disconnected => "Disconnected",
        State::Expired => "Expired",
        State::AuthFailed => "AuthFailed",
        State::Closed => "Closed",
    }
}

fn change_name(change: Change) -> &'static str {
    match change {
        Change::Node(EventKind::Created) => "NodeCreated",
        Change::Node(EventKind::Deleted) => "NodeDeleted",
        Change::Node(EventKind::DataChanged) => "NodeDataChanged",
        Change::Node(EventKind::ChildrenChanged) => "NodeChildrenChanged",
        Change::ChildWatchRemoved => "ChildWatchRemoved",
        Change::DataWatchRemoved => "DataWatchRemoved",
        Change::PersistentWatchRemoved => "PersistentWatchRemoved",
    }
}
