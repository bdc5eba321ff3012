//! Turns a crawl's final state into the audit's result. It sends no request, and reads no clock.

mod base_path;
mod dead_links;
mod findings;
mod link_hints;
mod link_occurrence;
mod moved_links;
mod other_hosts;
mod page_census;
mod preview_links;

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_base::wording::{count, shorten};
use sitemend_crawl::link_graph::{UrlId, UrlState};
use sitemend_crawl::{DeadReason, FetchError, SkipReason, UnverifiedReason, status_line};
use sitemend_page::LinkKind;
use sitemend_rules::Slug;
use sitemend_rules::findings::{Report, ReportSummary, Unverified};
use sitemend_rules::reader_error::PageProblem;

use self::dead_links::find_dead_links;
use self::findings::build_findings;
use self::moved_links::find_moved_links;
use self::other_hosts::OtherHostFailures;
use self::page_census::take_census;
use crate::crawl_state::CrawlState;
use crate::crawl_state::page_findings::WatchedPage;
use crate::requests::explain_fetch_error;
use crate::result::coverage::SiteCoverage;
use crate::result::{AuditResult, PageCoverage};

/// Returns the result, and what can be vouched for on the watched pages that the plan does not name. Those are the
/// pages that journeys ended on.
pub(crate) fn build_report(mut state: CrawlState) -> (AuditResult, BTreeMap<UrlId, WatchedPage>) {
    let context = state.context.clone();
    for (name, rule, occurrence) in take(&mut state.findings.claims).duplicates() {
        if let Some(page) = find_page(&state, &name) {
            state.findings.occurrences.entry((page, rule)).or_default().push(occurrence);
        }
    }
    let other_hosts = OtherHostFailures::of(&state);
    let mut link_faults = Vec::from_iter(find_moved_links(&mut state));
    link_faults.push((Slug::DeadLink, find_dead_links(&mut state, &other_hosts.probably_gone)));
    let failing_pages = add_failing_pages(&mut state);
    add_unverified(&mut state, &failing_pages);
    let summary = summarize(&mut state);
    let coverage = SiteCoverage::new(context.plan.watched_pages.names.clone(), |name| take_coverage(&mut state, name));
    let endings = take(&mut state.findings.watched).into_entries().map(|(id, page)| (id, Arc::unwrap_or_clone(page)));
    let endings = endings.collect();
    let census = take_census(&mut state);
    // What follows is as large as the site, so what it does not need is freed first.
    state.read_pages = Default::default();
    let living = state.graph.iter().filter(|(id, _)| state.graph.final_state(*id).is_alive());
    let living_pages = living.filter(|(_, node)| context.is_own(node)).map(|(_, node)| node.name()).collect();
    let is_proof = |id| state.graph.final_state(id).is_alive() && !state.embedded_files.doubts(id);
    let mut living_targets = Vec::with_capacity(state.graph.address_count());
    living_targets
        .extend(state.graph.iter().filter(|(id, _)| is_proof(*id)).map(|(_, node)| fingerprint_of(&node.address)));
    let findings = build_findings(&mut state, &link_faults);

    let (root, given) = (context.crawler.scope.root(), context.config.url());
    let site = if context.crawler.scope.is_own_origin(given) { given } else { root };
    let mut report = Report::new(site.to_string(), summary, findings, state.findings.unverified.into_iter().collect());
    report.rules = context.rules.summaries();
    report.notices = state.notices;
    let result = AuditResult {
        report,
        coverage,
        living_pages,
        sitemap_pages: state.sitemap_pages,
        living_targets: living_targets.into_iter().collect(),
        failing_targets: other_hosts.targets,
        published: state.findings.published,
        census,
        robots_txt: context.crawler.robots_txt.clone(),
        certificate_expiry: context.crawler.certificate_expiry(),
        failure: state.health.failure,
        ..AuditResult::default()
    };
    (result, endings)
}

fn find_page(state: &CrawlState, name: &str) -> Option<UrlId> {
    state.find(&state.context.address_of(name)?)
}

/// Files a `reader-error` for each listed page that is gone and each page whose fault has lasted, and returns them.
fn add_failing_pages(state: &mut CrawlState) -> FxHashSet<UrlId> {
    let CrawlState { context, graph, findings, .. } = state;
    let mut pages = FxHashSet::default();
    for (id, node) in graph.iter() {
        let faults = match (node.state.error(), &node.state) {
            (Some(FetchError::Dead(DeadReason::Status(status))), _) if node.roles.listed => {
                context.reader_errors(&node.url(), PageProblem::Gone(status_line(*status)))
            }
            _ if graph.is_in_refresh_loop(id) && context.is_audited_on_site(node) => {
                context.reader_errors(&node.url(), PageProblem::RedirectLoop)
            }
            _ if !(node.has_lasting_fault() && context.is_failing_page(node)) => None,
            (_, UrlState::Failing { faults, .. }) => Some(faults.clone()),
            (Some(FetchError::Unverified(UnverifiedReason::Status(status))), _) => {
                context.reader_errors(&node.url(), PageProblem::ServerError(status_line(*status)))
            }
            _ => context.reader_errors(&node.url(), PageProblem::RedirectLoop),
        };
        if let Some(faults) = faults {
            pages.insert(id);
            findings.occurrences.insert((id, Slug::ReaderError), faults);
        }
    }
    pages
}

