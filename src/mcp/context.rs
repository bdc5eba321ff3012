//! What a call works with, and the bug that it is confined to.

use anyhow::{Context, Result, ensure};
use futures::future::LocalBoxFuture;
use sitemend_audit::Site;
use sitemend_base::error::UserError;
use sitemend_heal::agent::{Confinement, FixerSession, FixerToolServer};
use sitemend_ledger::{BugFilter, Ledger};
use sitemend_rules::findings::Report;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::tools::ToolScope;

const MAX_ADDRESS_BYTES: usize = 4096;

pub struct ToolContext<'a> {
    pub(crate) site: &'a Site,
    pub(crate) ledger: &'a Ledger,
    pub(crate) scope: ToolScope,
    pub(crate) confinement: Option<Confinement>,
    pub(crate) target: ToolTarget<'a>,
    pub(crate) stop: CancellationToken,
}

/// Where documents are read and written.
pub enum ToolTarget<'a> {
    Store {
        /// Sweeps as the caller does, since a daemon must know of its site's sweeps.
        sweep: &'a dyn Fn() -> LocalBoxFuture<'a, Result<Report>>,
        /// For a link whose bug goes to a fixer.
        tool_server: FixerToolServer,
    },
    ScratchCopy(FixerSession<'a>),
}

impl<'a> ToolContext<'a> {
    pub fn new(
        site: &'a Site,
        ledger: &'a Ledger,
        scope: ToolScope,
        target: ToolTarget<'a>,
        stop: CancellationToken,
    ) -> Result<Self> {
        let confinement = scope.bug.map(|id| ledger.bug(id).map(|bug| Confinement::to(&bug))).transpose()?;
        Ok(Self { site, ledger, scope, confinement, target, stop })
    }

    /// Returns the bug that a call names, or else the server's own. It fails for any other than the server's own.
    pub(crate) fn chosen_bug(&self, named: Option<u64>) -> Result<Option<u64>> {
        if let Some((named, own)) = named.zip(self.scope.bug) {
            ensure!(named == own, UserError::new(format!("this server is for bug {own} only"), "Leave `bug` out"));
        }
        Ok(named.or(self.scope.bug))
    }

    pub(crate) fn required_bug(&self, named: Option<u64>) -> Result<u64> {
        self.chosen_bug(named)?.with_context(|| UserError::new("say which bug", "Give `bug` an id from list_bugs"))
    }

    /// Returns a filter that chooses nothing outside the server's own bug.
    pub(crate) fn filter(&self, bug: Option<u64>, target: Option<&str>) -> Result<BugFilter> {
        Ok(BugFilter {
            candidates: self.chosen_bug(bug)?.map(|id| vec![id]),
            target: target.map(|target| self.address(target, "`target`")).transpose()?,
            site: self.site.config.url().to_string(),
            ..BugFilter::default()
        })
    }

    pub(crate) fn address(&self, given: &str, name: &str) -> Result<Url> {
        ensure!(given.len() <= MAX_ADDRESS_BYTES, "{name} has more than {MAX_ADDRESS_BYTES} bytes");
        self.site.config.parse_address(given.trim(), name)
    }

    /// Returns the site through which the address may be requested.
    pub(crate) async fn site_for(&self, address: &Url) -> Result<&Site> {
        match &self.confinement {
            Some(confinement) => confinement.site_for(self.site, address).await,
            None => Ok(self.site),
        }
    }
}
