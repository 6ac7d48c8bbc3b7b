//! Kerberos names, split as ZooKeeper splits them.

/// `service[/host]@realm`. A name without a realm is all `service`, slashes included.
#[derive(Clone, Copy, Debug)]
pub struct Principal<'a> {
    pub service: &'a str,
    pub host: Option<&'a str>,
    pub realm: Option<&'a str>,
}

impl<'a> Principal<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let Some((local, realm)) = name.split_once('@') else {
            return Some(Self { service: name, host: None, realm: None });
        };
        let mut components = local.split('/');
        let (service, host) = (components.next()?, components.next());
        let is_valid = components.next().is_none() && !realm.contains(['/', '@']);
        is_valid.then_some(Self { service, host, realm: Some(realm) })
    }
}

/// Whether an ACL entry of the `sasl` scheme may hold this id.
pub fn is_valid_id(id: &str) -> bool {
    Principal::parse(id).is_some()
}
