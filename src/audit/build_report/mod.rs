//! From the graph to the report: dead links, failing pages, what stayed unverified, and how much was covered.

pub mod dead_links;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_base::wording::{count, shorten};
use sitemend_crawl::link_graph::{LinkGraph, UrlId, UrlNode, UrlState};
use sitemend_crawl::{DeadReason, FetchError, SkipReason, UnverifiedReason, status_line};
use sitemend_rules::Slug;
use sitemend_rules::findings::{Finding, Occurrence, Report, ReportSummary, Unverified};
use sitemend_rules::reader_error::PageProblem;

use self::dead_links::DeadLinkOccurrence;
use crate::crawl_state::{AuditRun, CrawlState};
use crate::{AuditResult, PageCoverage};

/// Occurrences by the page that they are on, and by rule.
type OccurrencesByPage = BTreeMap<(UrlId, Slug), Vec<Occurrence>>;

impl AuditRun {
    pub fn conclude(&self, sitemap_pages: BTreeSet<String>) -> AuditResult {
        let tally = &mut *self.state();
        let mut found: OccurrencesByPage =
            tally.occurrences.drain(..).map(|(page, rule, found)| ((page, rule), found)).collect();
        for (name, rule, occurrence) in std::mem::take(&mut tally.claims).duplicates() {
            if let Some(page) = self.id_of(&tally.graph, &name) {
                found.entry((page, rule)).or_default().push(occurrence);
            }
        }
        let is_alive = |id: UrlId| tally.graph[tally.graph.resolve(id).0].state.is_alive();
        let living = || tally.graph.iter().filter(|(id, _)| is_alive(*id)).map(|(_, target)| target);
        let living_pages = living().filter(|target| self.is_own(target)).map(|target| target.name().into()).collect();
        let living_targets = living().map(|target| fingerprint_of(&target.address)).collect();

        let dead_links = self.find_dead_links(tally, &living_pages);
        self.find_failing_pages(tally, &mut found);
        let summary = self.summarize(tally);
        let coverage = self.plan.watched_pages.keys().map(|name| (name.clone(), self.coverage(tally, name))).collect();
        let census = self.take_census(tally);
        let findings = self.findings(tally, found, &dead_links);
        let unverified = std::mem::take(&mut tally.unverified).into_iter().collect();
        let is_moved = self.crawler.scope.root().origin() != self.config.url().origin();
        let site = if is_moved { self.crawler.scope.root() } else { self.config.url() };
        let mut report = Report::new(site.to_string(), summary, findings, unverified);
        report.rules = self.rules.summaries();
        report.notices = std::mem::take(&mut tally.notices);
        AuditResult {
            report,
            coverage,
            living_pages,
            sitemap_pages,
            living_targets,
            published: std::mem::take(&mut tally.published),
            selector_memory: None,
            census,
            failure: tally.failure.take(),
            is_interrupted: false,
        }
    }

    pub fn origin(&self) -> &str {
        &self.crawler.scope.root()[..url::Position::BeforePath]
    }

    fn id_of(&self, graph: &LinkGraph, name: &str) -> Option<UrlId> {
        graph.find(&self.crawler.scope.identity(&self.address_of(name)?))
    }

    /// Also lists as unverified whatever was asked for and is neither alive nor condemned.
    fn find_failing_pages(&self, tally: &mut CrawlState, found: &mut OccurrencesByPage) {
        let CrawlState { graph, unverified, .. } = tally;
        let mut condemned = FxHashSet::default();
        for (id, target) in graph.iter() {
            let has_lasted =
                target.roles.rechecked || matches!(target.state, UrlState::Failing { is_certain: true, .. });
            let faults = match &target.state {
                UrlState::NotFetched { miss: FetchError::Dead(DeadReason::Status(status)), .. }
                    if target.roles.listed =>
                {
                    self.reader_errors(&target.url(), PageProblem::Gone(status_line(*status)))
                }
                _ if !(has_lasted && self.is_failing_page(target)) => None,
                UrlState::Failing { faults, .. } => Some(faults.clone()),
                UrlState::NotFetched { miss: FetchError::Unverified(UnverifiedReason::Status(status)), .. } => {
                    self.reader_errors(&target.url(), PageProblem::ServerError(status_line(*status)))
                }
                _ => self.reader_errors(&target.url(), PageProblem::RedirectLoop),
            };
            if let Some(faults) = faults {
                condemned.insert(id);
                found.insert((id, Slug::ReaderError), faults);
            }
        }
        let is_wanted = |target: &UrlNode| target.roles.linked.is_some() || target.roles.listed || target.roles.seeded;
        for (id, target) in graph.iter().filter(|(_, target)| is_wanted(target)) {
            let end = graph.resolve(id).0;
            let reason = match &graph[end].state {
                _ if condemned.contains(&end) => continue,
                UrlState::NotFetched { miss: FetchError::Unverified(_), .. } => failure_reason(&graph[end].state),
                UrlState::Failing { faults, .. } if graph[end].roles.navigable => {
                    format!("{} (seen once only)", faults[0].message)
                }
                UrlState::Failing { is_certain: true, .. } if target.roles.linked.is_some() => {
                    "answers with the site's page for an unknown address".into()
                }
                _ => continue,
            };
            unverified.insert(Unverified { target: target.address.to_string(), reason });
        }
    }

