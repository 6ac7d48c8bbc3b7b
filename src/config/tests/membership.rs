//! The config string, quorum arithmetic and reconfiguration.

use proptest::prelude::*;

use super::*;

/// Each expected text is what ZooKeeper 3.9.6 prints for the input.
#[test]
fn the_config_string_is_zookeepers() {
    for (input, expected) in [
        (
            "server.3=127.0.0.1:2888:3888;2181\nserver.17=[::1]:2889:3889:OBSERVER;[::]:2182\n\
             server.20=localhost:2890:3890;localhost:2183\n\
             server.4294967298=[::ffff:127.0.0.9]:1:2;\nversion=20000001A",
            "server.17=[0:0:0:0:0:0:0:1]:2889:3889:observer;[0:0:0:0:0:0:0:0]:2182\n\
             server.3=127.0.0.1:2888:3888:participant;0.0.0.0:2181\n\
             server.4294967298=127.0.0.9:1:2:participant\n\
             server.20=localhost:2890:3890:participant;localhost:2183\nversion=20000001a",
        ),
        (
            "server.1=127.0.0.2:2888:3888|127.0.0.10:2889:3889:observer|[::1]:5:6;2181\n\
             server.2=127.0.0.1:1:2\nserver.3=127.0.0.1:3:4",
            "server.1=[0:0:0:0:0:0:0:1]:5:6|127.0.0.10:2889:3889|127.0.0.2:2888:3888:observer;\
             0.0.0.0:2181\nserver.2=127.0.0.1:1:2:participant\n\
             server.3=127.0.0.1:3:4:participant\nversion=0",
        ),
        (
            "server.3=127.0.0.1:1:2\nserver.17=127.0.0.1:3:4\nserver.20=127.0.0.1:5:6\n\
             server.5=127.0.0.1:7:8:observer\ngroup.2=3:17\ngroup.16=20\nweight.3=4\nweight.20=0",
            "server.17=127.0.0.1:3:4:participant\nserver.3=127.0.0.1:1:2:participant\n\
             server.20=127.0.0.1:5:6:participant\nserver.5=127.0.0.1:7:8:observer\n\
             group.16=20\ngroup.2=17:3\nweight.17=1\nweight.3=4\nweight.20=0\nversion=0",
        ),
    ] {
        assert_eq!(members(input).to_string(), expected);
        assert_eq!(members(expected), members(input));
    }
}

#[test]
fn the_order_changes_with_the_thirteenth_member() {
    let first_line = |last: i64| {
        let text: String =
            (1..=last).chain([16]).map(|id| format!("server.{id}=a:1:2\n")).collect();
        members(&text).to_string().split('=').next().unwrap().to_owned()
    };
    assert_eq!((first_line(11), first_line(12)), ("server.16".into(), "server.1".into()));
}

#[test]
fn same_members_ignores_only_the_version() {
    let base = "server.1=a:1:2\nserver.2=b:1:2\ngroup.1=1:2\n";
    let same = |extra: &str| members(base).same_members(&members(&format!("{base}{extra}")));
    assert!(same("version=5") && same("weight.1=1"));
    assert!(!same("weight.1=2") && !same("server.2=b:1:2;3"));
}

#[derive(Clone, Debug)]
struct Server {
    observer: bool,
    group: u8,
    weight: u64,
    present: bool,
}

fn servers() -> impl Strategy<Value = Vec<Server>> {
    let server = (prop::bool::weighted(0.2), 0..4u8, 0..4u64, any::<bool>())
        .prop_map(|(observer, group, weight, present)| Server { observer, group, weight, present });
    prop::collection::vec(server, 1..15).prop_map(|mut servers| {
        servers[0].observer = false;
        servers
    })
}

fn config_string(servers: &[Server], hierarchical: bool) -> String {
    let mut text = String::new();
    let mut groups = std::collections::BTreeMap::<u8, Vec<String>>::new();
    for (id, server) in servers.iter().enumerate() {
        let role = if server.observer { "observer" } else { "participant" };
        text += &format!("server.{id}=host{id}:1:2:{role}\n");
        if hierarchical && !server.observer {
            text += &format!("weight.{id}={}\n", server.weight);
            groups.entry(server.group).or_default().push(id.to_string());
        }
    }
    text.extend(groups.iter().map(|(group, ids)| format!("group.{group}={}\n", ids.join(":"))));
    text
}

