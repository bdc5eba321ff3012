//! Runs the rules on a page, and enters its links in the graph. All of it is work for a core.

use std::borrow::Cow;
use std::collections::BTreeSet;

use url::Url;

use super::anchors::{Anchors, names_an_element};
use super::fingerprint;
use super::graph::{Document, Id, State, Trust, Wording};
use super::render::Shown;
use super::run::{Job, Run, Watched};
use super::soft_404::CatchAll;
use super::traps::Fork;
use super::visit::is_stub;
use crate::browser::{Decision, has_scripts, is_script_shell};
use crate::findings::{Occurrence, Unverified};
use crate::page::{Link, LinkKind, Page, Syntax, name_of};
use crate::rules::reader_error::{Trouble, is_blank, is_unmounted};
use crate::rules::{Facts, Outcome, Slug};

/// A page as it was served and, if it was rendered, as it was shown.
pub struct Forms {
    pub served: Page,
    pub shown: Option<Shown>,
    /// Why it was rendered. A sample tells the sampler what came of it.
    pub decision: Decision,
    /// Why a reader may see more than was read here.
    pub doubt: Option<String>,
    /// Rendered, it is the site's page for an unknown address.
    pub is_catch_all: bool,
}

impl Forms {
    pub fn served(served: Page) -> Self {
        Self { served, shown: None, decision: Decision::Stream, doubt: None, is_catch_all: false }
    }

    /// Sets aside a render that is empty only because it was refused something, and doubts what needed one.
    fn weigh(&mut self, may_be_catch_all: bool) {
        let is_empty = |page: &Page| is_blank(page) || is_unmounted(page);
        if let Some(shown) = self.shown.take_if(|shown| !shown.withheld.is_empty() && is_empty(&shown.page)) {
            self.doubt = Some(format!("it shows nothing without {}", shown.withheld[0]));
        }
        if self.shown.is_none()
            && self.doubt.is_none()
            && (may_be_catch_all || is_script_shell(&self.served))
            && !is_stub(&self.served)
        {
            self.doubt = Some("a script makes its content, and it was not rendered".into());
        }
        if let Some(shown) = &mut self.shown {
            shown.page.misdeclared = self.served.misdeclared;
            shown.page.header_links = self.served.header_links.clone();
        }
    }

    fn trouble(&self) -> Option<Trouble> {
        match &self.shown {
            Some(Shown { page, script_errors, .. })
                if is_blank(page) || !script_errors.is_empty() && is_unmounted(page) =>
            {
                Some(Trouble::NothingShown(script_errors.first().cloned()))
            }
            Some(_) => None,
            None => (is_blank(&self.served) && !has_scripts(&self.served)).then_some(Trouble::NothingShown(None)),
        }
    }
}

