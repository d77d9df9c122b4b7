//! Parsers for the values of flags.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Span, SpanRelativeTo};

use crate::cluster::certificates::SecretName;

const LONGEST_DURATION: SignedDuration = SignedDuration::from_hours(24 * 365 * 100);

/// An IPv4 address may stand in brackets too, so that `[$(POD_IP)]:PORT` serves both families.
pub fn address(text: &str) -> Result<SocketAddr> {
    let (host, port) = text.rsplit_once(':').context("expected HOST:PORT, such as 127.0.0.1:8443")?;
    let port = port.parse().ok().context("the port must be a number up to 65535")?;
    match host.trim_matches(['[', ']']) {
        "" => Ok(SocketAddr::new(IpAddr::from([0, 0, 0, 0]), port)),
        host => (host, port).to_socket_addrs()?.min().context("the host has no address"),
    }
}

pub fn duration(text: &str) -> Result<SignedDuration> {
    let span: Span = text.parse().ok().context("expected a duration such as 30s, 12h or 90d")?;
    let duration = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok().context("days are the largest unit")?;
    ensure!((SignedDuration::ZERO..=LONGEST_DURATION).contains(&duration), "it is out of range");
    Ok(duration)
}

pub fn duration_of_a_hold(text: &str) -> Result<SignedDuration> {
    let duration = duration(text)?;
    ensure!(duration >= SignedDuration::from_secs(1), "a hold lasts at least 1s");
    Ok(duration)
}

pub fn secret_name(text: &str) -> Result<SecretName> {
    match text.split_once('/') {
        Some((namespace, name)) if !namespace.is_empty() && !name.is_empty() => {
            Ok(SecretName { namespace: namespace.into(), name: name.into() })
        }
        _ => anyhow::bail!("expected NAMESPACE/NAME"),
    }
}

pub fn server_name(text: &str) -> Result<String> {
    Ok(rustls::pki_types::ServerName::try_from(text).map(|_| text.to_owned())?)
}

/// The variable that stands in for a flag of `serve`: `KUBE_RETAIN_SOME_FLAG` for `--some-flag`.
pub fn variable_for(flag: &str) -> String {
    format!("KUBE_RETAIN_{}", flag.to_uppercase().replace('-', "_"))
}

/// A part of a name for any resource. Some kinds allow more, such as a Role's `app:reader`.
pub fn as_resource_name(text: &str) -> String {
    const LONGEST: usize = 160;
    let name: String = text.chars().take(LONGEST).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    name.trim_end_matches('-').to_ascii_lowercase()
}
