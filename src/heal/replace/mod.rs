//! A person's order to change an address in every link that has it.
//!
//! `search` finds the documents that have the address, or had it. The order is then filed as one bug for each of their
//! pages, and the healer writes those as it does any other.

mod address_change;
mod search;

use anyhow::{Result, bail};
use sitemend_audit::{LinkVerdict, Site};
use sitemend_base::address::is_web;
use sitemend_base::error::UserError;
use sitemend_base::wording::{count, short_address, shorten};
use sitemend_ledger::Ledger;
use tokio_util::sync::CancellationToken;

pub use self::address_change::AddressChange;
use self::search::AddressSearch;
use crate::addresses::ensure_answers_200;
use crate::healer::{HealRequest, heal_with_store};
use crate::results::HealReport;
use crate::write_gate::ensure_mode_allows_writes;

/// A notice names so many pages or addresses, and counts the rest.
const MAX_NAMED: usize = 50;

/// Changes the address on every page. `request` gives the dry run and a limit.
pub async fn replace(
    site: &Site,
    ledger: &Ledger,
    change: &AddressChange,
    request: HealRequest,
    stop: CancellationToken,
) -> Result<HealReport> {
    if !request.dry_run {
        ensure_mode_allows_writes(&site.config)?;
    }
    let store: std::sync::Arc<dyn sitemend_stores::Store> = sitemend_stores::open(&site.config).await?.into();
    let change = &with_checked_new(site, change).await?;
    let mut search = AddressSearch::new(site, ledger, store.clone(), change);
    let Some(searched) = stop.run_until_cancelled(Box::pin(search.run(request.dry_run))).await else {
        bail!("the search for the links was interrupted, and nothing was written");
    };
    searched?;
    let mut found = search.into_results();
    let is_nowhere = found.tasks.is_empty() && found.unwritable_pages.is_empty() && found.refused_addresses.is_empty();
    let replacements = Some(std::mem::take(&mut found.tasks));
    let request = HealRequest { replacements, limit: request.limit.or(Some(usize::MAX)), ..request };
    let mut report = heal_with_store(Some(store), site, ledger, &request, stop.clone()).await?;
    if !report.changes.is_empty() {
        // A listing shows the text of posts, and changes with them.
        stop.run_until_cancelled(found.drop_pages_that_changed(site, change)).await;
    }

    let old = shorten(short_address(change.old.as_str(), site.config.url().as_str()), 200);
    let mut left = Vec::new();
    if !found.refused_addresses.is_empty() {
        left.push(format!(
            "Left as they are, as a new address must answer 200: {}.",
            name_some(&found.refused_addresses, "; ")
        ));
    }
    if !found.unwritable_pages.is_empty() {
        left.push(format!(
            "Still linking to {old}, outside their own text: {} ({}). Change it in the theme, a menu or a template. A \
             listing or a cached page changes by itself, once its post is published.",
            count(found.unwritable_pages.len(), "page"),
            name_some(&found.unwritable_pages, ", ")
        ));
    }
    if !found.held_places.is_empty() {
        left.push(format!("Change it by hand in {}.", name_some(&Vec::from_iter(found.held_places), "; ")));
    }
    if !found.unread_pages.is_empty() {
        left.push(format!("Not searched, as they could not be read: {}.", name_some(&found.unread_pages, "; ")));
    }
    left.append(&mut found.crawl_limits);
    report.has_unfiled_work = !left.is_empty();
    report.notices.append(&mut left);
    if is_nowhere && !report.has_unfiled_work {
        let below = if change.is_prefix { "" } else { " For the addresses below it, add --prefix." };
        report.notices.push(format!("No link on the site has the address {old}.{below}"));
    }
    Ok(report)
}

/// Fails unless NEW answers 200. If it does so only after a redirect to its last slash, the links get that address.
async fn with_checked_new(site: &Site, change: &AddressChange) -> Result<AddressChange> {
    if change.is_prefix {
        return Ok(change.clone());
    }
    if let Err(why) = ensure_answers_200(site, &change.new).await {
        bail!(UserError::new(why, "Nothing was written. Give an address that answers 200 as NEW."));
    }
    if is_web(&change.new)
        && let LinkVerdict::Alive { url, .. } = site.check_link(&change.new).await
    {
        return Ok(change.leading_to(&url)?);
    }
    Ok(change.clone())
}

fn name_some(names: &[String], separator: &str) -> String {
    let mut named: Vec<String> = names.iter().take(MAX_NAMED).map(|name| shorten(name, 300).into_owned()).collect();
    if names.len() > MAX_NAMED {
        named.push(format!("and {} more", names.len() - MAX_NAMED));
    }
    named.join(separator)
}
