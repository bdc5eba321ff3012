//! Runs the rules on a page to make its [`PageResult`], and enters a digest in the graph. All of it is work for a core.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::slice::from_ref;

use sitemend_browser::RenderDecision;
use sitemend_crawl::link_graph::{AnchorTrust, PageAnchors, UrlState};
use sitemend_page::{Page, Syntax, name_of};
use sitemend_rules::findings::{Occurrence, Unverified};
use sitemend_rules::reader_error::PageProblem;
use sitemend_rules::{RuleFacts, RuleOutcome, Slug};
use url::Url;

use crate::analyzer::page_views::PageViews;
use crate::crawl_state::{AuditRun, FetchJob, WatchedPage};
use crate::page_result::appearance::PageAppearance;
use crate::page_result::links::PageLinks;
use crate::page_result::{PageCondition, PageResult};
use crate::soft_404::CatchAllPage;

impl AuditRun {
    /// Gives the digest and the page that it speaks of, or hands the forms back to be rendered: scripts fill in
    /// numbers and dates. It needs no graph.
    pub fn check_page(&self, job: &FetchJob, mut forms: PageViews) -> ControlFlow<(PageResult, Page), PageViews> {
        let catch_all = self.catch_all_like(job, &forms.served).map(|known| known.is_conclusive(&forms.served));
        forms.discard_unreliable_render(catch_all == Some(false));
        let is_soft_404 = forms.is_catch_all || catch_all == Some(true);
        let fetch_problem = forms.trouble().or(is_soft_404.then_some(PageProblem::NotFoundPage));
        let facts = RuleFacts { fetch_problem, source_answers: forms.source_values.clone(), ..self.facts.clone() };
        let mut outcomes = self.rules.check_all(&forms.served, &facts);
        if forms.may_render_later && outcomes.iter().any(is_about_a_value) {
            return ControlFlow::Continue(forms);
        }

        let PageViews { served, rendered: shown, decision, likeness, unverified_reason, .. } = forms;
        let (mut page, mut script_made_rules) = (&served, Vec::new());
        if let Some(shown) = &shown {
            let rendered = self.rules.check_all(&shown.page, &facts);
            let findings_differ = keys(&rendered) != keys(&outcomes);
            if let RenderDecision::Sample(ticket) = decision {
                ticket.record(&served, &shown.page, findings_differ);
            }
            if findings_differ || addresses(&shown.page) != addresses(&served) {
                page = &shown.page;
            }
            // Where both say the same, the served page's lines are the ones that a person can look up.
            for (outcome, rendered) in outcomes.iter_mut().zip(rendered) {
                if keys(from_ref(outcome)) != keys(from_ref(&rendered)) {
                    script_made_rules.push(rendered.rule.clone());
                    *outcome = rendered;
                }
            }
            if let Some(withheld) = shown.withheld.first() {
                for outcome in outcomes.iter_mut().filter(|outcome| is_about_a_value(outcome)) {
                    outcome.occurrences.clear();
                    let reason = format!("{} cannot be judged without {withheld}", outcome.rule);
                    outcome.unverified = vec![Unverified { target: job.url.to_string(), reason }];
                }
            }
        }
        if unverified_reason.is_some() {
            // What is there is there. What seems to be missing or wrong, a script may put right.
            outcomes.retain(|outcome| {
                matches!(
                    outcome.rule,
                    Slug::DeadLink | Slug::AbsoluteSelfLink | Slug::EncodingArtifact | Slug::VocabDrift
                )
            });
        }

        let rendered = !std::ptr::eq(page, &served);
        let is_html = served.syntax == Syntax::Html;
        let failure =
            outcomes.iter_mut().find(|outcome| outcome.rule == Slug::ReaderError && !outcome.occurrences.is_empty());
        let condition = match (failure, &shown) {
            (Some(failure), _) => PageCondition::Failing {
                faults: std::mem::take(&mut failure.occurrences),
                is_certain: is_soft_404,
                rendered,
            },
            (None, Some(shown)) => {
                let (anchors, trust) = shown.anchors(&served);
                PageCondition::Read(PageAnchors { anchors, trust })
            }
            (None, None) if !is_html => PageCondition::Stylesheet,
            (None, None) if unverified_reason.is_some() => {
                PageCondition::Read(PageAnchors { trust: AnchorTrust::None, ..self.anchors_only(&served) })
            }
            (None, None) => PageCondition::Read(self.anchors_only(&served)),
        };
        let mut digest = PageResult {
            appearance: is_html.then(|| PageAppearance::of(&served)),
            script_made_rules,
            was_rendered: shown.is_some(),
            unverified_reason,
            likeness,
            was_soft_404_suspect: catch_all.is_some(),
            ..self.page_result(page, condition, outcomes)
        };
        if rendered {
            digest.links.locate_rendered(page, Some(&served));
        }
        ControlFlow::Break((digest, shown.filter(|_| rendered).map_or(served, |shown| shown.page)))
    }