    fn summarize(&self, tally: &mut CrawlState) -> ReportSummary {
        let (mut links, mut skipped, mut unvisited) = (0, 0, 0);
        let mut traps = BTreeMap::new();
        for (_, target) in tally.graph.iter() {
            let is_unvisited = target.state.is_unrequested()
                || matches!(
                    target.state,
                    UrlState::Requested | UrlState::NotFetched { miss: FetchError::Skipped(SkipReason::Unvisited), .. }
                );
            links += usize::from(target.roles.linked.is_some());
            unvisited += usize::from(is_unvisited);
            skipped += usize::from(
                is_unvisited || matches!(target.state, UrlState::NotFetched { miss: FetchError::Skipped(_), .. }),
            );
            let is_cut = matches!(target.state, UrlState::Read(_))
                || target.state.is_alive() && target.roles.linked == Some(sitemend_page::LinkKind::Stylesheet);
            if let Some(trap) = target.roles.trap.filter(|_| is_cut) {
                traps.entry(trap).or_insert_with(|| shorten(target.name(), 100).into_owned());
            }
            if !tally.passed_over.is_empty() {
                tally.passed_over.remove(&fingerprint_of(&target.address));
            }
        }
        let most = self.config.crawl.max_pages.get();
        if unvisited > 0 && tally.pages >= most {
            let (most, left) = (count(most, "page"), count(unvisited, "link"));
            tally.mark_incomplete(format!("Stopped at {most}, with {left} not followed. Raise --max-pages to go on."));
        }
        for (trap, example) in traps {
            tally.mark_incomplete(format!(
                "Did not follow {trap} past {example}. If it is endless, name it in `[crawl] exclude`; if not, list its pages in the sitemap."
            ));
        }
        if tally.cached_external > 0 {
            tally.notices.push(format!(
                "Skipped {} to other hosts that worked a short while ago. `[crawl] external-cache = \"0s\"` asks every time.",
                count(tally.cached_external, "link")
            ));
        }
        tally.notices.extend(self.renderer.notice());
        let passed_over = tally.passed_over.len();
        ReportSummary {
            pages: tally.pages,
            rendered: tally.rendered,
            links: links + passed_over,
            skipped: skipped + passed_over + tally.cached_external,
            complete: tally.is_complete && unvisited == 0,
            ..ReportSummary::default()
        }
    }

    fn coverage(&self, tally: &mut CrawlState, name: &str) -> PageCoverage {
        let Some(id) = self.id_of(&tally.graph, name) else { return PageCoverage::Unread };
        if let Some(read) = tally.watched.remove(&id) {
            return PageCoverage::Read { rendered: read.rendered, applied: read.applied, undecided: read.undecided };
        }
        let target = &tally.graph[id];
        let leads_to_life = tally.graph[tally.graph.resolve(id).0].state.is_alive();
        match target.state {
            UrlState::NotFetched { miss: FetchError::Dead(_), .. } if !target.roles.listed => PageCoverage::Gone,
            UrlState::Moved { is_permanent: true, .. } if leads_to_life => PageCoverage::Gone,
            // Behind a passing redirect, to a login perhaps, the page may be as it was. It just fails no reader.
            UrlState::Moved { .. } | UrlState::Alive if leads_to_life => PageCoverage::Read {
                rendered: false,
                applied: Arc::new([Slug::ReaderError].into()),
                undecided: BTreeSet::new(),
            },
            _ => PageCoverage::Unread,
        }
    }

