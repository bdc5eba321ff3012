//! Tells a move that WordPress has a record of from its guess at a similar slug. Both are the same redirect.

use std::collections::BTreeMap;

use sitemend_audit::{AuditResult, PageCoverage, Site};
use sitemend_rules::findings::Occurrence;
use sitemend_rules::link_move::LinkMove;
use sitemend_stores::{AddressClaim, Store, StoreError};
use url::{Position, Url};

use crate::addresses::same_page;

/// Whether the store has a record of each hop that may be a guess.
pub(crate) async fn is_recorded(link_move: &LinkMove, store: &dyn Store) -> Result<bool, StoreError> {
    for (from, to) in &link_move.possible_guesses {
        let mut page = from.clone();
        page.set_query(None);
        match store.claim_on(&page).await {
            Ok(AddressClaim::Moved(new)) if same_page(new.path(), to.path()) => {}
            Ok(_) | Err(StoreError::Refused(_)) => return Ok(false),
            Err(error) => return Err(error),
        }
    }
    Ok(true)
}

/// Takes the guesses out of an audit's findings. Where the store cannot be asked, the link stays undecided.
pub(crate) async fn drop_guesses(site: &Site, audit: &mut AuditResult) {
    let findings = &mut audit.report.findings;
    let found = findings.iter().filter(|one| one.is_about_redirects()).flat_map(|one| one.occurrences.iter());
    let in_doubt: BTreeMap<_, _> = found.filter_map(possible_guess).collect();
    if in_doubt.is_empty() {
        return;
    }
    // A link that gets no answer is left out of this.
    let mut answers = BTreeMap::new();
    let ask = async {
        let store = sitemend_stores::open(&site.config).await?;
        for (address, link_move) in in_doubt {
            answers.insert(address.to_owned(), is_recorded(link_move, &*store).await?);
        }
        anyhow::Ok(())
    };
    if let Err(error) = ask.await {
        let why = format!("{error:#}");
        let why = why.lines().next().unwrap_or_default().trim_end_matches('.');
        audit.report.notices.push(format!("Some redirects were left out, as WordPress may have guessed them: {why}."));
    }
    for finding in findings.iter_mut().filter(|finding| finding.is_about_redirects()) {
        let mut coverage = audit.coverage.get_mut(&finding.page);
        finding.retain(|found| {
            let Some((address, _)) = possible_guess(found) else { return true };
            let answer = answers.get(address).copied();
            if let (None, Some(PageCoverage::Read { undecided, .. })) = (answer, &mut coverage) {
                undecided.insert(found.key.clone());
            }
            answer == Some(true)
        });
    }
    findings.retain(|finding| !finding.occurrences.is_empty());
}

/// Returns the move if it may be a guess, after the first address in doubt.
fn possible_guess(found: &Occurrence) -> Option<(&str, &LinkMove)> {
    let link_move = found.link_move.as_deref()?;
    let (from, _): &(Url, Url) = link_move.possible_guesses.first()?;
    Some((&from[..Position::AfterPath], link_move))
}
