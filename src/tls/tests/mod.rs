//! Real handshakes on loopback, with the stores in `fixtures/tls`.

mod mutation;
mod names;
mod negotiation;
mod reload;
mod stores;
mod trust;

use std::io;
use std::path::{Path, PathBuf};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::{Context, Settings, Store, Stream};
use crate::config::Secret;

const PASSWORD: &str = "test-password";

/// The client's subject as the server sees it, or what each side said of a refusal.
type Outcome = Result<Option<String>, String>;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/tls").join(name)
}

fn store(name: &str) -> Store {
    Store {
        location: Some(fixture(name)),
        password: Some(Secret::new(PASSWORD)),
        ..Store::default()
    }
}

fn settings(keys: &str, trusted: &str) -> Settings {
    Settings { key_store: store(keys), trust_store: store(trusted), ..Settings::default() }
}

fn server() -> Settings {
    settings("server.pem", "ca.pem")
}

fn client() -> Settings {
    settings("client.pem", "ca.pem")
}

fn certificates(name: &str) -> Vec<rustls::pki_types::CertificateDer<'static>> {
    super::store::read_certificates("fixture", &fixture(name)).unwrap()
}

fn load_error(settings: &Settings) -> String {
    Context::load(settings).err().expect("the settings should be refused").to_string()
}

/// The accepted end, then the dialling end.
async fn sockets() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let dialled = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    (listener.accept().await.unwrap().0, dialled)
}

async fn streams(server: &Context, client: &Context, host: &str) -> [io::Result<Stream>; 2] {
    let (accepted, dialled) = sockets().await;
    tokio::join!(server.accept(accepted), client.connect(dialled, host)).into()
}

async fn meet(server: &Context, client: &Context, host: &str) -> Outcome {
    match streams(server, client, host).await {
        [Ok(mut accepted), Ok(mut dialled)] => {
            dialled.write_u32(7).await.unwrap();
            dialled.flush().await.unwrap();
            assert_eq!(accepted.read_u32().await.unwrap(), 7);
            Ok(accepted.peer_subject())
        }
        [accepted, dialled] => {
            let text = |end: io::Result<Stream>| end.err().map(|error| error.to_string());
            Err(format!("server: {:?}, client: {:?}", text(accepted), text(dialled)))
        }
    }
}

async fn handshake(server: &Settings, client: &Settings) -> Outcome {
    meet(&Context::load(server).unwrap(), &Context::load(client).unwrap(), "localhost").await
}

fn known_as(subject: &str) -> Outcome {
    Ok(Some(subject.to_owned()))
}

#[track_caller]
fn assert_refused(outcome: Outcome, cause: &str) {
    assert!(outcome.as_ref().is_err_and(|why| why.contains(cause)), "{outcome:?} lacks {cause:?}");
}
