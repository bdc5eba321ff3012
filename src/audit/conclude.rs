//! From the graph to the report: dead links, failing pages, what stayed unverified, and how much was covered.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Fate, Graph, Id, Mention, State, Target, Trust};
use super::health::HOW_TO_ALLOW;
use super::hints::Hints;
use super::run::{Run, Tally};
use super::{Audit, Coverage, fingerprint_of};
use crate::crawl::{Doubt, Gone, Miss, Skip, status_line};
use crate::findings::{Finding, Occurrence, Report, Summary, Unverified};
use crate::rules::Slug;
use crate::rules::dead_link::{Death, Remedy, condemned};
use crate::rules::reader_error::Trouble;
use crate::wording::{count, shorten};

/// So many refused pages, and more of them than were read, mean that the site was not really audited.
const MANY_REFUSED: usize = 10;

/// Occurrences by the page that they are on, and by rule.
type Found = BTreeMap<(Id, Slug), Vec<Occurrence>>;

impl Run {
    pub fn conclude(&self, sitemap: BTreeSet<String>) -> Audit {
        let tally = &mut *self.tally();
        let mut found: Found = tally.found.drain(..).map(|(page, rule, found)| ((page, rule), found)).collect();
        for (name, rule, occurrence) in std::mem::take(&mut tally.claims).clashes() {
            if let Some(page) = self.id_of(&tally.graph, &name) {
                found.entry((page, rule)).or_default().push(occurrence);
            }
        }
        let own = |target: &Target| target.address.strip_suffix(target.name()) == Some(self.origin());
        let is_alive = |id: Id| tally.graph[tally.graph.resolve(id).0].state.is_alive();
        let living = || tally.graph.iter().filter(|(id, _)| is_alive(*id)).map(|(_, target)| target);
        let routes = living().filter(|target| own(target)).map(|target| target.name().into()).collect();
        let alive = living().map(|target| fingerprint_of(&target.address)).collect();

        self.condemn_links(tally, &routes, &mut found);
        self.condemn_pages(tally, &mut found);
        let summary = self.sum_up(tally);
        let coverage = self.plan.watch.keys().map(|name| (name.clone(), self.coverage(tally, name))).collect();
        let findings = self.findings(tally, found);
        let unverified = std::mem::take(&mut tally.unverified).into_iter().collect();
        let is_moved = self.crawler.scope.root().origin() != self.config.url().origin();
        let site = if is_moved { self.crawler.scope.root() } else { self.config.url() };
        let mut report = Report::new(site.to_string(), summary, findings, unverified);
        report.rules = self.rules.summaries();
        report.notices = std::mem::take(&mut tally.notices);
        Audit { report, coverage, routes, sitemap, alive, published: std::mem::take(&mut tally.published), remembered: None }
    }

    fn origin(&self) -> &str {
        &self.crawler.scope.root()[..url::Position::BeforePath]
    }

    fn id_of(&self, graph: &Graph, name: &str) -> Option<Id> {
        graph.find(&self.crawler.scope.identity(&self.address_of(name)?))
    }

    fn condemn_links(&self, tally: &mut Tally, routes: &BTreeSet<String>, found: &mut Found) {
        let Tally { graph, watched, .. } = tally;
        let mut hints = LazyCell::new(|| Hints::new(routes.iter().map(String::as_str)));
        for (id, target) in graph.iter() {
            let mut deaths: FxHashMap<Option<&str>, Death> = FxHashMap::default();
            for mention in &target.mentions {
                let fragment = mention.wording.fragment();
                let death = match graph.fate(id, fragment) {
                    Fate::Sound => continue,
                    Fate::Dead => deaths.entry(None).or_insert_with(|| {
                        let name = target.address.strip_prefix(self.origin()).filter(|name| name.starts_with('/'));
                        let near = name.and_then(|name| hints.page(name).filter(|near| *near != name));
                        death(reason_of(&graph[graph.resolve(id).0].state), near.map(String::from))
                    }),
                    Fate::NoAnchor(_, page) if page.trust == Trust::Complete => {
                        deaths.entry(fragment).or_insert_with(|| {
                            let near = hints.fragment(fragment.unwrap_or_default(), &page.anchors);
                            death(super::no_anchor(fragment.unwrap_or_default()), near.map(|name| format!("#{name}")))
                        })
                    }
                    _ => {
                        if let Some(watched) = watched.get_mut(&mention.page) {
                            watched.undecided.insert(mention.wording.target.to_string());
                        }
                        continue;
                    }
                };
                let occurrence = condemned(placed(mention), mention.wording.kind, death);
                if !self.rules.ignores(&Slug::DeadLink, &graph[mention.page].url(), &occurrence, &self.facts) {
                    found
                        .entry((mention.page, Slug::DeadLink))
                        .or_insert_with(|| Vec::with_capacity(1))
                        .push(occurrence);
                }
            }
        }
    }

