//! The hashes by which each side shows that it knows the password (RFC 2831, 2.1.2.1).

use md5::{Digest, Md5};

pub struct Proof<'a> {
    pub user: &'a str,
    pub realm: &'a str,
    pub password: &'a str,
    pub nonce: &'a [u8],
    pub client_nonce: &'a [u8],
    pub uri: &'a [u8],
    pub acting_as: Option<&'a [u8]>,
}

impl Proof<'_> {
    pub fn of_client(&self) -> String {
        self.compute(b"AUTHENTICATE")
    }

    pub fn of_server(&self) -> String {
        self.compute(b"")
    }

    fn compute(&self, method: &[u8]) -> String {
        let secret = hash(&[&narrow(self.user), &narrow(self.realm), &narrow(self.password)]);
        let mut session = vec![&secret[..], self.nonce, self.client_nonce];
        session.extend(self.acting_as);
        let key = hex::encode(hash(&session));
        let request = hex::encode(hash(&[method, self.uri]));
        hex::encode(hash(&[
            key.as_bytes(),
            self.nonce,
            b"00000001",
            self.client_nonce,
            b"auth",
            request.as_bytes(),
        ]))
    }
}

fn hash(fields: &[&[u8]]) -> [u8; 16] {
    Md5::digest(fields.join(&b':')).into()
}

/// Text is hashed as Latin-1 if it fits, and otherwise as UTF-8.
fn narrow(text: &str) -> Vec<u8> {
    text.chars().map(u8::try_from).collect::<Result<_, _>>().unwrap_or_else(|_| text.into())
}
