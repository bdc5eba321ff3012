//! Lends out tabs, and replaces the browser when it is lost.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use sitemend_base::locked;
use sitemend_config::render::RenderConfig;

use crate::chrome::Chrome;
use crate::tab::Tab;
use crate::{RenderError, within};

const OPEN_TIMEOUT: Duration = Duration::from_secs(30);

type ChromeStart = Result<Arc<Chrome>, RenderError>;

pub(crate) struct TabPool {
    settings: RenderConfig,
    idle: Arc<Mutex<Vec<Tab>>>,
    /// The current Chrome, or `None` before the first use and after a loss. A failure to start is kept: trying again
    /// would not help.
    chrome: Arc<tokio::sync::Mutex<Option<ChromeStart>>>,
}

impl TabPool {
    pub(crate) fn new(settings: RenderConfig) -> Self {
        Self { settings, idle: Arc::default(), chrome: Arc::default() }
    }

    /// Takes a tab that has shown a page before, if one is free.
    pub(crate) fn used_tab(&self) -> Option<Tab> {
        let mut idle = locked(&self.idle);
        std::iter::from_fn(|| idle.pop()).find(Tab::is_alive)
    }

    pub(crate) async fn new_tab(&self) -> Result<Tab, RenderError> {
        let chrome = self.chrome().await?;
        if let Ok(tab) = within(OPEN_TIMEOUT, Tab::open(chrome.clone())).await {
            return Ok(tab);
        }
        self.replace_if_lost(&chrome).await;
        Err(RenderError::Crashed)
    }

    pub(crate) fn give_back(&self, tab: Tab) {
        tab.end();
        let mut idle = locked(&self.idle);
        if !tab.chrome.permit.recalled.is_cancelled() {
            idle.push(tab);
        }
    }

    /// Checks whether a failure was the browser's fault. If so, the next tab opens in a new one.
    pub(crate) async fn replace_if_lost(&self, suspect: &Arc<Chrome>) -> bool {
        if suspect.is_responsive().await {
            return false;
        }
        locked(&self.idle).retain(|tab| !Arc::ptr_eq(&tab.chrome, suspect));
        self.chrome.lock().await.take_if(|current| current.as_ref().is_ok_and(|current| Arc::ptr_eq(current, suspect)));
        true
    }

    pub(crate) async fn chrome(&self) -> Result<Arc<Chrome>, RenderError> {
        let mut current = self.chrome.lock().await;
        current.take_if(is_spent);
        if let Some(known) = &*current {
            return known.clone();
        }
        // Tabs of a Chrome that was lost would keep its permit.
        locked(&self.idle).retain(|tab| tab.chrome.session.is_connected());
        let started = Chrome::start(&self.settings).await.map(Arc::new);
        if let Ok(chrome) = &started {
            self.let_go_when_recalled(chrome);
        }
        current.insert(started).clone()
    }

    /// Lets go of the Chrome once its permit is recalled. It then ends with the last tab that is in use, and the next
    /// page waits for another.
    fn let_go_when_recalled(&self, chrome: &Chrome) {
        let recalled = chrome.permit.recalled.clone();
        let (idle, current) = (Arc::downgrade(&self.idle), Arc::downgrade(&self.chrome));
        tokio::spawn(async move {
            recalled.cancelled().await;
            if let Some(idle) = idle.upgrade() {
                locked(&idle).retain(|tab| !tab.chrome.permit.recalled.is_cancelled());
            }
            if let Some(current) = current.upgrade() {
                current.lock().await.take_if(is_spent);
            }
        });
    }
}

fn is_spent(started: &mut ChromeStart) -> bool {
    started.as_ref().is_ok_and(|chrome| !chrome.session.is_connected() || chrome.permit.recalled.is_cancelled())
}
