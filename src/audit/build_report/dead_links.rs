//! Reads the pending links back, and finds those that turned out dead.

use rustc_hash::FxHashMap;
use sitemend_crawl::FetchError;
use sitemend_crawl::link_graph::{AnchorTrust, LinkStatus, UrlId};
use sitemend_rules::Slug;
use sitemend_rules::dead_link::{DeadTarget, LinkRemedy, MISSING_SYMBOL, PAGE_FOR_FILE, with_verdict};
use sitemend_rules::findings::{Occurrence, Unverified};

use super::base_path::BasePathSlips;
use super::link_hints::{LinkHints, anchors_of};
use super::link_occurrence::{LinkOccurrence, LinkOccurrences};
use super::preview_links;
use crate::crawl_state::CrawlState;
use crate::requests::{explain_fetch_error, missing_anchor_reason};

/// Returns the dead links, sorted by page. It also tells each watched page which of its links stayed undecided.
pub(super) fn find_dead_links(
    state: &mut CrawlState,
    probably_gone: &FxHashMap<UrlId, DeadTarget>,
) -> Vec<LinkOccurrence> {
    let CrawlState { context, graph, findings, pending_links, census, embedded_files, .. } = state;
    let mut hints = (!context.plan.identifies_pages).then(|| LinkHints::new(context, graph));
    let mut verdicts: FxHashMap<(UrlId, Option<String>), DeadTarget> = FxHashMap::default();
    let mut dead = LinkOccurrences::default();
    let mut base_path_slips = BasePathSlips::default();
    let base_path = context.crawler.scope.root().path();
    let without_base_path = DeadTarget::new(format!("it lacks the site's base path, {base_path}"), LinkRemedy::None);
    let [on_preview, page_for_file, missing_symbol] =
        [preview_links::REASON, PAGE_FOR_FILE, MISSING_SYMBOL].map(|reason| DeadTarget::new(reason, LinkRemedy::None));
    let read = std::mem::take(pending_links).for_each(|link| {
        let (page, target, fragment) = (link.page, link.target, link.fragment());
        let (mut http_status, mut lacking) = (None, None);
        let preview_correction = preview_links::correction(context, graph, &link);
        let correction = base_path_slips.correction(context, graph, &link).or(preview_correction.clone());
        let needs_file = link.kind.is_file();
        let symbols = embedded_files.symbols.get(&target).filter(|_| needs_file).zip(fragment);
        let verdict: &DeadTarget = match graph.link_status(target, fragment) {
            _ if preview_correction.is_some() => &on_preview,
            _ if correction.is_some() => &without_base_path,
            _ if needs_file && fragment.is_none() && embedded_files.pages.contains(&target) => &page_for_file,
            _ if symbols.is_some_and(|(symbols, name)| !symbols.resolves(name)) => &missing_symbol,
            LinkStatus::Working if needs_file && embedded_files.unsettled.contains(&target) => {
                let reason = "it answers, but could not be confirmed as the file that the page needs".into();
                findings.unverified.insert(Unverified { target: link.address.into(), reason });
                return findings.add_undecided(page, link.address);
            }
            LinkStatus::Working => return,
            LinkStatus::Dead(reason, landing) => {
                http_status = reason.status();
                verdicts.entry((target, None)).or_insert_with(|| {
                    let mut message = explain_fetch_error(&FetchError::Dead(reason), landing);
                    if context.crawler.is_remapped(&graph[target].url()) {
                        message += ", where `[crawl] remap` leads";
                    }
                    DeadTarget::new(message, LinkRemedy::None)
                })
            }
            LinkStatus::NoAnchor(end, known) if known.trust == AnchorTrust::Complete => {
                let fragment = fragment.unwrap_or_default();
                lacking = Some(end);
                if hints.is_none() && !census.anchors.contains_key(&*graph[target].address) {
                    census.anchors.extend(anchors_of(graph, end).map(|ids| (graph[target].address.to_string(), ids)));
                }
                let verdict = || DeadTarget::new(missing_anchor_reason(fragment), LinkRemedy::None);
                verdicts.entry((target, Some(fragment.into()))).or_insert_with(verdict)
            }
            LinkStatus::NoAnchor(_, known) if known.trust == AnchorTrust::Withheld => {
                let reason =
                    missing_anchor_reason(fragment.unwrap_or_default()) + ", but not all its scripts could be tried";
                findings.unverified.insert(Unverified { target: link.address.into(), reason });
                return findings.add_undecided(page, link.address);
            }
            _ if probably_gone.contains_key(&target) => &probably_gone[&target],
            _ => return findings.add_undecided(page, link.address),
        };
        let (key, excerpt) = (link.address.to_owned(), link.excerpt.to_owned());
        let found = Occurrence { target: Some(key.clone()), key, excerpt, http_status, ..Occurrence::default() };
        let is_probably_gone = probably_gone.contains_key(&target) && correction.is_none();
        let found = Occurrence { is_probably_gone, ..with_verdict(found, link.kind, verdict) };
        if context.config.rules.ignore.is_empty()
            || !context.rules.ignores(&Slug::DeadLink, &graph[page].url(), &found, &context.facts)
        {
            let needs_hint = !is_probably_gone && correction.is_none();
            let hint = hints.as_mut().filter(|_| needs_hint).and_then(|hints| hints.hint(&link, lacking));
            dead.add(&link, Occurrence { hint, fix: correction.or(found.fix), ..found });
        }
    });
    if let Err(error) = read {
        findings.withdraw_rules(Slug::checks_link_targets);
        state
            .mark_incomplete(format!("Some links were not judged: a temporary file could not be read back ({error})."));
    }
    dead.sorted_by_page()
}
