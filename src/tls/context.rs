//! Handshakes under one group of settings, with the files as they were last read.

use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::{Mutex, RwLock};
use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls::server::NoServerSessionStorage;
use rustls::{ClientConfig, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::failure::explain;
use super::identity::Identities;
use super::trust::{Revocations, TrustStore, Verifier};
use super::watched::{Loader, Watched};
use super::{ClientAuth, Settings, Stream, TlsError, host_name, suites};

/// How every TLS connection begins, and no four-letter word, frame length or peer greeting does.
const HANDSHAKE_RECORD: u8 = 22;

pub struct Context {
    settings: Settings,
    provider: Arc<CryptoProvider>,
    files: Mutex<Files>,
    /// Apart from `files`, so that no handshake waits for a disk.
    current: RwLock<Configs>,
}

/// Each reloads alone, so that a bad key store cannot hold back a revocation.
struct Files {
    identities: Watched<Identities>,
    trusted: Watched<TrustStore>,
    revocations: Watched<Revocations>,
}

struct Configs {
    server: Arc<ServerConfig>,
    client: Arc<ClientConfig>,
    expires_at: SystemTime,
}

impl Context {
    pub fn load(settings: &Settings) -> Result<Arc<Self>, TlsError> {
        Self::load_with(settings, Identities::load)
    }

    /// For a program that only dials, and so may do without a key store.
    pub fn load_for_dialling(settings: &Settings) -> Result<Arc<Self>, TlsError> {
        Self::load_with(settings, Identities::load_if_named)
    }

    fn load_with(
        settings: &Settings,
        identities: Loader<Identities>,
    ) -> Result<Arc<Self>, TlsError> {
        if settings.ocsp {
            return Err(TlsError::Ocsp);
        }
        if settings.crl && settings.crl_file.is_none() {
            return Err(TlsError::NoRevocationList);
        }
        let provider = suites::provider(settings)?;
        let Settings { key_store: keys, trust_store: trust, .. } = settings;
        let key_files = [&keys.location, &keys.password_path, &settings.certificate_file];
        let trust_files = [&trust.location, &trust.password_path];
        let files = Files {
            identities: Watched::load(settings, &key_files, identities)?,
            trusted: Watched::load(settings, &trust_files, TrustStore::load)?,
            revocations: Watched::load(settings, &[&settings.crl_file], Revocations::load)?,
        };
        let current = RwLock::new(Configs::new(settings, &provider, &files)?);
        Ok(Arc::new(Self { settings: settings.clone(), provider, files: files.into(), current }))
    }

    /// Blocks on the disk. What it reads applies to new connections only.
    pub fn reload_if_changed(&self) {
        let mut files = self.files.lock();
        let changed = files.identities.refresh(&self.settings)
            | files.trusted.refresh(&self.settings)
            | files.revocations.refresh(&self.settings);
        if changed {
            match Configs::new(&self.settings, &self.provider, &files) {
                Ok(configs) => *self.current.write() = configs,
                Err(error) => tracing::error!("{error}; the old contents stay in use"),
            }
        }
    }

    /// When the first of our own certificates runs out.
    pub fn expires_at(&self) -> SystemTime {
        self.current.read().expires_at
    }

    pub async fn accept(&self, tcp: TcpStream) -> io::Result<Stream> {
        let acceptor = TlsAcceptor::from(self.current.read().server.clone());
        let stream = Stream::Tls(Box::new(acceptor.accept(tcp).await.map_err(explain)?.into()));
        if checks_clients(&self.settings) {
            host_name::check(&self.settings, &stream, None).await?;
        }
        Ok(stream)
    }

    /// Accepts TLS or plain text. A peer that sends nothing for `silence` is taken for plain.
    pub async fn accept_either(&self, tcp: TcpStream, silence: Duration) -> io::Result<Stream> {
        let mut first = [0];
        match tokio::time::timeout(silence, tcp.peek(&mut first)).await {
            Ok(Err(error)) => Err(error),
            _ if first == [HANDSHAKE_RECORD] => self.accept(tcp).await,
            _ => Ok(Stream::Plain(tcp)),
        }
    }

    /// `host` is the name or address from which `tcp` was dialled.
    pub async fn connect(&self, tcp: TcpStream, host: &str) -> io::Result<Stream> {
        if self.settings.trust_store.location.is_none() {
            return Err(io::Error::other(TlsError::NoTrustStore));
        }
        let name = match ServerName::try_from(host) {
            Ok(name) => name.to_owned(),
            Err(_) => tcp.peer_addr()?.ip().into(),
        };
        let connector = TlsConnector::from(self.current.read().client.clone());
        let tls = connector.connect(name, tcp).await.map_err(explain)?;
        let stream = Stream::Tls(Box::new(tls.into()));
        if self.settings.hostname_verification {
            host_name::check(&self.settings, &stream, Some(host)).await?;
        }
        Ok(stream)
    }
}

fn checks_clients(settings: &Settings) -> bool {
    settings.hostname_verification && settings.client_hostname_verification
}

impl Configs {
    fn new(
        settings: &Settings,
        provider: &Arc<CryptoProvider>,
        files: &Files,
    ) -> Result<Self, TlsError> {
        let identities = &files.identities.value;
        let verifier = |checks_names: bool| {
            Arc::new(Verifier {
                trusted: files.trusted.value.clone(),
                revocations: files.revocations.value.clone(),
                algorithms: provider.signature_verification_algorithms,
                needs_certificate: settings.client_auth == ClientAuth::Need,
                enforces_names: checks_names,
            })
        };
        let server = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?;
        let mut server = match settings.client_auth {
            ClientAuth::None => server.with_no_client_auth(),
            _ => server.with_client_cert_verifier(verifier(checks_clients(settings))),
        }
        .with_cert_resolver(identities.clone());
        server.ignore_client_order = true;
        let mut client = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(verifier(settings.hostname_verification))
            .with_client_cert_resolver(identities.clone());

        // A resumed session would skip the checks for trust, expiry and revocation, and
        // connections here live too long for it to save much.
        server.session_storage = Arc::new(NoServerSessionStorage {});
        server.send_tls13_tickets = 0;
        client.resumption = Resumption::disabled();
        Ok(Self {
            server: server.into(),
            client: client.into(),
            expires_at: identities.expires_at(),
        })
    }
}
