//! A page's links, apart from the page: entering them in the graph, and queueing the targets that are new.

use std::borrow::Cow;
use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use url::Url;

use super::anchors::names_an_element;
use super::fingerprint;
use super::graph::{Id, State};
use super::mentions::{Batch, Mention};
use super::run::{Job, Run};
use super::traps::Fork;
use crate::browser::is_tracker;
use crate::crawl::Skip;
use crate::page::{Link, LinkKind, Page};
use crate::rules::Slug;

#[derive(Default, Deserialize, Serialize)]
pub struct Links {
    targets: Vec<Url>,
    /// In the page's order.
    leads: Vec<Lead>,
    /// One for each lead, once they have been [placed](Self::place).
    places: Vec<Place>,
    fork: Fork,
}

#[derive(Deserialize, Serialize)]
struct Lead {
    target: u32,
    kind: LinkKind,
    fragment: Option<Box<str>>,
    needs_anchor: bool,
    is_passed_over: bool,
}

#[derive(Deserialize, Serialize)]
struct Place {
    line: u32,
    column: u32,
    excerpt: String,
    /// Only the page as Chrome built it has the link.
    rendered: bool,
}

impl Place {
    fn of(page: &Page, link: &Link) -> Self {
        let (line, column) = page.place(link.span.start);
        Self { line, column, excerpt: page.link_excerpt(link), rendered: false }
    }
}

impl Links {
    /// Without places: most links are known to be sound by the time that they are entered, and need none.
    pub fn of(page: &Page) -> Self {
        let lead = |link: &Link| Lead {
            target: link.target,
            kind: link.kind,
            fragment: link.fragment.clone(),
            needs_anchor: promised_anchor(page, link).is_some(),
            is_passed_over: is_passed_over(page, link),
        };
        let leads = page.links.iter().map(lead).collect();
        Self { targets: page.targets.clone(), leads, places: Vec::new(), fork: Fork::of(page) }
    }

    /// For links that are to outlast their page.
    pub fn place(&mut self, page: &Page) {
        if self.places.is_empty() {
            self.places = page.links.iter().map(|link| Place::of(page, link)).collect();
        }
    }

    /// For the links of a rendered page. One that the `served` page has too takes its place there.
    pub fn place_shown(&mut self, shown: &Page, served: Option<&Page>) {
        let mut twins: FxHashMap<Url, VecDeque<&Link>> = FxHashMap::default();
        if let Some(served) = served {
            served.links.iter().for_each(|link| twins.entry(served.address(link)).or_default().push_back(link));
        }
        let place = |link: &Link| {
            let twins = twins.get_mut(&shown.address(link));
            let twin = twins.and_then(|left| if left.len() > 1 { left.pop_front() } else { left.front().copied() });
            match served.zip(twin) {
                Some((served, twin)) => Place::of(served, twin),
                None => Place { rendered: true, ..Place::of(shown, link) },
            }
        };
        self.places = shown.links.iter().map(place).collect();
    }

    /// For links that were read from outside.
    pub fn is_sound(&self) -> bool {
        self.places.len() == self.leads.len()
            && self.leads.iter().all(|lead| (lead.target as usize) < self.targets.len())
            && self.targets.iter().all(|url| matches!(url.scheme(), "http" | "https"))
    }

    fn address(&self, lead: &Lead) -> Cow<'_, str> {
        let target = &self.targets[lead.target as usize];
        let Some(fragment) = &lead.fragment else { return target.as_str().into() };
        let mut url = target.clone();
        url.set_fragment(Some(&**fragment));
        String::from(url).into()
    }
}

impl Run {
    /// Links that have not been placed need their `page`. The lock is held once, for lookups only.
    pub fn enter_links(&self, job: &Job, links: &Links, page: Option<&Page>) {
        let Links { targets, leads, places, fork } = links;
        let checks_links = self.rules.runs_on(&Slug::DeadLink, &job.url);
        let addresses: Vec<Cow<str>> = targets.iter().map(|url| self.crawler.scope.identity(url)).collect();
        let mut ids: Vec<Option<Id>> = vec![None; targets.len()];
        let mut open = Vec::new();
        let mut tally = self.tally();
        for (number, lead) in leads.iter().enumerate() {
            let index = lead.target as usize;
            let url = &targets[index];
            if lead.is_passed_over {
                tally.passed_over.insert(fingerprint(url));
                if let Some(watched) = tally.watched.get_mut(&job.id) {
                    watched.undecided.insert(links.address(lead).into());
                }
                continue;
            }
            if !(checks_links || lead.kind.is_document() && self.covers(url)) {
                continue;
            }
            let id = *ids[index].get_or_insert_with(|| tally.graph.intern(&addresses[index]));
            let target = &mut tally.graph[id];
            target.roles.linked.get_or_insert(lead.kind);
            let is_navigable = matches!(lead.kind, LinkKind::Anchor | LinkKind::Refresh);
            target.roles.navigable |= is_navigable;
            match target.state {
                // Analytics would count the request as a visit.
                State::Idle if !is_navigable && is_tracker(url, &job.url) => target.state = State::missed(Skip::Acts),
                State::Idle => {
                    target.trail = fork.toward(url, &job.url, job.trail);
                    self.enqueue(&mut tally, id, url);
                }
                State::Moved { to, .. } => tally.graph[to].roles.navigable |= is_navigable,
                _ => {}
            }
            if checks_links && tally.graph.is_open(job.id, id, lead.fragment.as_deref().filter(|_| lead.needs_anchor)) {
                open.push((number, id));
            }
        }
        drop(tally);

        let mut batch = Batch::default();
        for (number, target) in open {
            let lead = &leads[number];
            let made = page.filter(|_| places.is_empty()).map(|page| Place::of(page, &page.links[number]));
            let place = made.as_ref().unwrap_or_else(|| &places[number]);
            batch.push(&Mention {
                page: job.id,
                target,
                line: place.line,
                column: place.column,
                rendered: place.rendered,
                kind: lead.kind,
                needs_anchor: lead.needs_anchor,
                address: &links.address(lead),
                excerpt: &place.excerpt,
            });
        }
        self.mentions.add(batch);
    }
}

/// A click that someone pays for, or one that a script turns into a POST.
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
