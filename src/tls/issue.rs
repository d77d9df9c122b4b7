//! Making certificates.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use time::OffsetDateTime;

use super::Pair;

/// Certificates begin this long before they are made, for clients whose clock is behind.
pub const BACKDATING: SignedDuration = SignedDuration::from_mins(5);

pub fn authority(now: Timestamp, expiry: Timestamp) -> Result<Pair> {
    let mut params = params(&format!("kube-retain CA {}", now.as_second()), &[], now, expiry)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let key = KeyPair::generate()?;
    Ok(Pair { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
}

pub fn leaf(authority: &Pair, names: &[String], now: Timestamp, expiry: Timestamp) -> Result<Pair> {
    let mut params = params("kube-retain", names, now, expiry)?;
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.use_authority_key_identifier_extension = true;
    let issuer = Issuer::from_ca_cert_der(&authority.leaf()?, KeyPair::from_pem(&authority.key)?)?;
    let key = KeyPair::generate()?;
    Ok(Pair { certificate: params.signed_by(&key, &issuer)?.pem(), key: key.serialize_pem() })
}

fn params(common_name: &str, names: &[String], now: Timestamp, expiry: Timestamp) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = OffsetDateTime::from_unix_timestamp(now.checked_sub(BACKDATING)?.as_second())?;
    params.not_after = OffsetDateTime::from_unix_timestamp(expiry.as_second())?;
    Ok(params)
}
