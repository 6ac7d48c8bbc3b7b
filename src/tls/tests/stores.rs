use super::*;
use crate::tls::{ClientAuth, StoreFormat, store};

#[tokio::test]
async fn reads_what_openssl_writes() {
    for (keys, subject) in [
        ("pbes2.pem", "CN=client,O=Rookery"),
        ("pbes1.pem", "CN=client,O=Rookery"),
        ("sec1.pem", "CN=client,O=Rookery"),
        ("pkcs1.pem", "CN=server"),
        ("openssl.p12", "CN=deep"),
        ("openssl-legacy.p12", "CN=server"),
    ] {
        let outcome = handshake(&server(), &settings(keys, "trust-openssl.p12")).await;
        assert_eq!(outcome, known_as(subject), "{keys}");
    }
}

#[tokio::test]
async fn reads_what_keytool_writes() {
    for trusted in ["trust.jks", "trust.p12"] {
        assert!(handshake(&settings("server.pem", trusted), &client()).await.is_ok(), "{trusted}");
    }
    for keys in ["rsa.jks", "ec.jks", "ec.p12", "pkcs12-named.jks", "unicode.jks"] {
        let mut own = settings(keys, "ca.pem");
        if keys == "unicode.jks" {
            own.key_store.password = Some(Secret::new("pässwörd€"));
        }
        own.key_store.format = Some(StoreFormat::Jks);
        let contents = store::read("fixture", &fixture(keys), &own.key_store).unwrap();
        let pinned = tempfile::NamedTempFile::new().unwrap();
        let text =
            base64::Engine::encode(&base64::prelude::BASE64_STANDARD, &contents.keys[0].chain[0]);
        let pem = format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n");
        std::fs::write(&pinned, pem).unwrap();
        own.trust_store.location = Some(pinned.path().into());
        assert_eq!(handshake(&own, &own).await, known_as("CN=localhost"), "{keys}");
    }
}

#[tokio::test]
async fn picks_the_key_that_is_current_and_fits_the_role() {
    let several = settings("several.jks", "ca.pem");
    assert_eq!(handshake(&several, &several).await, known_as("CN=client,O=Rookery"));
}

#[tokio::test]
async fn takes_the_chain_and_the_password_from_files_of_their_own() {
    let directory = tempfile::tempdir().unwrap();
    let (key_file, password_file) = (directory.path().join("tls.key"), directory.path().join("pw"));
    let both = std::fs::read_to_string(fixture("pbes2.pem")).unwrap();
    std::fs::write(&key_file, &both[..both.find("-----BEGIN CERTIFICATE").unwrap()]).unwrap();
    std::fs::write(&password_file, format!("{PASSWORD}\n")).unwrap();
    let mut own = client();
    own.key_store = Store {
        location: Some(key_file),
        format: None,
        password: Some(Secret::new("overruled")),
        password_path: Some(password_file),
    };
    assert!(load_error(&own).contains("no certificate for its key"));
    own.certificate_file = Some(fixture("server.pem"));
    assert!(load_error(&own).contains("server.pem: the key does not belong"));
    own.certificate_file = Some(fixture("client.pem"));
    assert_eq!(handshake(&server(), &own).await, known_as("CN=client,O=Rookery"));
}

#[test]
fn a_wrong_password_names_the_file_and_no_secret() {
    for keys in ["rsa.jks", "ec.p12", "openssl-legacy.p12", "pbes1.pem", "pbes2.pem"] {
        let mut own = settings(keys, "ca.pem");
        own.key_store.password = Some(Secret::new("hunter2"));
        let error = load_error(&own);
        assert!(error.contains(&format!("{keys}: the password is wrong")), "{error}");
        assert!(!format!("{error} {own:?}").contains("hunter2"));
    }
}

#[test]
fn an_unusable_store_names_the_file_and_the_cause() {
    for (keys, cause) in [
        ("absent.jks", "cannot read it"),
        ("expired.pem", "the certificate \"CN=expired\" expired on"),
        ("dsa.jks", "the key is DSA"),
        ("ec.jceks", "JCEKS is not supported; convert"),
        ("keypass.jks", "a key's password differs"),
        ("proc-type.pem", "its encryption is not supported"),
        ("trust.p12", "it holds no private key"),
        ("names.txt", "it is not valid JKS, PKCS12 or PEM"),
    ] {
        let error = load_error(&settings(keys, "ca.pem"));
        assert!(error.contains(&format!("{keys}: {cause}")), "{error}");
    }
    let mut bouncy_castle = server();
    bouncy_castle.key_store.format = StoreFormat::from_name("bcfks");
    assert!(load_error(&bouncy_castle).contains("BCFKS is not supported; convert"));
}

#[test]
fn the_chain_of_a_key_is_not_trusted_unasked() {
    for trusted in ["rsa.jks", "openssl.p12"] {
        assert!(load_error(&settings("server.pem", trusted)).contains("no trusted certificate"));
    }
}

#[tokio::test]
async fn no_trust_store_is_allowed_only_where_no_peer_is_checked() {
    let mut trusts_nobody = Settings { trust_store: Store::default(), ..server() };
    assert!(load_error(&trusts_nobody).contains("needs a trust store"));
    trusts_nobody.client_auth = ClientAuth::None;
    assert_eq!(handshake(&trusts_nobody, &client()).await, Ok(None));
    assert_refused(handshake(&server(), &trusts_nobody).await, "needs a trust store");
}

#[test]
fn a_key_that_is_staged_beside_the_old_one_takes_over_in_its_time() {
    use std::time::{Duration, SystemTime};

    use crate::tls::{der, identity::Identities, subject, trust::Role};
    let keys = Identities::load(&settings("staged.jks", "ca.pem")).unwrap();
    let shown_after = |years: u64| {
        let then = SystemTime::now() + Duration::from_hours(years * 365 * 24);
        let key = keys.choose(then, Role::Server, &[], &[]).unwrap();
        subject::spell(der::certificate(&key.cert[0]).unwrap().subject())
    };
    assert_eq!([shown_after(0), shown_after(101)], ["CN=present", "CN=future"]);
}
