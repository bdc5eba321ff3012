//! A page's links, apart from the page: entering them in the graph, and queueing the targets that are new.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::VecDeque;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_browser::is_tracker;
use sitemend_crawl::link_graph::traps::TrailOrigin;
use sitemend_crawl::link_graph::{UrlId, UrlState};
use sitemend_crawl::{SkipReason, is_destructive_label};
use sitemend_crawl::link_graph::anchors::names_an_element;
use sitemend_page::{Link, LinkKind, Page};
use sitemend_rules::Slug;
use url::Url;

use crate::crawl_state::pending_links::{PendingLink, PendingLinkBatch};
use crate::crawl_state::{AuditRun, FetchJob};
use crate::page_result::packed_strings::PackedStrings;

/// What a URL escapes in its fragment.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

#[derive(Default, Deserialize, Serialize)]
pub struct PageLinks {
    /// Absolute. Only those that are new to the crawl are parsed again.
    targets: PackedStrings,
    /// In the page's order.
    links: Vec<PackedLink>,
    /// One for each lead that has one.
    fragments: PackedStrings,
    /// One of each for each lead, once they have been [placed](Self::place).
    positions: Vec<LinkPosition>,
    excerpts: PackedStrings,
    trail_origin: TrailOrigin,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
struct PackedLink {
    target: u32,
    kind: LinkKind,
    has_fragment: bool,
    needs_anchor: bool,
    is_passed_over: bool,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
struct LinkPosition {
    line: u32,
    column: u32,
    /// Only the page as Chrome built it has the link.
    rendered: bool,
}

fn position_of(page: &Page, link: &Link, rendered: bool) -> (LinkPosition, String) {
    let (line, column) = page.line_and_column(link.span.start);
    (LinkPosition { line, column, rendered }, page.link_excerpt(link))
}

impl PageLinks {
    /// Without places: most links are known to be sound by the time that they are entered, and need none.
    pub fn of(page: &Page, is_logged_in: bool) -> Self {
        let lead = |link: &Link| PackedLink {
            target: link.target,
            kind: link.kind,
            has_fragment: link.fragment.is_some(),
            needs_anchor: promised_anchor(page, link).is_some(),
            is_passed_over: is_passed_over(page, link) || is_logged_in && is_labelled_as_action(page, link),
        };
        Self {
            targets: page.targets.iter().collect(),
            links: page.links.iter().map(lead).collect(),
            fragments: page.links.iter().filter_map(|link| link.fragment.as_deref()).collect(),
            trail_origin: TrailOrigin::of(page),
            ..Self::default()
        }
    }

    /// For links that are to outlast their page.
    pub fn locate(&mut self, page: &Page) {
        if self.excerpts.is_empty() {
            self.set_positions(page.links.iter().map(|link| position_of(page, link, false)));
        }
    }

    /// For the links of a rendered page. One that the `served` page has too takes its place there.
    pub fn locate_rendered(&mut self, shown: &Page, served: Option<&Page>) {
        let mut twins: FxHashMap<Url, VecDeque<&Link>> = FxHashMap::default();
        if let Some(served) = served {
            served.links.iter().for_each(|link| twins.entry(served.address(link)).or_default().push_back(link));
        }
        self.set_positions(shown.links.iter().map(|link| {
            let twins = twins.get_mut(&shown.address(link));
            let twin = twins.and_then(|left| if left.len() > 1 { left.pop_front() } else { left.front().copied() });
            match served.zip(twin) {
                Some((served, twin)) => position_of(served, twin, false),
                None => position_of(shown, link, true),
            }
        }));
    }

    fn set_positions(&mut self, places: impl Iterator<Item = (LinkPosition, String)>) {
        (self.positions, self.excerpts) = Default::default();
        for (place, excerpt) in places {
            self.positions.push(place);
            self.excerpts.push(&excerpt);
        }
    }

    /// For links that were read from outside.
    pub fn is_consistent(&self) -> bool {
        [&self.targets, &self.fragments, &self.excerpts].into_iter().all(PackedStrings::is_consistent)
            && [self.positions.len(), self.excerpts.len()] == [self.links.len(); 2]
            && self.links.iter().all(|lead| (lead.target as usize) < self.targets.len())
            && self.targets.iter().all(|target| target.starts_with("http://") || target.starts_with("https://"))
    }

    /// Absolute, and with their fragments. Only those whose target `is_wanted`.
    pub fn addresses(&self, is_wanted: impl Fn(&str) -> bool) -> FxHashSet<Cow<'_, str>> {
        let targets: Vec<Option<&str>> =
            self.targets.iter().map(|target| is_wanted(target).then_some(target)).collect();
        let mut fragments = self.fragments.iter();
        let address_of = |lead: &PackedLink| {
            let fragment = lead.has_fragment.then(|| fragments.next()).flatten();
            Some(address(targets[lead.target as usize]?, fragment))
        };
        self.links.iter().filter_map(address_of).collect()
    }
}

/// The same as a [`Url`] with that fragment.
fn address<'t>(target: &'t str, fragment: Option<&str>) -> Cow<'t, str> {
    let Some(fragment) = fragment else { return target.into() };
    [target, "#", &Cow::from(utf8_percent_encode(fragment, ESCAPED))].concat().into()
}

