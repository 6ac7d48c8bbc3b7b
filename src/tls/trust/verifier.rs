//! Our rules for certificates, in the shape that rustls asks for.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, SignatureScheme};

use super::legacy::has_name_constraints;
use super::{Revocations, Role, TrustStore, path, refused, signature};
use crate::tls::der;
use crate::tls::host_name::Names;

#[derive(Debug)]
pub struct Verifier {
    pub trusted: Arc<TrustStore>,
    pub revocations: Arc<Revocations>,
    pub algorithms: WebPkiSupportedAlgorithms,
    pub needs_certificate: bool,
    pub enforces_names: bool,
}

impl Verifier {
    fn verify(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        role: Role,
        now: UnixTime,
    ) -> Result<(), CertificateError> {
        let path = path::find(&self.trusted, &self.algorithms, leaf, intermediates, role, now)?;
        let path: Option<Vec<_>> = path.iter().map(|link| der::certificate(link)).collect();
        let path = path.ok_or(CertificateError::BadEncoding)?;
        // webpki holds only alternative names to the constraints, so a common name would slip by.
        if self.enforces_names
            && path[1..].iter().any(has_name_constraints)
            && Names::of(&path[0]).common_name.is_some()
        {
            return Err(refused("under name constraints it must have an alternative name"));
        }
        self.revocations.check(&path, &self.algorithms, now)
    }

    fn tls12_signature(
        &self,
        message: &[u8],
        signer: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let signer = der::certificate(signer).ok_or(CertificateError::BadEncoding)?;
        let named = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let candidates = named.flat_map(|(_, algorithms)| algorithms.iter().copied());
        signature::verify(&signer, candidates, message, signed.signature())?;
        Ok(HandshakeSignatureValid::assertion())
    }

    fn tls13_signature(
        &self,
        message: &[u8],
        signer: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let signer = der::certificate(signer).ok_or(CertificateError::BadEncoding)?;
        let key = signer.public_key().raw.into();
        verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }
}

/// The methods that the two verifier traits have in common.
macro_rules! handshake_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            signer: &CertificateDer<'_>,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            self.tls12_signature(message, signer, signed)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            signer: &CertificateDer<'_>,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            self.tls13_signature(message, signer, signed)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.algorithms.supported_schemes()
        }
    };
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.verify(leaf, intermediates, Role::Server, now)?;
        Ok(ServerCertVerified::assertion())
    }

    handshake_signatures!();
}

impl ClientCertVerifier for Verifier {
    fn client_auth_mandatory(&self) -> bool {
        self.needs_certificate
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &self.trusted.hints
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.verify(leaf, intermediates, Role::Client, now)?;
        Ok(ClientCertVerified::assertion())
    }

    handshake_signatures!();
}
