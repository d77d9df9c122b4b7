//! What the self-managed certificate Secret should hold next.
//!
//! This depends on the Secret and the time alone, so replicas need no leader: whichever writes first wins.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::pem::{self, Certificate};
use super::{Pair, issue};

/// However often the Secret is lost, the bundle stays small.
const MAX_OLD_AUTHORITIES: usize = 4;

pub struct Schedule {
    pub names: Vec<String>,
    pub leaf_lifetime: SignedDuration,
    pub ca_lifetime: SignedDuration,
}

/// The Secret's data. Its four keys are a stored format, which docs/certificates.md describes.
#[derive(Clone, Default, PartialEq)]
pub struct CertificateSecret {
    pub serving: Pair,
    /// Its `certificate` is the bundle: the CA that signs, then the older ones that are still trusted.
    pub authority: Pair,
}

impl CertificateSecret {
    pub fn from_data(text_of: impl Fn(&str) -> String) -> Self {
        Self {
            serving: Pair { certificate: text_of("tls.crt"), key: text_of("tls.key") },
            authority: Pair { certificate: text_of("ca.crt"), key: text_of("ca.key") },
        }
    }

    pub fn data(&self) -> BTreeMap<&str, &str> {
        let Self { serving, authority } = self;
        let data = [
            ("tls.crt", &serving.certificate),
            ("tls.key", &serving.key),
            ("ca.crt", &authority.certificate),
            ("ca.key", &authority.key),
        ];
        data.into_iter().map(|(key, text)| (key, text.as_str())).collect()
    }

    pub fn bundle(&self) -> &str {
        &self.authority.certificate
    }
}

impl Schedule {
    /// How long a new CA is published before a replica switches to it, so that every API server has heard of it.
    pub fn settling_time(&self) -> SignedDuration {
        (self.leaf_lifetime / 8).min(SignedDuration::from_secs(10))
    }

    /// How long an old CA stays trusted, so that every replica has switched.
    fn overlap(&self) -> SignedDuration {
        (self.leaf_lifetime / 3).min(SignedDuration::from_hours(1))
    }

    /// Whether a client that trusts `bundle` accepts the pair under every name.
    pub fn is_trusted(&self, pair: &Pair, bundle: &str, now: Timestamp) -> bool {
        self.names.iter().all(|name| pem::verify(&pair.certificate, bundle, name, now).is_ok())
    }

    /// The data to write and why, if anything is due. `published` is the bundle that the API server trusts now.
    pub fn next(
        &self,
        stored: &CertificateSecret,
        published: &str,
        now: Timestamp,
    ) -> Result<Option<(CertificateSecret, &'static str)>> {
        let authorities = pem::certificates(stored.bundle()).unwrap_or_default();
        let can_sign = stored.authority.belongs_together() && rcgen::KeyPair::from_pem(&stored.authority.key).is_ok();
        let Some(signer) = authorities.first().filter(|signer| can_sign && !is_due(signer, now)) else {
            let trusted = authorities.into_iter().chain(pem::certificates(published).unwrap_or_default());
            return Ok(Some((self.with_new_authority(trusted, now)?, "made a new CA and certificate")));
        };

        let signer_only = pem::encode(signer);
        let serving = &stored.serving;
        let is_good = serving.belongs_together()
            && serving.leaf().is_ok_and(|leaf| !is_due(&leaf, now))
            && self.is_trusted(serving, &signer_only, now);
        if !is_good {
            return Ok(Some((self.with_new_leaf(stored.authority.clone(), now)?, "made a new certificate")));
        }
        let age = now.duration_since(pem::validity(signer)?.start) - issue::BACKDATING;
        Ok((authorities.len() > 1 && age >= self.overlap()).then(|| {
            let authority = Pair { certificate: signer_only, key: stored.authority.key.clone() };
            (CertificateSecret { serving: serving.clone(), authority }, "stopped trusting the old CA")
        }))
    }

    fn with_new_authority(
        &self,
        trusted: impl Iterator<Item = Certificate>,
        now: Timestamp,
    ) -> Result<CertificateSecret> {
        let mut authority = issue::authority(now, now.checked_add(self.ca_lifetime)?)?;
        let unexpired = trusted.filter(|old| pem::validity(old).is_ok_and(|validity| now < validity.end));
        let mut old: Vec<_> = unexpired.map(|old| pem::encode(&old)).collect();
        let mut seen = std::collections::HashSet::new();
        old.retain(|one| seen.insert(one.clone()));
        authority.certificate.extend(old.into_iter().take(MAX_OLD_AUTHORITIES));
        self.with_new_leaf(authority, now)
    }

    fn with_new_leaf(&self, authority: Pair, now: Timestamp) -> Result<CertificateSecret> {
        let expiry = now.checked_add(self.leaf_lifetime)?.min(pem::validity(&authority.leaf()?)?.end);
        Ok(CertificateSecret { serving: issue::leaf(&authority, &self.names, now, expiry)?, authority })
    }
}

/// After two thirds of its own life, not of the configured one: replicas with different settings must agree.
fn is_due(certificate: &Certificate, now: Timestamp) -> bool {
    pem::validity(certificate).map_or(true, |validity| {
        let life = validity.end.duration_since(validity.start) - issue::BACKDATING;
        now < validity.start || validity.end.duration_since(now) <= life / 3
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: SignedDuration = SignedDuration::from_hours(24);
    const NAME: &str = "kube-retain.retain-system.svc";

    fn schedule() -> Schedule {
        Schedule { names: vec![NAME.into()], leaf_lifetime: DAY * 90, ca_lifetime: DAY * 400 }
    }

    fn first(now: Timestamp) -> CertificateSecret {
        schedule().next(&CertificateSecret::default(), "", now).unwrap().unwrap().0
    }

    #[test]
    fn over_years_the_previous_certificate_always_verifies_until_the_old_ca_is_pruned() {
        let start = Timestamp::now();
        let mut stored = first(start);
        let mut steps = Vec::new();
        for now in (1..700).map(|days| start + DAY * days) {
            let before = stored.clone();
            if let Some((next, step)) = schedule().next(&stored, stored.bundle(), now).unwrap() {
                assert!(schedule().next(&next, next.bundle(), now).unwrap().is_none(), "{step} is due again");
                steps.push(step);
                stored = next;
            }
            pem::verify(&before.serving.certificate, stored.bundle(), NAME, now).unwrap();
            pem::verify(&stored.serving.certificate, stored.bundle(), NAME, now + DAY * 20).unwrap();
        }
        let count = |word| steps.iter().filter(|step| step.contains(word)).count();
        assert_eq!((count("new CA"), count("old CA"), count("new certificate")), (2, 2, 10));
    }

    #[test]
    fn any_corrupt_key_heals_and_running_replicas_stay_trusted() {
        let now = Timestamp::now();
        let good = first(now);
        let stranger = first(now);
        for broken in good.data().into_keys() {
            for junk in ["", "junk", stranger.data()[broken]] {
                let corrupt =
                    CertificateSecret::from_data(|key| if key == broken { junk } else { good.data()[key] }.to_owned());
                let (healed, _) = schedule().next(&corrupt, good.bundle(), now).unwrap().expect(broken);
                assert!(schedule().next(&healed, good.bundle(), now).unwrap().is_none());
                pem::verify(&good.serving.certificate, healed.bundle(), NAME, now).unwrap();
            }
        }
    }
}