    /// Also lists as unverified whatever was asked for and is neither alive nor condemned.
    fn condemn_pages(&self, tally: &mut Tally, found: &mut Found) {
        let Tally { graph, unverified, .. } = tally;
        let mut condemned = FxHashSet::default();
        for (id, target) in graph.iter() {
            let has_lasted = target.roles.rechecked || matches!(target.state, State::Failing { is_certain: true, .. });
            let faults = match &target.state {
                State::Missed { miss: Miss::Dead(Gone::Status(status)), .. } if target.roles.listed => {
                    self.faults_of(&target.url(), Trouble::Gone(status_line(*status)))
                }
                _ if !(has_lasted && self.is_failing_page(target)) => None,
                State::Failing { faults, .. } => Some(faults.clone()),
                State::Missed { miss: Miss::Unverified(Doubt::Status(status)), .. } => {
                    self.faults_of(&target.url(), Trouble::ServerError(status_line(*status)))
                }
                _ => self.faults_of(&target.url(), Trouble::RedirectLoop),
            };
            if let Some(faults) = faults {
                condemned.insert(id);
                found.insert((id, Slug::ReaderError), faults);
            }
        }
        let is_wanted = |target: &Target| target.roles.linked.is_some() || target.roles.listed || target.roles.seeded;
        for (id, target) in graph.iter().filter(|(_, target)| is_wanted(target)) {
            let end = graph.resolve(id).0;
            let reason = match &graph[end].state {
                _ if condemned.contains(&end) => continue,
                State::Missed { miss: Miss::Unverified(_), .. } => reason_of(&graph[end].state),
                State::Failing { faults, .. } if graph[end].roles.navigable => {
                    format!("{} (seen once only)", faults[0].message)
                }
                State::Failing { is_certain: true, .. } if target.roles.linked.is_some() => {
                    "answers with the site's page for an unknown address".into()
                }
                _ => continue,
            };
            unverified.insert(Unverified { target: target.address.to_string(), reason });
        }
    }

    fn sum_up(&self, tally: &mut Tally) -> Summary {
        let (mut links, mut skipped, mut unvisited) = (0, 0, 0);
        let mut traps = BTreeMap::new();
        for (_, target) in tally.graph.iter() {
            let is_unvisited = target.state.is_unasked()
                || matches!(target.state, State::Asked | State::Missed { miss: Miss::Skipped(Skip::Unvisited), .. });
            links += usize::from(target.roles.linked.is_some());
            unvisited += usize::from(is_unvisited);
            skipped +=
                usize::from(is_unvisited || matches!(target.state, State::Missed { miss: Miss::Skipped(_), .. }));
            let is_cut = matches!(target.state, State::Read(_))
                || target.state.is_alive() && target.roles.linked == Some(crate::page::LinkKind::Stylesheet);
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
            tally.fall_short(format!("Stopped at {most}, with {left} not followed. Raise --max-pages to go on."));
        }
        for (trap, example) in traps {
            tally.fall_short(format!(
                "Did not follow {trap} past {example}. If it is endless, name it in `[crawl] exclude`; if not, list its pages in the sitemap."
            ));
        }
        if tally.is_complete && tally.health.refused >= MANY_REFUSED.max(tally.pages) {
            tally.fall_short(format!("The site refused {}. {HOW_TO_ALLOW}", count(tally.health.refused, "page")));
        }
        tally.notices.extend(self.renderer.notice());
        let passed_over = tally.passed_over.len();
        Summary {
            pages: tally.pages,
            rendered: tally.rendered,
            links: links + passed_over,
            skipped: skipped + passed_over,
            complete: tally.is_complete && unvisited == 0,
            ..Summary::default()
        }
    }

