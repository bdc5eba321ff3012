//! Reads the pending links back, and finds those that work only through permanent redirects.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use sitemend_base::wording::short_address;
use sitemend_crawl::link_graph::{LinkStatus, UrlId, UrlState};
use sitemend_page::LinkKind;
use sitemend_rules::Slug;
use sitemend_rules::findings::Occurrence;
use sitemend_rules::link_move::LinkMove;
use sitemend_rules::moved_link;
use sitemend_rules::suggestions::{Candidate, CandidateKind, Suggestions};
use url::{Position, Url};

use super::link_occurrence::{LinkOccurrence, LinkOccurrences};
use crate::context::AuditContext;
use crate::crawl_state::CrawlState;
use crate::crawl_state::pending_links::PendingLink;
use crate::link_moves::link_move;

/// Returns the rule that reports moved links, if it is on, and those links.
pub(super) fn find_moved_links(state: &mut CrawlState) -> Option<(Slug, Vec<LinkOccurrence>)> {
    let context = state.context.clone();
    // A stranger is sent elsewhere than a member.
    let is_wanted = !state.redirects.is_empty() && !state.health.lacks_login;
    let rule = context.redirect_rule.clone().filter(|_| is_wanted)?;
    let mut moves: FxHashMap<UrlId, Option<Arc<LinkMove>>> = FxHashMap::default();
    let mut moved = LinkOccurrences::default();
    let read = state.pending_links.for_each(|link| {
        let graph = &state.graph;
        if !(state.redirects.may_be_move(link.target)
            && moved_link::is_checked(link.kind)
            && matches!(graph[link.page].state, UrlState::Read(_))
            && matches!(graph.link_status(link.target, link.fragment()), LinkStatus::Working))
        {
            return;
        }
        let Some(link_move) = moves.entry(link.target).or_insert_with(|| move_of(state, link.target)) else { return };
        // A page cannot take the place of an image, a script or a style.
        if link_move.ends_at_page && !link.kind.is_document() {
            return;
        }
        let (page, Ok(address)) = (graph[link.page].url(), Url::parse(link.address)) else { return };
        let found = occurrence(&context, &link, &address, link_move);
        if context.rules.runs_on(&rule, &page)
            && !context.rules.ignores(&rule, &page, &found, &context.facts)
            && !is_reported_as_insecure(state, &link, &address, link_move)
        {
            moved.add(&link, found);
        }
    });
    if read.is_err() {
        // The search for dead links reads the same file, and says so.
        state.findings.withdraw_rules(|other| *other == rule);
    }
    Some((rule, moved.sorted_by_page()))
}

fn move_of(state: &CrawlState, target: UrlId) -> Option<Arc<LinkMove>> {
    let (context, address) = (&state.context, state.graph[target].url());
    let (hops, checks) = state.redirects.whole_chain(target, |address| state.find(address))?;
    let found = link_move(&address, &hops, &context.crawler.scope, context.rules.is_wordpress())?;
    let found = checks.into_iter().try_fold(found, |found, check| check.apply_to(found))?;
    // Only a sweep goes on to ask the store about a guess.
    let can_be_judged = found.possible_guesses.is_empty() || context.plan.keeps_state;
    (can_be_judged && !context.config.is_on_former_host(&found.destination)).then(|| Arc::new(found))
}

fn occurrence(context: &AuditContext, link: &PendingLink, address: &Url, link_move: &Arc<LinkMove>) -> Occurrence {
    let site = &context.facts.site;
    let new = link_move.address_for(&without_ghost_ref(address, site));
    let fix = short_address(new.as_str(), site.as_str()).to_string();
    let (kind, evidence) = if link_move.changes_domain {
        (CandidateKind::Likely, "the old address redirects there permanently, but it is another domain")
    } else if link_move.doubt.is_some() {
        (CandidateKind::Likely, "the old address redirects there permanently, but that may not be its own page")
    } else {
        (CandidateKind::Proven, "the old address redirects there permanently")
    };
    let mut suggestions = Suggestions::default();
    // Code from a domain that may have been sold is not to be accepted with one key.
    if !(link_move.changes_domain && matches!(link.kind, LinkKind::Script | LinkKind::Frame)) {
        suggestions.candidates.push(Candidate { url: new, title: String::new(), evidence: evidence.into(), kind });
    }
    Occurrence {
        key: link.address.into(),
        target: Some(link.address.into()),
        excerpt: link.excerpt.into(),
        message: link_move.message(site),
        fix: Some(fix),
        suggestions: Some(Arc::new(suggestions)),
        link_move: Some(link_move.clone()),
        ..Occurrence::default()
    }
}

/// Ghost adds the site's name to outbound links as it renders them. The source does not have it.
fn without_ghost_ref(address: &Url, site: &Url) -> Url {
    let added = format!("ref={}", site.host_str().unwrap_or_default().trim_start_matches("www."));
    let pairs: Vec<&str> = address.query().unwrap_or_default().split('&').filter(|pair| *pair != added).collect();
    let mut plain = address.clone();
    plain.set_query(Some(&*pairs.join("&")).filter(|query| !query.is_empty()));
    plain
}

/// Whether all that is wrong is `http`, and another rule says so already. One defect is one bug.
fn is_reported_as_insecure(state: &CrawlState, link: &PendingLink, address: &Url, link_move: &LinkMove) -> bool {
    if address[Position::AfterScheme..] != link_move.address_for(address)[Position::AfterScheme..] {
        return false;
    }
    let place = (link.position.line, link.position.column);
    state
        .findings
        .occurrences_on(link.page)
        .any(|found| found.key == link.address || (found.line, found.column) == place)
}