    /// For a page that was read as it was served.
    pub fn page_result(&self, page: &Page, condition: PageCondition, outcomes: Vec<RuleOutcome>) -> PageResult {
        self.crawler.learn_passwords(&page.targets_with_passwords);
        let scope = &self.crawler.scope;
        let canonical = page.canonical.as_ref().filter(|url| page.url.query().is_some() && scope.is_own_host(url));
        PageResult {
            variant_of: canonical.map(name_of).filter(|name| *name != page.name()).map(String::from),
            published: (!self.config.prevention.covered.is_empty()).then(|| page.published()).flatten(),
            links: PageLinks::of(page, self.crawler.is_logged_in()),
            condition,
            outcomes,
            appearance: None,
            script_made_rules: Vec::new(),
            was_rendered: false,
            unverified_reason: None,
            likeness: None,
            was_soft_404_suspect: false,
        }
    }

    /// Settles the job, files what the rules found, and follows the links. Unless they are placed, it needs the page.
    pub fn record_page(&self, job: &FetchJob, digest: PageResult, page: Option<&Page>) {
        self.note_appearance(job, &digest);
        let PageResult {
            condition,
            was_rendered,
            unverified_reason,
            variant_of,
            outcomes,
            script_made_rules,
            published,
            links,
            ..
        } = digest;
        let state = match condition {
            PageCondition::Read(document) => UrlState::Read(document),
            PageCondition::Stylesheet => UrlState::Alive,
            PageCondition::Failing { faults, is_certain, rendered } => {
                UrlState::Failing { faults, is_certain, rendered }
            }
        };
        let has_failed = matches!(state, UrlState::Failing { .. });
        {
            let mut tally = self.state();
            tally.pages += usize::from(!matches!(state, UrlState::Alive));
            tally.rendered += usize::from(was_rendered && !job.roles.rechecked);
            tally.unverified.extend(unverified_reason.map(|reason| Unverified { target: job.url.to_string(), reason }));
            tally.script_made.extend(script_made_rules.into_iter().map(|rule| (job.id, rule)));
            tally.published.extend(published.map(|at| (name_of(&job.url).into(), at)));
            tally.set_state(job.id, state);
        }
        if !has_failed {
            self.record_outcomes(job, variant_of.as_deref(), outcomes, was_rendered);
            self.record_links(job, &links, page);
        }
    }

    /// The start page and its query variants are the site, whatever they look like.
    pub fn catch_all_like(&self, job: &FetchJob, served: &Page) -> Option<&CatchAllPage> {
        let is_start = self.start.as_ref().unwrap_or(self.config.url()).path() == job.url.path();
        (!is_start && served.syntax == Syntax::Html).then(|| self.soft_404.suspects(served)).flatten()
    }

    /// What `reader-error` makes of a page that gave nothing to read. `None` if it does not run there.
    pub fn reader_errors(&self, url: &Url, trouble: PageProblem) -> Option<Vec<Occurrence>> {
        let page = Page::parse(url.clone(), String::new(), Syntax::Html).ok()?;
        let outcome = self.rules.check_rule(
            &Slug::ReaderError,
            &page,
            &RuleFacts { fetch_problem: Some(trouble), ..self.facts.clone() },
        );
        outcome.applied.then_some(outcome.occurrences)
    }

    fn record_outcomes(&self, job: &FetchJob, variant_of: Option<&str>, outcomes: Vec<RuleOutcome>, rendered: bool) {
        let mut tally = self.state();
        if job.roles.watched {
            let applied = outcomes.iter().filter(|outcome| outcome.applied && outcome.unverified.is_empty());
            let applied: BTreeSet<Slug> = applied.map(|outcome| outcome.rule.clone()).collect();
            let applied = tally.applied.get(&applied).cloned().unwrap_or_else(|| applied.into());
            tally.applied.insert(applied.clone());
            tally.watched.insert(job.id, WatchedPage { rendered, applied, undecided: BTreeSet::new() });
        }
        tally.variants.extend(variant_of.map(|name| (job.id, name.into())));
        for outcome in outcomes {
            tally.unverified.extend(outcome.unverified);
            tally.sightings.extend(outcome.sightings);
            if variant_of.is_none() {
                tally.claims.add(name_of(&job.url), &outcome.rule, outcome.claims);
            }
            if !outcome.occurrences.is_empty() {
                tally.occurrences.push((job.id, outcome.rule, outcome.occurrences));
            }
        }
    }
}

/// Whether it finds fault with a number or a date.
pub fn is_about_a_value(outcome: &RuleOutcome) -> bool {
    matches!(outcome.rule, Slug::CounterSanity | Slug::Freshness)
        && !(outcome.occurrences.is_empty() && outcome.unverified.is_empty())
}

fn keys(outcomes: &[RuleOutcome]) -> BTreeSet<(&Slug, bool, &str)> {
    fn of(outcome: &RuleOutcome) -> impl Iterator<Item = (&Slug, bool, &str)> {
        let found = outcome.occurrences.iter().chain(&outcome.claims).map(|found| &*found.key);
        let doubts = outcome.unverified.iter().map(|doubt| &*doubt.reason);
        let healed = outcome.sightings.iter().filter_map(|seen| seen.known.healed.as_deref());
        found.chain(doubts).chain(healed).chain([""]).map(|key| (&outcome.rule, outcome.applied, key))
    }
    outcomes.iter().flat_map(of).collect()
}

fn addresses(page: &Page) -> BTreeSet<(&Url, Option<&str>)> {
    page.links.iter().map(|link| (&page.targets[link.target as usize], link.fragment.as_deref())).collect()
}