    fn coverage(&self, tally: &mut Tally, name: &str) -> Coverage {
        let Some(id) = self.id_of(&tally.graph, name) else { return Coverage::Unread };
        if let Some(read) = tally.watched.remove(&id) {
            return Coverage::Read { rendered: read.rendered, applied: read.applied, undecided: read.undecided };
        }
        let target = &tally.graph[id];
        let leads_to_life = tally.graph[tally.graph.resolve(id).0].state.is_alive();
        match target.state {
            State::Missed { miss: Miss::Dead(_), .. } if !target.roles.listed => Coverage::Gone,
            State::Moved { is_permanent: true, .. } if leads_to_life => Coverage::Gone,
            // Behind a passing redirect, to a login perhaps, the page may be as it was. It just fails no reader.
            State::Moved { .. } | State::Alive if leads_to_life => {
                Coverage::Read { rendered: false, applied: [Slug::ReaderError].into(), undecided: BTreeSet::new() }
            }
            _ => Coverage::Unread,
        }
    }

    /// A query variant adds to its canonical page only what that page does not have itself.
    fn findings(&self, tally: &Tally, found: Found) -> Vec<Finding> {
        let mut found: Vec<_> = found.into_iter().collect();
        found.sort_by_key(|((page, _), _)| tally.variants.get(page).map(|_| &tally.graph[*page].address));
        let mut filed: BTreeMap<(&str, Slug), (Vec<Occurrence>, bool)> = BTreeMap::new();
        for ((page, rule), mut occurrences) in found {
            let target = &tally.graph[page];
            let name = tally.variants.get(&page).map_or(target.name(), String::as_str);
            let (kept, rendered) = filed.entry((name, rule)).or_default();
            let known: FxHashSet<&str> = kept.iter().map(|kept| same_on_variants(&kept.key)).collect();
            occurrences.retain(|occurrence| !known.contains(same_on_variants(&occurrence.key)));
            let is_rendered = matches!(&target.state, State::Read(document) if document.rendered)
                || matches!(target.state, State::Failing { rendered: true, .. });
            *rendered |= is_rendered && !occurrences.is_empty();
            if kept.is_empty() { *kept = occurrences } else { kept.append(&mut occurrences) }
        }
        let findings = filed.into_iter().filter_map(|((name, rule), (occurrences, rendered))| {
            Some(Finding { rendered, ..self.rules.finding(name, &rule, occurrences)? })
        });
        findings.collect()
    }
}

/// `href="#x"` leads to each variant's own address, and is one defect on all of them.
fn same_on_variants(key: &str) -> &str {
    key.find('#').filter(|_| key.starts_with("http")).map_or(key, |at| &key[at..])
}

fn placed(mention: &Mention) -> Occurrence {
    let Mention { line, column, wording, .. } = mention;
    let (key, excerpt) = (wording.target.to_string(), wording.excerpt.to_string());
    Occurrence { target: Some(key.clone()), key, line: *line, column: *column, excerpt, ..Occurrence::default() }
}

fn death(reason: String, near: Option<String>) -> Death {
    Death { reason, hint: near.map(|near| format!("did you mean {near}?")), remedy: Remedy::None }
}

fn reason_of(state: &State) -> String {
    match state {
        State::Missed { miss, landing } => super::explain(miss, landing.as_deref()),
        _ => String::new(),
    }
}
