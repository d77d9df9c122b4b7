//! Reading and checking certificates in PEM.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::*;
use jiff::Timestamp;
use rustls::RootCertStore;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::CertifiedKey;

pub type Certificate = CertificateDer<'static>;

/// A certificate, perhaps followed by its chain, and its key.
#[derive(Clone, Default, PartialEq)]
pub struct Pair {
    pub certificate: String,
    pub key: String,
}

impl Pair {
    pub fn leaf(&self) -> Result<Certificate> {
        CertificateDer::from_pem_slice(self.certificate.as_bytes()).context("there is no PEM certificate")
    }

    pub fn private_key(&self) -> Result<PrivateKeyDer<'static>> {
        // The parser's own error may quote a line of the key.
        PrivateKeyDer::from_pem_slice(self.key.as_bytes())
            .ok()
            .context("there is no unencrypted PKCS#1, PKCS#8 or SEC1 key")
    }

    pub fn belongs_together(&self) -> bool {
        let (Ok(leaf), Ok(key)) = (self.leaf(), self.private_key()) else { return false };
        CertifiedKey::from_der(vec![leaf], key, &provider()).is_ok()
    }
}

pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(aws_lc_rs::default_provider())
}

pub fn certificates(pem: &str) -> Result<Vec<Certificate>> {
    let all: Vec<_> =
        CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>().context("malformed PEM")?;
    ensure!(!all.is_empty(), "there is no PEM certificate");
    Ok(all)
}

pub fn encode(certificate: &Certificate) -> String {
    let lines: String = certificate.chunks(48).map(|chunk| BASE64_STANDARD.encode(chunk) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}

pub fn roots(pem: &str) -> Result<Arc<RootCertStore>> {
    let mut roots = RootCertStore::empty();
    ensure!(roots.add_parsable_certificates(certificates(pem)?).0 > 0, "no certificate can be read");
    Ok(Arc::new(roots))
}

pub fn validity(certificate: &Certificate) -> Result<Range<Timestamp>> {
    let (_, parsed) = x509_parser::parse_x509_certificate(certificate).ok().context("the certificate is not X.509")?;
    let validity = parsed.validity();
    Ok(Timestamp::from_second(validity.not_before.timestamp())?
        ..Timestamp::from_second(validity.not_after.timestamp())?)
}

/// Whether a client that trusts `bundle` and calls `name` would accept the chain.
pub fn verify(chain: &str, bundle: &str, name: &str, at: Timestamp) -> Result<()> {
    let chain = certificates(chain)?;
    let (leaf, intermediates) = chain.split_first().context("there is no PEM certificate")?;
    let at = UnixTime::since_unix_epoch(Duration::from_secs(at.as_second().unsigned_abs()));
    let verifier = WebPkiServerVerifier::builder_with_provider(roots(bundle)?, provider()).build()?;
    verifier.verify_server_cert(leaf, intermediates, &ServerName::try_from(name)?, &[], at)?;
    Ok(())
}
