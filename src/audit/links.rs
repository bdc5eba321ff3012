//! Enters a page's links in the graph, and queues the targets that are new.

use std::borrow::Cow;

use super::anchors::names_an_element;
use super::fingerprint;
use super::graph::{Id, State, Wording};
use super::run::{Job, Run};
use super::traps::Fork;
use crate::browser::is_tracker;
use crate::crawl::Skip;
use crate::page::{Link, LinkKind, Page};
use crate::rules::Slug;

impl Run {
    /// The lock is held twice, for lookups only: once to learn which links are open, once to leave them there.
    pub fn enter_links(&self, job: &Job, page: &Page) {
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
                // Analytics would count the request as a visit.
                State::Idle if !is_navigable && is_tracker(&page.targets[index], &page.url) => {
                    target.state = State::missed(Skip::Acts)
                }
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
