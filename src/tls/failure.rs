//! Failed handshakes, in words that tell an operator what to fix.

use std::io;

use rustls::{AlertDescription, CertificateError, Error, PeerIncompatible};

/// Rewords an error from the TLS library, and passes any other through.
pub(super) fn explain(error: io::Error) -> io::Error {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(inner) => io::Error::new(error.kind(), cause(inner)),
        None => error,
    }
}

fn cause(error: &Error) -> String {
    use PeerIncompatible::*;
    match error {
        Error::InvalidCertificate(problem) => {
            format!("the peer's certificate {}", certificate_cause(problem))
        }
        Error::NoCertificatesPresented => "the peer sent no certificate".into(),
        Error::PeerIncompatible(NoCipherSuitesInCommon) => "no cipher suite in common".into(),
        Error::PeerIncompatible(
            SupportedVersionsExtensionRequired
            | Tls12NotOffered
            | Tls12NotOfferedOrEnabled
            | ServerDoesNotSupportTls12Or13
            | ServerTlsVersionIsDisabledByOurConfig,
        ) => "no TLS version in common".into(),
        Error::InvalidMessage(detail) => format!("the peer does not speak TLS ({detail:?})"),
        Error::AlertReceived(alert) => format!("the peer {} ({alert:?})", alert_cause(*alert)),
        other => other.to_string(),
    }
}

fn certificate_cause(problem: &CertificateError) -> String {
    use CertificateError::*;
    match problem {
        Expired | ExpiredContext { .. } => "has expired, or its issuer's has",
        NotValidYet | NotValidYetContext { .. } => "is not valid yet, or its issuer's is not",
        UnknownIssuer => "is from an unknown CA",
        BadSignature => "has a bad signature, or is from an unknown CA with a trusted CA's name",
        Revoked => "is revoked, or its issuer's is",
        UnknownRevocationStatus => "has an issuer with no revocation list in the file",
        ExpiredRevocationList => "has an issuer whose revocation list is out of date",
        InvalidPurpose => "has a key usage that forbids this use",
        BadEncoding => "is malformed",
        UnhandledCriticalExtension => "has a critical extension that is not supported",
        Other(reason) => return format!("is refused: {reason}"),
        other => return format!("is refused: {other}"),
    }
    .into()
}

fn alert_cause(alert: AlertDescription) -> &'static str {
    use AlertDescription::*;
    match alert {
        CertificateExpired => "says that our certificate has expired",
        CertificateRevoked => "says that our certificate is revoked",
        CertificateRequired => "requires a certificate",
        UnknownCA => "does not trust our CA",
        BadCertificate | CertificateUnknown | UnsupportedCertificate => "refused our certificate",
        ProtocolVersion => "has no TLS version in common with us",
        HandshakeFailure => "gave up, perhaps with no cipher suite in common",
        _ => "ended the TLS session",
    }
}
