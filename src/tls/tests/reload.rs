use std::fs;
use std::os::unix::fs::symlink;

use super::*;

#[tokio::test]
async fn follows_a_swapped_link_and_outlives_bad_files() {
    let directory = tempfile::tempdir().unwrap();
    let at = |name: &str| directory.path().join(name);
    // How Kubernetes updates a mounted secret.
    let publish = |name: &str| {
        fs::create_dir(at(name)).unwrap();
        fs::copy(fixture(name), at(name).join("keys")).unwrap();
        symlink(name, at("next")).unwrap();
        fs::rename(at("next"), at("..data")).unwrap();
    };
    publish("client.pem");
    symlink("..data/keys", at("keys")).unwrap();
    let mut own = client();
    own.key_store.location = Some(at("keys"));
    let (server, own) = (Context::load(&server()).unwrap(), Context::load(&own).unwrap());
    for (name, subject) in [
        ("names.txt", "CN=client,O=Rookery"),
        ("deep.pem", "CN=deep"),
        ("expired.pem", "CN=deep"),
        ("server.pem", "CN=server"),
    ] {
        publish(name);
        own.reload_if_changed();
        assert_eq!(meet(&server, &own, "localhost").await, known_as(subject), "{name}");
        assert!(own.expires_at() > std::time::SystemTime::now());
    }
}

#[tokio::test]
async fn new_distrust_reaches_a_returning_client_even_beside_a_bad_key_store() {
    for protocol in ["TLSv1.2", "TLSv1.3"] {
        let directory = tempfile::tempdir().unwrap();
        let put = |name: &str, source: &str| {
            fs::copy(fixture(source), directory.path().join(name)).unwrap();
            Some(directory.path().join(name))
        };
        let mut own = Settings { protocol: Some(protocol.into()), ..server() };
        own.key_store.location = put("keys", "server.pem");
        own.trust_store.location = put("trusted", "ca.pem");
        own.crl_file = put("list", "empty.crl");
        let (server, client) = (Context::load(&own).unwrap(), Context::load(&client()).unwrap());
        assert!(meet(&server, &client, "localhost").await.is_ok());

        put("keys", "expired.pem");
        put("list", "revoked.crl");
        server.reload_if_changed();
        assert_refused(meet(&server, &client, "localhost").await, "is revoked");
        fs::remove_file(own.crl_file.unwrap()).unwrap();
        server.reload_if_changed();
        assert_refused(meet(&server, &client, "localhost").await, "is revoked");
        put("trusted", "other-ca.pem");
        server.reload_if_changed();
        assert_refused(meet(&server, &client, "localhost").await, "unknown CA");
    }
}

#[test]
fn a_bad_file_is_logged_once() {
    let [keys, log] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
    fs::copy(fixture("server.pem"), &keys).unwrap();
    let mut own = server();
    own.key_store.location = Some(keys.path().into());
    let context = Context::load(&own).unwrap();
    // With a lone subscriber, tracing would cache what another test's thread thinks of a log line.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let subscriber = tracing_subscriber::fmt().with_writer(log.reopen().unwrap()).finish();
    tracing::subscriber::with_default(subscriber, || {
        context.reload_if_changed();
        fs::copy(fixture("expired.pem"), &keys).unwrap();
        (0..3).for_each(|_| context.reload_if_changed());
    });
    let log = fs::read_to_string(log).unwrap();
    assert!(log.lines().count() == 1 && log.contains("expired on"), "{log}");
}