impl Run {
    pub fn judge(&self, job: &Job, mut forms: Forms) {
        let catch_all = self.catch_all_like(job, &forms.served).map(|known| known.is_conclusive(&forms.served));
        forms.weigh(catch_all == Some(false));
        let is_soft_404 = forms.is_catch_all || catch_all == Some(true);
        let facts = match forms.trouble().or(is_soft_404.then_some(Trouble::NotFoundPage)) {
            Some(trouble) => Cow::Owned(Facts { trouble: Some(trouble), ..self.facts.clone() }),
            None => Cow::Borrowed(&self.facts),
        };
        let Forms { served, shown, decision, doubt, .. } = forms;
        let (mut page, mut outcomes) = (&served, self.rules.judge(&served, &facts));
        if let Some(shown) = &shown {
            let rendered = self.rules.judge(&shown.page, &facts);
            let findings_differ = keys(&rendered) != keys(&outcomes);
            if let Decision::Sample(ticket) = decision {
                ticket.learn(&served, &shown.page, findings_differ);
            }
            // Where both say the same, the served page's lines are the ones that a person can look up.
            if findings_differ || addresses(&shown.page) != addresses(&served) {
                (page, outcomes) = (&shown.page, rendered);
            }
        }
        if doubt.is_some() {
            // What is there is there. What seems to be missing or wrong, a script may put right.
            let stands = |rule: &Slug| {
                matches!(rule, Slug::DeadLink | Slug::AbsoluteSelfLink | Slug::EncodingArtifact | Slug::VocabDrift)
            };
            outcomes.retain(|outcome| stands(&outcome.rule));
        }

        let rendered = !std::ptr::eq(page, &served);
        let is_html = served.syntax == Syntax::Html;
        let failure =
            outcomes.iter_mut().find(|outcome| outcome.rule == Slug::ReaderError && !outcome.occurrences.is_empty());
        let state = match (failure, &shown) {
            (Some(failure), _) => {
                State::Failing { faults: std::mem::take(&mut failure.occurrences), is_certain: is_soft_404, rendered }
            }
            (None, Some(shown)) => {
                let trust = if is_stub(&shown.page) || !shown.withheld.is_empty() && is_script_shell(&served) {
                    Trust::None
                } else {
                    Trust::Complete
                };
                State::Read(Document { anchors: Anchors::of([&served, &shown.page]), trust, rendered })
            }
            (None, None) if !is_html => State::Alive,
            (None, None) if doubt.is_some() => {
                State::Read(Document { trust: Trust::None, ..self.anchors_only(&served) })
            }
            (None, None) => State::Read(self.anchors_only(&served)),
        };
        let has_failed = matches!(state, State::Failing { .. });
        {
            let mut tally = self.tally();
            tally.pages += usize::from(is_html);
            tally.rendered += usize::from(shown.is_some() && !job.roles.rechecked);
            tally.unverified.extend(doubt.map(|reason| Unverified { target: job.url.to_string(), reason }));
            tally.settle(job.id, state);
        }
        if !has_failed {
            self.file(job, page, outcomes, shown.is_some());
            self.enter_links(job, page);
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

    fn file(&self, job: &Job, page: &Page, outcomes: Vec<Outcome>, rendered: bool) {
        let scope = &self.crawler.scope;
        let canonical = page.canonical.as_ref().filter(|url| page.url.query().is_some() && scope.is_own_host(url));
        let variant_of = canonical.map(name_of).filter(|name| *name != page.name());
        let mut tally = self.tally();
        if job.roles.watched {
            let applied = outcomes.iter().filter(|outcome| outcome.applied && outcome.unverified.is_empty());
            let applied = applied.map(|outcome| outcome.rule.clone()).collect();
            tally.watched.insert(job.id, Watched { rendered, applied, undecided: BTreeSet::new() });
        }
        tally.variants.extend(variant_of.map(|name| (job.id, name.into())));
        for outcome in outcomes {
            tally.unverified.extend(outcome.unverified);
            if variant_of.is_none() {
                tally.claims.add(page.name(), &outcome.rule, outcome.claims);
            }
            if !outcome.occurrences.is_empty() {
                tally.found.push((job.id, outcome.rule, outcome.occurrences));
            }
        }
    }

    /// The lock is held twice, for lookups only: once to learn which links are open, once to leave them there.
    fn enter_links(&self, job: &Job, page: &Page) {
        let checks_links = self.rules.runs_on(&Slug::DeadLink, &page.url);
        let addresses: Vec<Cow<str>> = page.targets.iter().map(|url| self.crawler.scope.identity(url)).collect();
        let fork = Fork::new(page, job.trail);
        let (passed_over, mut links): (Vec<&Link>, Vec<&Link>) =
            page.links.iter().partition(|link| is_passed_over(page, link));
        if !checks_links {
            links.retain(|link| link.kind.is_document() && self.covers(&page.targets[link.target as usize]));
        }
        let links: Vec<(&Link, Option<&str>)> =
            links.into_iter().map(|link| (link, promised_anchor(page, link))).collect();

        let mut ids: Vec<Option<Id>> = vec![None; page.targets.len()];
        let mut open = Vec::new();
        let mut tally = self.tally();
        for (link, fragment) in links {
            let index = link.target as usize;
            let id = *ids[index].get_or_insert_with(|| tally.graph.intern(&addresses[index]));
            let target = &mut tally.graph[id];
            target.roles.linked.get_or_insert(link.kind);
            let is_navigable = matches!(link.kind, LinkKind::Anchor | LinkKind::Refresh);
            target.roles.navigable |= is_navigable;
            match target.state {
                State::Idle => {
                    target.trail = fork.toward(&page.targets[index]);
                    self.enqueue(&mut tally, id, &page.targets[index]);
                }
                State::Moved { to, .. } => tally.graph[to].roles.navigable |= is_navigable,
                _ => {}
            }
            if checks_links && tally.graph.is_open(job.id, id, fragment) {
                open.push((id, link, fragment.is_some()));
            }
        }
        for link in passed_over {
            tally.passed_over.insert(fingerprint(&page.targets[link.target as usize]));
            if let Some(watched) = tally.watched.get_mut(&job.id) {
                watched.undecided.insert(page.address(link).into());
            }
        }
        drop(tally);

        let worded = open.into_iter().map(|(id, link, needs_anchor)| {
            let (target, excerpt) = (String::from(page.address(link)).into(), page.link_excerpt(link).into());
            (id, page.place(link.span.start), Wording { target, excerpt, kind: link.kind, needs_anchor })
        });
        let worded: Vec<_> = worded.collect();
        let graph = &mut self.tally().graph;
        for (id, place, wording) in worded {
            graph.mention(id, job.id, place, wording);
        }
    }
}

fn keys(outcomes: &[Outcome]) -> BTreeSet<(&Slug, bool, &str)> {
    fn of(outcome: &Outcome) -> impl Iterator<Item = (&Slug, bool, &str)> {
        let found = outcome.occurrences.iter().chain(&outcome.claims).map(|found| &*found.key);
        let doubts = outcome.unverified.iter().map(|doubt| &*doubt.reason);
        found.chain(doubts).chain([""]).map(|key| (&outcome.rule, outcome.applied, key))
    }
    outcomes.iter().flat_map(of).collect()
}

fn addresses(page: &Page) -> BTreeSet<(&Url, Option<&str>)> {
    page.links.iter().map(|link| (&page.targets[link.target as usize], link.fragment.as_deref())).collect()
}

/// A click that someone pays for, or one that a script turns into a POST or DELETE.
fn is_passed_over(page: &Page, link: &Link) -> bool {
    link.kind == LinkKind::Anchor
        && page.element(link.element).attributes().any(|(name, value)| match name {
            "rel" => value.split([' ', ',', '\t', '\n']).any(|word| word.eq_ignore_ascii_case("sponsored")),
            "data-method" | "data-turbo-method" => !value.eq_ignore_ascii_case("get"),
            _ => false,
        })
}

/// The fragment, if the link promises an element of that name. One that a script handles is only a label.
fn promised_anchor<'p>(page: &'p Page, link: &'p Link) -> Option<&'p str> {
    let fragment =
        link.fragment.as_deref().filter(|fragment| link.kind == LinkKind::Anchor && names_an_element(fragment))?;
    let is_control = page.targets[link.target as usize] == page.url
        && page.element(link.element).attributes().any(|(name, value)| match name {
            "role" => matches!(value, "button" | "tab" | "menuitem"),
            name => matches!(name, "onclick" | "aria-controls" | "aria-haspopup" | "data-toggle" | "data-bs-toggle"),
        });
    (!is_control).then_some(fragment)
}