fn naive_is_quorum(servers: &[Server], hierarchical: bool) -> bool {
    let voters = || servers.iter().filter(|server| !server.observer);
    if !hierarchical {
        return voters().filter(|server| server.present).count() > voters().count() / 2;
    }
    let (mut total, mut present) = ([0; 4], [0; 4]);
    for server in voters() {
        total[usize::from(server.group)] += server.weight;
        present[usize::from(server.group)] += if server.present { server.weight } else { 0 };
    }
    let won = (0..4).filter(|&group| present[group] > total[group] / 2).count();
    won > total.iter().filter(|&&weight| weight > 0).count() / 2
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn quorums_agree_with_a_naive_twin(servers in servers(), hierarchical: bool) {
        let membership = members(&config_string(&servers, hierarchical));
        let is_quorum = membership.is_quorum(|id| servers[id as usize].present);
        prop_assert_eq!(is_quorum, naive_is_quorum(&servers, hierarchical));
        prop_assert!(!(is_quorum && membership.is_quorum(|id| !servers[id as usize].present)));
    }

    #[test]
    fn a_damaged_string_is_refused_or_survives_a_round_trip(
        at in any::<prop::sample::Index>(),
        noise in r"[\\\[\]:;|=#%u0-9a\n\r é-]{0,4}",
    ) {
        let mut text = "server.1=[::1]:1:2|b:3:4;5\nserver.2=c:1:2:observer;[::]:3\n\
                        group.1=1\nweight.1=2\nversion=1f".to_owned();
        text.insert_str(at.index(text.len() + 1), &noise);
        match Membership::parse(text.as_bytes()) {
            Ok(membership) => prop_assert_eq!(members(&membership.to_string()), membership),
            Err(error) => prop_assert!(!error.to_string().contains(['\n', '\r'])),
        }
    }
}

const CURRENT: &str = "server.1=a:1:2;3\nserver.2=b:1:2;3\nserver.3=127.0.0.1:1:2;3\nversion=7";

fn change(joining: &str, leaving: &str, standalone_enabled: bool) -> Result<Membership, String> {
    let rules = EnsembleConfig { standalone_enabled, ..EnsembleConfig::new(members(CURRENT), 1) };
    let (joining, leaving) = (Some(joining.as_bytes()), Some(leaving.as_bytes()));
    members(CURRENT).reconfigured(joining, leaving, None, &rules).map_err(|e| e.to_string())
}

#[test]
fn servers_leave_before_others_join() {
    let next = change(" server.4 = a:1:2;3, 2=b:1:2:observer;3,5=127.0.0.1:1:2;3,", "1, 9", true);
    let expected = "server.2=b:1:2:observer;3\nserver.3=127.0.0.1:1:2;3\nserver.4=a:1:2;3\n\
                    server.5=127.0.0.1:1:2;3\nversion=7";
    assert_eq!(next, Ok(members(expected)));
}

#[test]
fn bad_changes_are_refused() {
    for (joining, leaving, expected) in [
        ("server.4=d:1:2", "", "needs ;clientPort"),
        ("d:1:2;3", "", "does not have the form server.N=address"),
        ("server.x=d:1:2;3", "", "is not a number"),
        ("", "server.1", "is not a number"),
        ("server.4=A:2:9;8", "", "a:2 belongs to server.1"),
        ("4=d:1:2;3,5=d:7:2;3", "", "d:2 belongs to server.4"),
        ("server.4=d:1:2|e:1:2;3", "", "multiAddress.enabled"),
        ("", "1,2", "only one voter would be left"),
        ("", "1,2,3", "no voter would be left"),
    ] {
        assert_has(&change(joining, leaving, true).unwrap_err(), expected);
    }
    assert!(
        change("1=d:1:2;3,4=a:1:2;3", "", true).is_ok(),
        "a member that moves frees its address"
    );
    assert_eq!(change("", "1,2", false).unwrap().voters().collect::<Vec<_>>(), [3]);
}

#[test]
fn only_a_full_list_changes_a_hierarchy() {
    let rules = EnsembleConfig::new(members(CURRENT), 1);
    let list = b"server.1=a:1:2, server.2=b:1:2,group.1=1:2,weight.2=3";
    let next = members(CURRENT).reconfigured(None, Some(b"1"), Some(list), &rules).unwrap();
    assert_eq!((next.version, next.weight(1), next.weight(2)), (7, 1, 3));
    let incremental = next.reconfigured(Some(b"3=c:1:2;3"), None, None, &rules);
    assert_has(&incremental.unwrap_err().to_string(), "only by a full list");
    let unknown_key = next.reconfigured(None, None, Some(b"server.1=a:1:2,tickTime=1"), &rules);
    assert_has(&unknown_key.unwrap_err().to_string(), "tickTime: is not server.N");
}
