use crate::sasl::identity::Identities;
use crate::sasl::rules::Rules;
use crate::sasl::{Settings, is_valid_id};

#[test]
fn names_map_to_the_ids_that_zookeeper_gives_them() {
    for row in include_str!("identities.tsv").lines().filter(|row| !row.starts_with('#')) {
        let cells: Vec<_> = row.split('\t').collect();
        let ids =
            [(false, false), (true, false), (false, true), (true, true)].map(|(host, realm)| {
                let settings = Settings {
                    auth_to_local: cells[0].into(),
                    remove_host: host,
                    remove_realm: realm,
                    ..Settings::default()
                };
                let identities = Identities::new(&settings, "EXAMPLE.TEST".into()).unwrap();
                identities.of(cells[1]).unwrap_or("!".into())
            });
        assert_eq!(ids, cells[2..], "{row}");
        assert_eq!(is_valid_id(cells[1]), cells[2] != "!", "{row}");
    }
}

#[test]
fn a_rule_that_cannot_be_used_is_refused_with_its_cause() {
    for (rules, cause) in [
        ("DEFAULT RULE:[1:$1]s/a/b//L", "\"/L\" is neither"),
        ("RULE:[:$1]", "is neither"),
        ("RULE:[1:$1](*)", "pattern"),
        ("RULE:[1:$1]s/a(?=b)/c/", "pattern"),
        ("RULE:[1:$1]s/a/$1/", "names no group"),
    ] {
        let error = Rules::parse(rules).unwrap_err().to_string();
        assert!(error.starts_with("security.auth_to_local") && error.contains(cause), "{error}");
    }
}
