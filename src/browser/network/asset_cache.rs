//! Scripts and styles, fetched once a run however many pages use them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use reqwest::header::{self, HeaderValue};
use sitemend_base::locked;
use url::Url;

use crate::network::{BrowserNetwork, BrowserRequest, BrowserResponse, RequestFailure};

/// The cache is emptied when it passes either limit.
const MAX_BYTES: usize = 128 << 20;
const MAX_FILES: usize = 20_000;

#[derive(Default)]
pub(crate) struct AssetCache(Arc<Mutex<CachedAssets>>);

type Download = Shared<BoxFuture<'static, Result<BrowserResponse, RequestFailure>>>;

#[derive(Default)]
struct CachedAssets {
    /// The files by address and `Origin`, since only a request with an `Origin` is answered with CORS headers.
    files: HashMap<(Url, Option<HeaderValue>), Download>,
    bytes: usize,
}

impl AssetCache {
    pub(crate) async fn fetch(
        &self,
        network: &Arc<dyn BrowserNetwork>,
        request: BrowserRequest,
    ) -> Result<BrowserResponse, RequestFailure> {
        let key = (request.url.clone(), request.headers.get(header::ORIGIN).cloned());
        let file = {
            let mut cached = locked(&self.0);
            if cached.bytes > MAX_BYTES || cached.files.len() > MAX_FILES {
                *cached = CachedAssets::default();
            }
            let entry = cached.files.entry(key.clone()).or_insert_with(|| {
                let (network, cached) = (network.clone(), self.0.clone());
                // The download runs in its own task: the next page needs the file even if this one gives up.
                let task = tokio::spawn(async move {
                    let mut answer = network.fetch(request).await;
                    match &mut answer {
                        Ok(response) if !response.status.is_server_error() && response.status != 429 => {
                            locked(&cached).bytes += response.body.len();
                            // This header lets a tab keep the compiled script, and not ask again.
                            response.headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("max-age=86400"));
                        }
                        _ => drop(locked(&cached).files.remove(&key)),
                    }
                    answer
                });
                task.map(|done| done.unwrap_or_else(|error| Err(RequestFailure(error.to_string())))).boxed().shared()
            });
            entry.clone()
        };
        file.await
    }
}
