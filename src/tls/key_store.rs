//! The key for Secrets' baselines that is in use.

use std::sync::{Arc, PoisonError, RwLock};

use crate::object::digest::BaselineKey;

#[derive(Default)]
pub struct KeyStore(RwLock<Option<Arc<BaselineKey>>>);

impl KeyStore {
    pub fn set(&self, secret: &[u8]) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(BaselineKey::derive(secret)));
    }

    pub fn current(&self) -> Option<Arc<BaselineKey>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
