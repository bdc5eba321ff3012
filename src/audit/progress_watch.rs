//! Lets the caller of an audit follow its crawl from another task.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use sitemend_base::locked;

/// How far a crawl has got.
#[derive(Clone, Copy, Debug, Default)]
pub struct ProgressFigures {
    pub pages: usize,
    /// An estimate of the things to fix. Some are only found at the end, and a second look may clear others.
    pub things_to_fix: usize,
    /// How long the site's known addresses will take at the pace so far. `None` while none of them waits.
    pub time_left: Option<Duration>,
}

/// The latest figures of a crawl, for another task to read.
#[derive(Clone, Default)]
pub struct ProgressWatch(Arc<Mutex<ProgressFigures>>);

impl ProgressWatch {
    pub fn latest(&self) -> ProgressFigures {
        *locked(&self.0)
    }

    pub(crate) fn update(&self, figures: ProgressFigures) {
        *locked(&self.0) = figures;
    }
}
