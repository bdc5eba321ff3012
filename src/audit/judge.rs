//! Runs the rules on a page to make its [`Digest`], and enters a digest in the graph. All of it is work for a core.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::slice::from_ref;

use sitemend_browser::Decision;
use sitemend_page::{Page, Syntax, name_of};
use sitemend_rules::findings::{Occurrence, Unverified};
use sitemend_rules::reader_error::Trouble;
use sitemend_rules::{Facts, Outcome, Slug};
use url::Url;

use crate::appearance::Appearance;
use crate::digest::{Condition, Digest};
use crate::forms::Forms;
use crate::graph::{Document, State, Trust};
use crate::links::Links;
use crate::run::{Job, Run, Watched};
use crate::soft_404::CatchAll;

impl Run {
    /// Gives the digest and the page that it speaks of, or hands the forms back to be rendered: scripts fill in
    /// numbers and dates. It needs no graph.
    pub fn judge(&self, job: &Job, mut forms: Forms) -> ControlFlow<(Digest, Page), Forms> {
        let catch_all = self.catch_all_like(job, &forms.served).map(|known| known.is_conclusive(&forms.served));
        forms.weigh(catch_all == Some(false));
        let is_soft_404 = forms.is_catch_all || catch_all == Some(true);
        let trouble = forms.trouble().or(is_soft_404.then_some(Trouble::NotFoundPage));
        let facts = Facts { trouble, readings: forms.readings.clone(), ..self.facts.clone() };
        let mut outcomes = self.rules.judge(&forms.served, &facts);
        if forms.may_look_again && outcomes.iter().any(is_about_a_value) {
            return ControlFlow::Continue(forms);
        }

        let Forms { served, shown, decision, likeness, doubt, .. } = forms;
        let (mut page, mut script_made) = (&served, Vec::new());
        if let Some(shown) = &shown {
            let rendered = self.rules.judge(&shown.page, &facts);
            let findings_differ = keys(&rendered) != keys(&outcomes);
            if let Decision::Sample(ticket) = decision {
                ticket.learn(&served, &shown.page, findings_differ);
            }
            if findings_differ || addresses(&shown.page) != addresses(&served) {
                page = &shown.page;
            }
            // Where both say the same, the served page's lines are the ones that a person can look up.
            for (outcome, rendered) in outcomes.iter_mut().zip(rendered) {
                if keys(from_ref(outcome)) != keys(from_ref(&rendered)) {
                    script_made.push(rendered.rule.clone());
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
        if doubt.is_some() {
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
            (Some(failure), _) => Condition::Failing {
                faults: std::mem::take(&mut failure.occurrences),
                is_certain: is_soft_404,
                rendered,
            },
            (None, Some(shown)) => {
                let (anchors, trust) = shown.anchors(&served);
                Condition::Read(Document { anchors, trust })
            }
            (None, None) if !is_html => Condition::Stylesheet,
            (None, None) if doubt.is_some() => {
                Condition::Read(Document { trust: Trust::None, ..self.anchors_only(&served) })
            }
            (None, None) => Condition::Read(self.anchors_only(&served)),
        };
        let mut digest = Digest {
            appearance: is_html.then(|| Appearance::of(&served)),
            script_made,
            was_rendered: shown.is_some(),
            doubt,
            likeness,
            was_suspect: catch_all.is_some(),
            ..self.digest_of(page, condition, outcomes)
        };
        if rendered {
            digest.links.place_shown(page, Some(&served));
        }
        ControlFlow::Break((digest, shown.filter(|_| rendered).map_or(served, |shown| shown.page)))
    }

    /// For a page that was read as it was served.
    pub fn digest_of(&self, page: &Page, condition: Condition, outcomes: Vec<Outcome>) -> Digest {
        self.crawler.learn_passwords(&page.with_passwords);
        let scope = &self.crawler.scope;
        let canonical = page.canonical.as_ref().filter(|url| page.url.query().is_some() && scope.is_own_host(url));
        Digest {
            variant_of: canonical.map(name_of).filter(|name| *name != page.name()).map(String::from),
            published: (!self.config.prevention.covered.is_empty()).then(|| page.published()).flatten(),
            links: Links::of(page, self.crawler.is_logged_in()),
            condition,
            outcomes,
            appearance: None,
            script_made: Vec::new(),
            was_rendered: false,
            doubt: None,
            likeness: None,
            was_suspect: false,
        }
    }

    /// Settles the job, files what the rules found, and follows the links. Unless they are placed, it needs the page.
    pub fn enter(&self, job: &Job, digest: Digest, page: Option<&Page>) {
        self.note_reading(job, &digest);
        let Digest { condition, was_rendered, doubt, variant_of, outcomes, script_made, published, links, .. } = digest;
        let state = match condition {
            Condition::Read(document) => State::Read(document),
            Condition::Stylesheet => State::Alive,
            Condition::Failing { faults, is_certain, rendered } => State::Failing { faults, is_certain, rendered },
        };
        let has_failed = matches!(state, State::Failing { .. });
        {
            let mut tally = self.tally();
            tally.pages += usize::from(!matches!(state, State::Alive));
            tally.rendered += usize::from(was_rendered && !job.roles.rechecked);
            tally.unverified.extend(doubt.map(|reason| Unverified { target: job.url.to_string(), reason }));
            tally.script_made.extend(script_made.into_iter().map(|rule| (job.id, rule)));
            tally.published.extend(published.map(|at| (name_of(&job.url).into(), at)));
            tally.settle(job.id, state);
        }
        if !has_failed {
            self.file(job, variant_of.as_deref(), outcomes, was_rendered);
            self.enter_links(job, &links, page);
        }
    }

    /// The start page and its query variants are the site, whatever they look like.
    pub fn catch_all_like(&self, job: &Job, served: &Page) -> Option<&CatchAll> {
        let is_start = self.start.as_ref().unwrap_or(self.config.url()).path() == job.url.path();
        (!is_start && served.syntax == Syntax::Html).then(|| self.soft_404.suspects(served)).flatten()
    }

    /// What `reader-error` makes of a page that gave nothing to read. `None` if it does not run there.
    pub fn faults_of(&self, url: &Url, trouble: Trouble) -> Option<Vec<Occurrence>> {
        let page = Page::parse(url.clone(), String::new(), Syntax::Html).ok()?;
        let outcome =
            self.rules.judge_by(&Slug::ReaderError, &page, &Facts { trouble: Some(trouble), ..self.facts.clone() });
        outcome.applied.then_some(outcome.occurrences)
    }

    fn file(&self, job: &Job, variant_of: Option<&str>, outcomes: Vec<Outcome>, rendered: bool) {
        let mut tally = self.tally();
        if job.roles.watched {
            let applied = outcomes.iter().filter(|outcome| outcome.applied && outcome.unverified.is_empty());
            let applied: BTreeSet<Slug> = applied.map(|outcome| outcome.rule.clone()).collect();
            let applied = tally.applied.get(&applied).cloned().unwrap_or_else(|| applied.into());
            tally.applied.insert(applied.clone());
            tally.watched.insert(job.id, Watched { rendered, applied, undecided: BTreeSet::new() });
        }
        tally.variants.extend(variant_of.map(|name| (job.id, name.into())));
        for outcome in outcomes {
            tally.unverified.extend(outcome.unverified);
            tally.seen.extend(outcome.sightings);
            if variant_of.is_none() {
                tally.claims.add(name_of(&job.url), &outcome.rule, outcome.claims);
            }
            if !outcome.occurrences.is_empty() {
                tally.found.push((job.id, outcome.rule, outcome.occurrences));
            }
        }
    }
}

/// Whether it finds fault with a number or a date.
pub fn is_about_a_value(outcome: &Outcome) -> bool {
    matches!(outcome.rule, Slug::CounterSanity | Slug::Freshness)
        && !(outcome.occurrences.is_empty() && outcome.unverified.is_empty())
}

fn keys(outcomes: &[Outcome]) -> BTreeSet<(&Slug, bool, &str)> {
    fn of(outcome: &Outcome) -> impl Iterator<Item = (&Slug, bool, &str)> {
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
