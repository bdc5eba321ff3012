//! Gates that another process keeps. A worker has none of its own: it asks the sweep for every turn.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::mpsc::UnboundedSender;
use url::Url;

use crate::answer::{Doubt, Miss};
use crate::gate::{Gate, Pass};
use crate::pace::Signal;
use crate::{Crawler, Standing};

#[async_trait]
pub trait Keeper: Send + Sync {
    /// Waits for a turn at the host. It lasts until the sender is dropped.
    async fn enter(&self, url: &Url) -> Result<UnboundedSender<Signal>, Doubt>;
}

/// Leave to send one request.
pub enum Turn<'a> {
    Own(Pass<'a>),
    Lent(UnboundedSender<Signal>),
}

impl<'a> Turn<'a> {
    pub async fn take(keeper: Option<&dyn Keeper>, gate: &'a Gate, url: &Url) -> Result<Self, Doubt> {
        match keeper {
            Some(keeper) => keeper.enter(url).await.map(Self::Lent),
            None => gate.enter().await.map(Self::Own),
        }
    }

    pub fn report(&self, signal: Signal) {
        match self {
            Self::Own(pass) => pass.report(signal),
            Self::Lent(keeper) => drop(keeper.send(signal)),
        }
    }
}

impl Crawler {
    pub fn kept_by(mut self, keeper: Arc<dyn Keeper>) -> Self {
        self.http.keeper = Some(keeper);
        self
    }

    /// The gate for a request that a worker wants to send, if this crawl allows the request.
    pub fn gate_to_lend(&self, url: &Url) -> Result<Arc<Gate>, Miss> {
        self.admit(url, Standing::Listed)?;
        Ok(self.gate(url))
    }
}
