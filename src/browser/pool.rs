//! Lends out tabs, and replaces the browser when it is lost.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::chrome::Chrome;
use super::tab::Tab;
use super::{RenderError, lock};
use crate::config::render::Render;

const OPEN_LIMIT: Duration = Duration::from_secs(30);

pub struct Pool {
    settings: Render,
    idle: Mutex<Vec<Tab>>,
    /// `None` before the first use and after a loss. A failure to start is kept: trying again would not help.
    chrome: tokio::sync::Mutex<Option<Result<Arc<Chrome>, RenderError>>>,
}

impl Pool {
    pub fn new(settings: Render) -> Self {
        Self { settings, idle: Mutex::default(), chrome: tokio::sync::Mutex::default() }
    }

    /// A tab that has shown a page before, if one is free.
    pub fn used_tab(&self) -> Option<Tab> {
        let mut idle = lock(&self.idle);
        std::iter::from_fn(|| idle.pop()).find(Tab::is_alive)
    }

    pub async fn new_tab(&self) -> Result<Tab, RenderError> {
        let chrome = self.chrome().await?;
        match tokio::time::timeout(OPEN_LIMIT, Tab::open(chrome.clone())).await {
            Ok(Ok(tab)) => Ok(tab),
            _ => {
                self.replace_if_lost(&chrome).await;
                Err(RenderError::Crashed)
            }
        }
    }

    pub fn give_back(&self, tab: Tab) {
        tab.end();
        lock(&self.idle).push(tab);
    }

    /// After a failure: whether the fault was the browser's. If so, the next tab opens in a new one.
    pub async fn replace_if_lost(&self, suspect: &Arc<Chrome>) -> bool {
        if suspect.answers().await {
            return false;
        }
        lock(&self.idle).retain(|tab| !Arc::ptr_eq(&tab.chrome, suspect));
        self.chrome.lock().await.take_if(|current| current.as_ref().is_ok_and(|current| Arc::ptr_eq(current, suspect)));
        true
    }

    pub async fn chrome(&self) -> Result<Arc<Chrome>, RenderError> {
        let mut current = self.chrome.lock().await;
        current.take_if(|current| current.as_ref().is_ok_and(|chrome| !chrome.session.is_connected()));
        match &*current {
            Some(known) => known.clone(),
            None => current.insert(Chrome::start(&self.settings).await.map(Arc::new)).clone(),
        }
    }
}