impl AuditRun {
    /// Links that have not been placed need their `page`. The lock is held once.
    pub fn record_links(&self, job: &FetchJob, links: &PageLinks, page: Option<&Page>) {
        let checks_links = self.plan.checks_links && self.rules.runs_on(&Slug::DeadLink, &job.url);
        let targets: Vec<&str> = links.targets.iter().collect();
        let identities: Vec<Cow<str>> = targets.iter().map(|target| self.crawler.scope.identity_of(target)).collect();
        let (mut fragments, mut excerpts) = (links.fragments.iter(), links.excerpts.iter());
        let mut ids: Vec<Option<UrlId>> = vec![None; targets.len()];
        let mut open = Vec::new();
        let mut tally = self.state();
        for (number, lead) in links.links.iter().enumerate() {
            let index = lead.target as usize;
            let (fragment, excerpt) = (lead.has_fragment.then(|| fragments.next()).flatten(), excerpts.next());
            if lead.is_passed_over {
                tally.passed_over.insert(fingerprint_of(targets[index]));
                if let Some(watched) = tally.watched.get_mut(&job.id) {
                    watched.undecided.insert(address(targets[index], fragment).into());
                }
                continue;
            }
            let url = LazyCell::new(|| Url::parse(targets[index]).ok());
            if !(checks_links || lead.kind.is_document() && url.as_ref().is_some_and(|url| self.covers(url))) {
                continue;
            }
            let known = ids[index].or_else(|| tally.graph.find(&identities[index]));
            let Some(id) = known.or_else(|| url.as_ref().map(|_| tally.graph.intern(&identities[index]))) else {
                continue;
            };
            ids[index] = Some(id);
            if let Some(fragment) = fragment.filter(|_| self.plan.keeps_state && id != job.id) {
                let name = percent_decode_str(fragment.split(":~:").next().unwrap_or(fragment)).decode_utf8_lossy();
                tally.linked_anchors.insert((id, fingerprint_of(&name)));
            }
            let target = &mut tally.graph[id];
            target.roles.linked.get_or_insert(lead.kind);
            let is_navigable = matches!(lead.kind, LinkKind::Anchor | LinkKind::Refresh);
            target.roles.navigable |= is_navigable;
            match target.state {
                UrlState::Idle => match &*url {
                    // Analytics would count the request as a visit.
                    Some(url) if !is_navigable && is_tracker(url, &job.url) => {
                        target.state = UrlState::not_fetched(SkipReason::SideEffect)
                    }
                    Some(url) => {
                        target.trail = links.trail_origin.trail_to(url, &job.url, job.trail);
                        self.enqueue(&mut tally, id, url);
                    }
                    None => {}
                },
                UrlState::Moved { to, .. } => tally.graph[to].roles.navigable |= is_navigable,
                _ => {}
            }
            if checks_links && tally.graph.is_pending(job.id, id, fragment.filter(|_| lead.needs_anchor)) {
                open.push((number, id, fragment, excerpt));
            }
        }
        drop(tally);

        let mut batch = PendingLinkBatch::default();
        for (number, target, fragment, excerpt) in open {
            let lead = &links.links[number];
            let made = page.filter(|_| excerpt.is_none()).map(|page| position_of(page, &page.links[number], false));
            let (LinkPosition { line, column, rendered }, excerpt) = match &made {
                Some((place, excerpt)) => (*place, &**excerpt),
                None => (links.positions[number], excerpt.unwrap_or_default()),
            };
            let (address, PackedLink { kind, needs_anchor, .. }) =
                (&address(targets[lead.target as usize], fragment), *lead);
            batch.push(&PendingLink {
                page: job.id,
                target,
                line,
                column,
                rendered,
                kind,
                needs_anchor,
                address,
                excerpt,
            });
        }
        self.pending_links.add(batch);
    }
}

/// A click that someone pays for, one that a script turns into a POST, or one that asks "Are you sure?".
fn is_passed_over(page: &Page, link: &Link) -> bool {
    link.kind == LinkKind::Anchor
        && page.element(link.element).attributes().any(|(name, value)| match name {
            "rel" => value.split([' ', ',', '\t', '\n']).any(|word| word.eq_ignore_ascii_case("sponsored")),
            "data-method" | "data-turbo-method" => !value.eq_ignore_ascii_case("get"),
            "data-confirm" | "data-turbo-confirm" | "hx-confirm" | "hx-delete" | "hx-post" | "hx-put" | "hx-patch" => {
                true
            }
            "onclick" => value.contains("confirm("),
            _ => false,
        })
}

/// A link to the site that says "Log out" or "Delete", whatever its address is.
fn is_labelled_as_action(page: &Page, link: &Link) -> bool {
    let (anchor, target) = (page.element(link.element), &page.targets[link.target as usize]);
    // A manual's contents may have an entry "Delete", which leads to a heading.
    link.kind == LinkKind::Anchor
        && link.fragment.is_none()
        && target.host() == page.url.host()
        && (is_destructive_label(&anchor.text()) || anchor.attribute("aria-label").is_some_and(is_destructive_label))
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(sitemend_base::seeded(300))]
        #[test]
        fn an_address_is_spelt_as_its_url_would_be(fragment in "[ -~\u{0}\u{7f}é\u{1f600}]{0,12}") {
            let mut url = Url::parse("https://a.example/b?c").unwrap();
            let spelt = address(url.as_str(), Some(&fragment)).into_owned();
            url.set_fragment(Some(&fragment));
            prop_assert_eq!(spelt, url.as_str());
        }
    }
}
