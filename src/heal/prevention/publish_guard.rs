//! Remembers whether WordPress refuses to publish a post with errors, and works out what that covers.
//!
//! A rule that WordPress refuses leaks when the check that follows a save finds a new occurrence, or when one is back
//! after a heal. The guard cannot see dead links to other hosts or the theme's defects, so those open no proposal. A
//! defect counts as the theme's if the start page has it too.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;

use anyhow::{Context, Result};
use sitemend_audit::Site;
use sitemend_base::site::SiteScope;
use sitemend_config::Config;
use sitemend_ledger::Ledger;
use sitemend_page::name_of;
use sitemend_rules::Slug;
use sitemend_rules::findings::{Finding, Occurrence};
use url::Url;

use crate::lint::post::is_refusable;

/// This empty file exists while the guard is on. An author waits for it, so it needs no turn at the ledger.
const MARKER: &str = "daemon/refuses-errors";

/// Stores what the plugin has said of its setting.
pub fn record_publish_guard(config: &Config, refuses_errors: bool) -> Result<()> {
    let marker = config.state_folder().join(MARKER);
    let store = || match (refuses_errors, marker.exists()) {
        (true, false) => {
            DirBuilder::new().recursive(true).mode(0o700).create(marker.parent().unwrap_or(&marker))?;
            fs::write(&marker, "")
        }
        (false, true) => fs::remove_file(&marker),
        _ => Ok(()),
    };
    store().with_context(|| format!("cannot write {}", marker.display()))
}

/// The rules whose defects WordPress refuses.
pub(super) struct PublishGuard {
    /// Each rule, with the keys that it finds on the start page. Those are taken to be the theme's, and in no post.
    rules: BTreeMap<Slug, BTreeSet<String>>,
    scope: SiteScope,
}

impl PublishGuard {
    /// The config's `partial` overrules the plugin.
    pub(super) fn read(site: &Site, ledger: &Ledger) -> Result<Self> {
        let (config, mut rules) = (&site.config, BTreeMap::new());
        if config.state_folder().join(MARKER).exists() {
            let refused = site.rules.iter().filter(|rule| is_refusable(rule, &site.rules));
            for rule in refused.filter(|rule| !config.prevention.partial.contains(&rule.slug)) {
                let bug = ledger.bug_for(name_of(config.url()), &rule.slug)?;
                let keys = bug.iter().flat_map(|bug| bug.present_occurrences()).map(|tracked| tracked.key.to_string());
                rules.insert(rule.slug.clone(), keys.collect());
            }
        }
        Ok(Self { rules, scope: SiteScope::around(config.url()) })
    }

    pub(super) fn covers(&self, rule: &Slug) -> bool {
        self.rules.contains_key(rule)
    }

    /// Whether the guard should have stopped any of the finding. It sees neither the theme nor other hosts.
    pub(super) fn should_stop(&self, finding: &Finding) -> bool {
        let Some(in_theme) = self.rules.get(&finding.rule) else { return false };
        let is_on_site = |found: &Occurrence| {
            let target = found.target.as_deref().and_then(|target| Url::parse(target).ok());
            target.is_some_and(|target| self.scope.is_own_host(&target))
        };
        let mut in_post = finding.occurrences.iter().filter(|found| !in_theme.contains(&found.key));
        in_post.any(|found| !finding.rule.checks_link_targets() || is_on_site(found))
    }
}
