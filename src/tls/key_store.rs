//! The key for Secrets' baselines that is in use.

use std::sync::{PoisonError, RwLock};

use crate::object::digest::BaselineKey;

#[derive(Default)]
pub struct KeyStore(RwLock<Option<BaselineKey>>);

impl KeyStore {
    pub fn set(&self, secret: &[u8]) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = Some(BaselineKey::derive(secret));
    }

    pub fn current(&self) -> Option<BaselineKey> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
