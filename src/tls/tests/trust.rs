use std::sync::Arc;

use rustls::crypto::ring::sign::any_supported_type;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore};

use super::*;
use crate::tls::ClientAuth;

/// Presents any chain with any key, or nothing, as a `Context` never would. The verdict must be
/// the same in both versions of TLS.
async fn present(server: &Settings, chain_and_key: Option<(&str, &str)>) -> Outcome {
    let server = Context::load(server).unwrap();
    let mut outcomes = Vec::new();
    for &version in rustls::ALL_VERSIONS {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates("ca.pem"));
        let provider = crate::tls::suites::ring_provider();
        let builder = ClientConfig::builder_with_provider(provider.into());
        let builder = builder.with_protocol_versions(&[version]).unwrap();
        let mut config = builder.with_root_certificates(roots).with_no_client_auth();
        if let Some((chain, key)) = chain_and_key {
            let keys = crate::tls::store::read("fixture", &fixture(key), &store(key)).unwrap().keys;
            let key =
                CertifiedKey::new(certificates(chain), any_supported_type(&keys[0].key).unwrap());
            config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(key));
        }
        let (accepted, dialled) = sockets().await;
        let connector = tokio_rustls::TlsConnector::from(Arc::new(config));
        let dialling = connector.connect("localhost".try_into().unwrap(), dialled);
        let (accepted, _dialled) = tokio::join!(server.accept(accepted), dialling);
        outcomes.push(accepted.map(|it| it.peer_subject()).map_err(|error| error.to_string()));
    }
    assert_eq!(outcomes[0], outcomes[1]);
    outcomes.remove(0)
}

async fn show(server: &Settings, name: &str) -> Outcome {
    present(server, Some((name, name))).await
}

#[tokio::test]
async fn accepts_the_certificates_that_java_accepts() {
    for name in ["deep", "deep-v1", "ca-flagged", "any-purpose", "renewed-v1"] {
        let file = format!("{name}.pem");
        assert_eq!(show(&server(), &file).await, known_as(&format!("CN={name}")));
    }
    for own in [settings("v1.pem", "ca.pem"), settings("self-signed.pem", "self-signed.pem")] {
        assert_eq!(handshake(&own, &own).await, known_as("CN=localhost"));
    }
}

#[tokio::test]
async fn refuses_bad_chains_and_says_why() {
    for (name, cause) in [
        ("stranger.pem", "unknown CA"),
        ("self-signed.pem", "unknown CA"),
        ("forged-v1.pem", "unknown CA"),
        ("expired.pem", "has expired"),
        ("expired-v1.pem", "has expired"),
        ("under-expired-v1.pem", "has expired"),
        ("server-only.pem", "key usage"),
        ("no-signing.pem", "key usage"),
        ("odd-critical.pem", "critical extension"),
        ("under-leaf.pem", "not a CA"),
        ("under-leaf-v1.pem", "not a CA"),
        ("under-v1.pem", "not a CA"),
        ("too-deep-v1.pem", "longer than an issuer allows"),
        ("constrained-v1.pem", "name constraints"),
    ] {
        assert_refused(show(&server(), name).await, cause);
    }
}

#[tokio::test]
async fn a_dialler_checks_the_server() {
    assert_refused(handshake(&settings("stranger.pem", "ca.pem"), &client()).await, "unknown CA");
    assert_refused(handshake(&client(), &client()).await, "key usage");
}

#[tokio::test]
async fn a_certificate_is_nothing_without_its_key() {
    for name in ["client.pem", "v1.pem"] {
        assert_refused(present(&server(), Some((name, "deep.pem"))).await, "bad signature");
    }
}

#[tokio::test]
async fn a_pinned_certificate_admits_only_itself_and_only_until_it_expires() {
    let pins = |name| settings("server.pem", name);
    assert_eq!(show(&pins("client.pem"), "client.pem").await, known_as("CN=client,O=Rookery"));
    assert_refused(show(&pins("client.pem"), "server.pem").await, "unknown CA");
    assert!(show(&pins("client.pem"), "under-leaf.pem").await.is_err());
    assert!(show(&pins("v1.pem"), "under-v1.pem").await.is_err());
    assert_refused(show(&pins("expired.pem"), "expired.pem").await, "has expired");
}

#[tokio::test]
async fn a_common_name_cannot_slip_by_name_constraints() {
    assert_eq!(show(&server(), "constrained-cn.pem").await, known_as("CN=localhost"));
    let outcome = handshake(&settings("constrained-cn.pem", "ca.pem"), &client()).await;
    assert_refused(outcome, "name constraints");
}

#[tokio::test]
async fn client_auth_decides_whether_a_certificate_is_needed() {
    let with = |client_auth| Settings { client_auth, ..server() };
    assert_refused(present(&with(ClientAuth::Need), None).await, "sent no certificate");
    assert_eq!(present(&with(ClientAuth::Want), None).await, Ok(None));
    assert_eq!(show(&with(ClientAuth::Want), "deep.pem").await, known_as("CN=deep"));
    assert_refused(show(&with(ClientAuth::Want), "stranger.pem").await, "unknown CA");
    assert_eq!(show(&with(ClientAuth::None), "deep.pem").await, Ok(None));
}

fn with_list(list: &str, crl: bool) -> Settings {
    Settings { crl_file: Some(fixture(list)), crl, ..server() }
}

#[tokio::test]
async fn refuses_what_is_revoked() {
    for server in [with_list("revoked.crl", true), with_list("revoked-der.crl", false)] {
        for name in ["client.pem", "v1.pem", "deep.pem", "deep-v1.pem"] {
            assert_refused(show(&server, name).await, "is revoked");
        }
        assert_eq!(show(&server, "server.pem").await, known_as("CN=server"));
        assert_refused(handshake(&settings("v1.pem", "ca.pem"), &server).await, "is revoked");
        let pinning = Settings { trust_store: store("client.pem"), ..server };
        assert_refused(show(&pinning, "client.pem").await, "is revoked");
    }
}

#[tokio::test]
async fn crl_demands_a_current_list_from_every_issuer() {
    assert!(show(&with_list("empty.crl", true), "client.pem").await.is_ok());
    for (list, name, cause) in [
        ("empty.crl", "deep.pem", "no revocation list"),
        ("forged.crl", "client.pem", "no revocation list"),
        ("stale.crl", "client.pem", "out of date"),
    ] {
        assert_refused(show(&with_list(list, true), name).await, cause);
        assert!(show(&with_list(list, false), name).await.is_ok());
    }
}

#[test]
fn revocation_that_cannot_be_checked_stops_start_up() {
    assert!(load_error(&Settings { crl: true, ..server() }).contains("needs a revocation list"));
    assert!(load_error(&Settings { ocsp: true, ..server() }).contains("not supported"));
    assert!(
        load_error(&with_list("ca.pem", false)).contains("ca.pem: it holds no revocation list")
    );
}
