//! Remembers whether a setting has ever applied, so that one which does nothing can be named.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Clones share the mark, as a config is copied to the crawler and to the rules.
#[derive(Clone, Debug, Default)]
pub struct UsageMark(Arc<AtomicBool>);

impl UsageMark {
    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
