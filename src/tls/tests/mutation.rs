use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::tls::fuzz;
use crate::tls::store::pem;

/// Feeds `parser` damaged copies of `seed`, and returns those that it took.
fn mutate(seed: &[u8], rounds: usize, parser: impl Fn(&[u8]) -> bool) -> Vec<Vec<u8>> {
    assert!(parser(seed));
    let mut random = fastrand::Rng::with_seed(seed.len() as u64);
    let damaged = (0..rounds).map(|_| {
        let mut bytes = seed.to_vec();
        let at = random.usize(..bytes.len());
        match random.u8(..6) {
            0 => bytes.truncate(at),
            1 => bytes.insert(at, random.u8(..)),
            2 => drop(bytes.remove(at)),
            3 => bytes[at..].iter_mut().take(4).for_each(|byte| *byte = 0xff),
            4 => bytes[at] ^= 1 << random.u8(..8),
            _ => bytes[at] = random.u8(..),
        }
        bytes
    });
    let taken: Vec<_> = damaged.filter(|bytes| bytes != seed && parser(bytes)).collect();
    assert!(taken.len() < rounds * 9 / 10);
    taken
}

fn bytes(name: &str) -> Vec<u8> {
    fs::read(fixture(name)).unwrap()
}

#[test]
fn damaged_stores_are_errors() {
    for name in ["ec.jks", "trust.jks"] {
        let whole = bytes(name);
        assert!(mutate(&whole, 200, |it| fuzz::store(it, PASSWORD)).is_empty());
        mutate(&whole[..whole.len() - 20], 2000, |it| fuzz::jks_body(it, PASSWORD));
    }
    mutate(&bytes("client.pem"), 1000, |it| fuzz::store(it, PASSWORD));
    mutate(&bytes("openssl.p12"), 100, |it| fuzz::store(it, PASSWORD));
}

#[test]
fn damaged_keys_are_errors() {
    for name in ["client.pem", "sec1.pem", "pbes1.pem", "pbes2.pem"] {
        let sections = pem::sections(&bytes(name)).unwrap();
        mutate(&sections[0].contents, 150, |key| {
            let text = [(&*sections[0].label, key), ("CERTIFICATE", &sections[1].contents)].map(
                |(label, der)| {
                    let der = BASE64_STANDARD.encode(der);
                    format!("-----BEGIN {label}-----\n{der}\n-----END {label}-----\n")
                },
            );
            fuzz::store(text.concat().as_bytes(), PASSWORD)
        });
    }
}

#[test]
fn no_damaged_certificate_is_trusted() {
    let authority = &certificates("ca.pem")[0];
    for name in ["client.pem", "v1.pem", "ca-flagged.pem"] {
        let seed = &certificates(name)[0];
        let trusted = mutate(seed, 2000, |it| fuzz::certificate(it, authority));
        assert_eq!(trusted, Vec::<Vec<u8>>::new(), "{name}");
    }
}

#[test]
fn damaged_lists_and_names_are_errors() {
    mutate(&bytes("revoked-der.crl"), 2000, fuzz::revocation_lists);
    mutate(&bytes("revoked.crl"), 500, fuzz::revocation_lists);
    mutate("CN=é\\,\\c3+O=\"a,b\";2.5.4.5=#130134".as_bytes(), 5000, fuzz::subject_name);
}