/// Lists as unverified whatever was wanted and is neither alive, dead nor one of the `failing_pages`.
fn add_unverified(state: &mut CrawlState, failing_pages: &FxHashSet<UrlId>) {
    let CrawlState { graph, findings, embedded_files, .. } = state;
    for id in graph.ids_where(|node| node.roles.linked.is_some() || node.roles.listed || node.roles.seeded) {
        let (node, end) = (&graph[id], graph.end_of(id));
        let reason = match &graph[end].state {
            _ if failing_pages.contains(&end) || embedded_files.pages.contains(&id) => continue,
            UrlState::NotFetched { error: error @ FetchError::Unverified(_), landing } => {
                explain_fetch_error(error, landing.as_deref())
            }
            UrlState::Failing { faults, .. } if graph[end].roles.navigable => {
                format!("{} (seen once only)", faults[0].message)
            }
            UrlState::Failing { is_certain: true, .. } if node.roles.linked.is_some() => {
                "answers with the site's page for an unknown address".into()
            }
            _ => continue,
        };
        findings.unverified.insert(Unverified { target: node.address.to_string(), reason });
    }
}

/// Counts what was checked, and adds the notices on what was not.
fn summarize(state: &mut CrawlState) -> ReportSummary {
    let (mut links, mut skipped, mut unvisited) = (0, 0, 0);
    let mut traps = BTreeMap::new();
    let mut passed_over = take(&mut state.findings.passed_over);
    for (_, node) in state.graph.iter() {
        links += usize::from(node.roles.linked.is_some());
        match node.state {
            UrlState::Idle | UrlState::Queued | UrlState::Requested => unvisited += 1,
            UrlState::NotFetched { error: FetchError::Skipped(SkipReason::Unvisited), .. } => unvisited += 1,
            UrlState::NotFetched { error: FetchError::Skipped(_), .. } => skipped += 1,
            _ => {}
        }
        let has_links = matches!(node.state, UrlState::Read(_))
            || node.state.is_alive() && node.roles.linked == Some(LinkKind::Stylesheet);
        if let Some(trap) = node.roles.trap.filter(|_| has_links) {
            traps.entry(trap).or_insert_with(|| shorten(node.name(), 100).into_owned());
        }
        if !passed_over.is_empty() {
            passed_over.remove(&fingerprint_of(&node.address));
        }
    }
    let max_pages = state.context.config.crawl.max_pages.get();
    if unvisited > 0 && (state.counts.pages >= max_pages || state.counts.listed > max_pages) {
        let (pages, left) = (count(max_pages, "page"), count(unvisited, "link"));
        state.mark_incomplete(format!("Stopped at {pages}, with {left} not followed. Raise --max-pages to go on."));
    }
    for (trap, example) in traps {
        let help = "If it is endless, name it in `[crawl] exclude`; if not, list its pages in the sitemap.";
        state.mark_incomplete(format!("Did not follow {trap} past {example}. {help}"));
    }
    if state.counts.cached_external > 0 {
        let links = count(state.counts.cached_external, "link");
        let help = "`[crawl] external-cache = \"0s\"` asks every time.";
        state.notices.push(format!("Skipped {links} to other hosts that worked a short while ago. {help}"));
    }
    ReportSummary {
        pages: state.counts.pages,
        rendered: state.counts.rendered,
        links: links + passed_over.len(),
        skipped: skipped + unvisited + passed_over.len() + state.counts.cached_external,
        complete: state.is_complete && unvisited == 0,
        ..ReportSummary::default()
    }
}

fn take_coverage(state: &mut CrawlState, name: &str) -> PageCoverage {
    let Some(id) = find_page(state, name) else { return PageCoverage::Unread };
    if let Some(WatchedPage { rendered, applied, undecided }) =
        state.findings.watched.remove(&id).map(Arc::unwrap_or_clone)
    {
        return PageCoverage::Read { rendered, applied, undecided };
    }
    let (node, ends_alive) = (&state.graph[id], state.graph.final_state(id).is_alive());
    match node.state {
        _ if node.state.is_dead() && !node.roles.listed => PageCoverage::Gone,
        UrlState::Moved { is_permanent: true, .. } if ends_alive => PageCoverage::Gone,
        // Behind a passing redirect, to a login perhaps, the page may be as it was. It just fails no reader.
        UrlState::Moved { .. } | UrlState::Alive if ends_alive => PageCoverage::only_working(),
        _ => PageCoverage::Unread,
    }
}