    /// Drops the graph first: with a finding on every page, they are the two largest things in memory.
    fn findings(
        &self,
        tally: &mut CrawlState,
        found: OccurrencesByPage,
        dead_links: &[DeadLinkOccurrence],
    ) -> Vec<Finding> {
        let graph = std::mem::take(&mut tally.graph);
        tally.read_pages = FxHashMap::default();
        let source = |page: UrlId, rendered: bool| {
            let (target, canonical) = (&graph[page], tally.variants.get(&page));
            FindingPage {
                name: canonical.map_or(target.name(), String::as_str).into(),
                variant: canonical.map(|_| target.address.clone()),
                rendered: rendered || matches!(target.state, UrlState::Failing { rendered: true, .. }),
            }
        };
        let by_page = || dead_links.chunk_by(|one, other| one.page == other.page);
        let found = found.into_iter().map(|(at, found)| (source(at.0, tally.script_made.contains(&at)), at.1, found));
        let found: Vec<_> = found.collect();
        let linking = by_page().map(|links| source(links[0].page, links.iter().any(|link| link.rendered)));
        let linking: Vec<FindingPage> = linking.collect();
        drop(graph);

        let (mut findings, mut variants) = (Vec::with_capacity(found.len() + linking.len()), Vec::new());
        let mut file = |page: FindingPage, rule: Slug, occurrences: Vec<Occurrence>| match page.variant {
            Some(_) => {
                variants.push((page, rule, occurrences));
                None
            }
            None => self.finding(&page.name, &rule, occurrences, page.rendered),
        };
        findings.extend(found.into_iter().filter_map(|(page, rule, occurrences)| file(page, rule, occurrences)));
        let mut first_alike = FxHashMap::default();
        for (page, links) in linking.into_iter().zip(by_page()) {
            let reading: Vec<_> = links.iter().map(DeadLinkOccurrence::identity).collect();
            if let Some(&first) = first_alike.get(&reading).filter(|_| page.variant.is_none()) {
                let first: &Finding = &findings[first];
                findings.push(Finding { page: page.name, rendered: page.rendered, ..first.clone() });
            } else if let Some(finding) =
                file(page, Slug::DeadLink, links.iter().map(DeadLinkOccurrence::occurrence).collect())
            {
                first_alike.insert(reading, findings.len());
                findings.push(finding);
            }
        }
        self.add_variants(&mut findings, variants);
        findings
    }

    fn finding(&self, page: &str, rule: &Slug, occurrences: Vec<Occurrence>, rendered: bool) -> Option<Finding> {
        Some(Finding { rendered, ..self.rules.finding(page, rule, occurrences)? })
    }

    /// A query variant adds to its canonical page only what that page does not have itself.
    fn add_variants(&self, findings: &mut Vec<Finding>, mut variants: Vec<(FindingPage, Slug, Vec<Occurrence>)>) {
        findings.sort_unstable_by(|one, other| (&one.page, &one.rule).cmp(&(&other.page, &other.rule)));
        variants.sort_by(|one, other| one.0.variant.cmp(&other.0.variant));
        let mut merged: BTreeMap<(String, Slug), (Vec<Occurrence>, bool)> = BTreeMap::new();
        for (page, rule, mut occurrences) in variants {
            let (kept, rendered) = merged.entry((page.name, rule)).or_insert_with_key(|(name, rule)| {
                match findings.binary_search_by(|own| (&own.page, &own.rule).cmp(&(name, rule))) {
                    Ok(own) => (std::mem::take(findings[own].occurrences_mut()), findings[own].rendered),
                    Err(_) => (Vec::new(), false),
                }
            });
            let known: FxHashSet<&str> = kept.iter().map(|kept| key_across_variants(&kept.key)).collect();
            occurrences.retain(|occurrence| !known.contains(key_across_variants(&occurrence.key)));
            *rendered |= page.rendered && !occurrences.is_empty();
            kept.append(&mut occurrences);
        }
        findings.retain(|finding| !finding.occurrences.is_empty());
        for ((name, rule), (occurrences, rendered)) in merged {
            findings.extend(self.finding(&name, &rule, occurrences, rendered));
        }
    }
}

/// The page that something was found on.
struct FindingPage {
    /// What it is filed under.
    name: String,
    /// Its own address, if that is another page's name.
    variant: Option<Arc<str>>,
    rendered: bool,
}

/// `href="#x"` leads to each variant's own address, and is one defect on all of them.
fn key_across_variants(key: &str) -> &str {
    key.find('#').filter(|_| key.starts_with("http")).map_or(key, |at| &key[at..])
}

pub fn failure_reason(state: &UrlState) -> String {
    match state {
        UrlState::NotFetched { miss, landing } => crate::explain_fetch_error(miss, landing.as_deref()),
        _ => String::new(),
    }
}
