use std::time::Duration;

use rustls::CipherSuite;

use super::*;

const LONG: Duration = Duration::from_secs(60);

fn limited(base: Settings, protocols: &str, suites: &str) -> Settings {
    let list = |names: &str| names.split_terminator(',').map(str::to_owned).collect();
    Settings { enabled_protocols: list(protocols), cipher_suites: list(suites), ..base }
}

async fn agreed_suite(server: &Settings, client: &Settings) -> CipherSuite {
    let (server, client) = (Context::load(server).unwrap(), Context::load(client).unwrap());
    let [Ok(Stream::Tls(tls)), _] = streams(&server, &client, "localhost").await else { panic!() };
    tls.get_ref().1.negotiated_cipher_suite().unwrap().suite()
}

#[tokio::test]
async fn versions_and_suites_go_by_their_java_names() {
    use CipherSuite::*;
    let suites = "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384";
    let newest = |name: &str| Settings { protocol: Some(name.into()), ..server() };
    for (own, expected) in [
        (server(), TLS13_AES_128_GCM_SHA256),
        (newest("TLSv1.2"), TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256),
        (limited(server(), "TLSv1.1,TLSv1.2", ""), TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256),
        (limited(server(), "", suites), TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384),
        (limited(server(), "", "TLS_AES_256_GCM_SHA384"), TLS13_AES_256_GCM_SHA384),
    ] {
        assert_eq!(agreed_suite(&own, &client()).await, expected);
        assert_eq!(agreed_suite(&server(), &own).await, expected);
    }
}

#[tokio::test]
async fn nothing_in_common_is_named_as_the_cause() {
    let (own, other) = (limited(server(), "TLSv1.3", ""), limited(client(), "TLSv1.2", ""));
    assert_refused(handshake(&own, &other).await, "no TLS version in common");
    let own = limited(server(), "", "TLS_AES_128_GCM_SHA256");
    let other = limited(client(), "", "TLS_AES_256_GCM_SHA384");
    assert_refused(handshake(&own, &other).await, "server: Some(\"no cipher suite in common");
}

#[test]
fn settings_that_leave_nothing_stop_start_up() {
    assert!(load_error(&limited(server(), "TLSv1.1", "")).contains("no supported protocol"));
    assert!(load_error(&limited(server(), "TLS1.2", "")).contains("not a TLS protocol"));
    let mismatched = limited(server(), "TLSv1.2", "TLS_AES_128_GCM_SHA256");
    assert!(load_error(&mismatched).contains("no cipher suite"));
}

#[tokio::test]
async fn a_unified_port_takes_tls_words_and_silence() {
    let context = Context::load(&server()).unwrap();
    let (accepted, dialled) = sockets().await;
    let (accepted, _dialled) =
        tokio::join!(context.accept_either(accepted, LONG), context.connect(dialled, "localhost"));
    assert_eq!(accepted.unwrap().peer_subject().unwrap(), "CN=server");

    let (accepted, mut dialled) = sockets().await;
    dialled.write_all(b"ruok").await.unwrap();
    let accepting = tokio::time::timeout(LONG / 2, context.accept_either(accepted, LONG));
    let mut plain = accepting.await.unwrap().unwrap();
    assert_eq!(plain.read_u32().await.unwrap().to_be_bytes(), *b"ruok");

    let (accepted, _silent) = sockets().await;
    assert!(!context.accept_either(accepted, Duration::from_millis(20)).await.unwrap().is_tls());
}

#[tokio::test]
async fn a_secure_port_refuses_plain_text() {
    let (accepted, mut dialled) = sockets().await;
    dialled.write_all(b"ruok\n").await.unwrap();
    let error = Context::load(&server()).unwrap().accept(accepted).await.err().unwrap();
    assert!(error.to_string().contains("does not speak TLS"), "{error}");
}

#[tokio::test]
async fn closing_without_notice_reads_as_the_end() {
    let context = Context::load(&server()).unwrap();
    let [mut accepted, mut dialled] =
        streams(&context, &context, "localhost").await.map(Result::unwrap);
    dialled.write_all(b"bye").await.unwrap();
    dialled.flush().await.unwrap();
    drop(dialled);
    let mut received = Vec::new();
    accepted.read_to_end(&mut received).await.unwrap();
    assert_eq!(received, b"bye");
}
