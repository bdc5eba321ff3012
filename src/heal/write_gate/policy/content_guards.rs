//! What no repair may do to a document, whoever proposes it. No I/O.
//!
//! The edits are applied in memory. The result must have lost the repaired occurrences, by the rule and by a plain
//! count of their text, and must have gained no occurrence of any rule. Only the links at fault may change, a new
//! address must be alive, and a link repair must leave the page's words as they were. A heading is not reworded if that
//! would change an id that a link leads to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use sitemend_audit::Site;
use sitemend_base::address::without_fragment;
use sitemend_base::wording::shorten;
use sitemend_config::cms::CmsConfig;
use sitemend_evidence::slips::readings;
use sitemend_ledger::{Bug, ManualOverride, SiteInventory};
use sitemend_page::{LinkKind, Page, heading_ids, text};
use sitemend_rules::findings::Occurrence;
use sitemend_rules::{RuleFacts, Slug, dead_link};
use url::Url;

use crate::addresses::{configured_redirect, same_but_for_scheme, same_paths_on_site};
use crate::linked_fragments::LinkedFragments;
use crate::write_gate::link_edits::{LinkEdit, PageLink, ids_linked_within, link_edits};

const ADDS_CODE: &str = "a script or a frame may not be added to a page";
const CODE_ELEMENTS: [&str; 4] = ["script", "iframe", "object", "embed"];

/// Why a change may not be written, in words for a person or a fixer.
#[derive(Debug, thiserror::Error)]
pub(crate) enum GuardViolation {
    /// The change would alter what runs in a reader's browser.
    #[error("{0}")]
    Code(&'static str),
    /// The change would take away something that works.
    #[error("{0}")]
    Loss(String),
    #[error("the repair would break the rule `{0}`")]
    NewFinding(Slug, Box<Occurrence>),
}

/// The checks for changes that are meant to repair one bug.
pub(crate) struct ContentGuards<'g> {
    pub site: &'g Site,
    pub inventory: &'g SiteInventory,
    pub source_links: &'g OnceLock<LinkedFragments>,
    pub bug: &'g Bug,
    pub facts: &'g RuleFacts,
    /// The bug's page as readers get it, if it could be read.
    pub public: Option<&'g Page>,
}

impl ContentGuards<'_> {
    /// Checks a change to one file, and returns its link edits. `before` is None for a new file. The text of a file
    /// that is no page of its own is mostly code, so only its scripts and links are checked.
    pub(crate) fn check<'p>(
        &self,
        before: Option<&'p Page>,
        after: &'p Page,
        is_page: bool,
    ) -> Result<Vec<LinkEdit<'p>>, GuardViolation> {
        if !executable_content(after).is_subset(&before.map(executable_content).unwrap_or_default()) {
            return Err(GuardViolation::Code(ADDS_CODE));
        }
        let links = link_edits(before, after);
        if let Some(before) = before {
            self.check_links(before, &links)?;
            if is_page {
                self.check_headings(before, after)?;
            }
        }
        // A link that comes back is as its author wrote it, with whatever a rule had against it.
        let restores_links =
            links.iter().any(|edit| matches!(edit, LinkEdit::Added(_))) && self.bug.rule.holds_link_tasks();
        if is_page && !restores_links {
            self.check_rules(before, after)?;
        }
        Ok(links)
    }

    /// Fails unless only links at fault change, and only dead ones go.
    pub(crate) fn check_links(&self, before: &Page, links: &[LinkEdit]) -> Result<(), GuardViolation> {
        if links.is_empty() {
            return Ok(());
        }
        let found = self.site.rules.check_rule(&self.bug.rule, before, self.facts).occurrences;
        let keys: BTreeSet<&str> = found.iter().map(|found| &*found.key).collect();
        let is_at_fault = |link: PageLink| {
            let address = link.address();
            // A user's rule may be about a part of an address.
            let is_named =
                |key: &&str| !key.is_empty() && (link.written().contains(key) || address.as_str().contains(key));
            keys.contains(address.as_str())
                || self.bug.link_occurrence(&address).is_some()
                || !self.bug.rule.is_builtin() && keys.iter().any(is_named)
        };
        let is_dead_link = self.bug.rule.checks_link_targets();
        let is_former = |link: PageLink| self.site.config.is_on_former_host(&link.address());
        let loss = |link: PageLink, what: &str| {
            Err(GuardViolation::Loss(format!("the link to {} {what}", shorten(link.address().as_str(), 200))))
        };
        // Only the public page shows whether a setting becomes a link or a script.
        let is_loaded_automatically = |link: PageLink| {
            let is_its_use = |shown: &PageLink| same_but_for_scheme(&shown.address(), &link.address());
            let uses = self.public.filter(|_| link.is_setting()).into_iter().flat_map(PageLink::all);
            uses.filter(is_its_use).chain([link]).any(is_loaded_automatically)
        };
        for edit in links {
            match *edit {
                LinkEdit::Added(new) if is_loaded_automatically(new) => {
                    return Err(GuardViolation::Code(ADDS_CODE));
                }
                LinkEdit::Added(_) => {}
                LinkEdit::Changed { old, new } if same_but_for_scheme(&old.address(), &new.address()) => {
                    let loses_https = old.address().scheme() == "https" && new.address().scheme() == "http";
                    if loses_https && is_loaded_automatically(old) {
                        return Err(GuardViolation::Code("a script or a frame may not lose its https"));
                    }
                }
                // Nobody can be asked about a mail address, so it must not be one that was made up.
                LinkEdit::Changed { old, new }
                    if new.is_mail() && !self.is_known_mail(&old.address(), &new.address()) =>
                {
                    return loss(old, "may not become a mail link");
                }
                LinkEdit::Changed { old, new } if is_loaded_automatically(old) => {
                    if !self.is_known_address(&old.address(), &new.address()) {
                        let why = "a script or a frame gets a new address only from [redirects] or a person";
                        return Err(GuardViolation::Code(why));
                    }
                }
                // Only the built site shows what a template's address is.
                LinkEdit::Changed { old, .. } if is_at_fault(old) || !old.is_literal() => {}
                LinkEdit::Changed { old, .. } => return loss(old, "is not at fault, and may not be changed"),
                LinkEdit::Removed(old) if !old.is_literal() && is_dead_link && old.link.kind == LinkKind::Anchor => {}
                LinkEdit::Removed(old) if !(is_dead_link || is_former(old)) || !is_at_fault(old) => {
                    return loss(old, "is not dead, and may not be removed");
                }
                LinkEdit::Removed(old) => {
                    let order = self.bug.link_occurrence(&old.address()).and_then(|tracked| tracked.order.as_ref());
                    let is_ordered = order == Some(&ManualOverride::Unlink) && !is_loaded_automatically(old);
                    let unlink = if is_ordered { dead_link::unlink_on_order } else { dead_link::unlink };
                    if let Err(why) = unlink(old.page, old.link) {
                        return loss(old, &format!("may not be removed: {why}"));
                    }
                }
            }
        }
        Ok(())
    }

    fn is_known_mail(&self, old: &Url, new: &Url) -> bool {
        self.is_known_address(old, new) || readings(old, self.site.scope()).iter().any(|slip| slip.url == *new)
    }

    /// Whether a person, `[redirects]` or `former-hosts` names `new` as the address of `old`.
    fn is_known_address(&self, old: &Url, new: &Url) -> bool {
        if self.site.config.is_on_former_host(old) && same_paths_on_site(old, self.site.scope()).contains(new) {
            return true;
        }
        let known = match self.bug.link_occurrence(old).and_then(|tracked| tracked.order.as_ref()) {
            Some(ManualOverride::Retarget(ordered)) => Some(ordered.clone()),
            _ => configured_redirect(&self.site.config, old),
        };
        known.is_some_and(|known| without_fragment(&known) == without_fragment(new))
    }

    /// Fails if a reworded heading would lose an id that links lead to. Generators make a heading's id from its words.
    fn check_headings(&self, before: &Page, after: &Page) -> Result<(), GuardViolation> {
        for mut heading in heading_ids::reworded(before, after) {
            if let Some(public) = self.public.filter(|public| public.url == before.url) {
                let shown: BTreeSet<&str> = public.anchors().collect();
                heading.ids.retain(|id| shown.contains(&**id));
                let same = heading_ids::headings_of(public)
                    .filter(|shown| text::collapse(&shown.text()).starts_with(&heading.text));
                heading.ids.extend(same.filter_map(|shown| shown.attribute("id")).map(String::from));
            }
            let own_links = ids_linked_within(after);
            let is_linked = |id: &&String| {
                own_links.contains(*id)
                    || self.inventory.is_linked_to(&before.url, id)
                    || self.is_linked_from_sources(id)
            };
            if let Some(id) = heading.ids.iter().find(is_linked) {
                let (text, id) = (shorten(&heading.text, 80), shorten(id, 80));
                let why =
                    format!("the repair would change the id of the heading \"{text}\", and links may lead to #{id}");
                return Err(GuardViolation::Loss(why));
            }
        }
        Ok(())
    }

    /// Whether a source file links to the id. Such a link may be newer than the last sweep.
    fn is_linked_from_sources(&self, id: &str) -> bool {
        let config = &self.site.config;
        let Some(CmsConfig::Files(files)) = &config.cms else { return false };
        self.source_links.get_or_init(|| LinkedFragments::in_folder(&config.path(&files.root))).may_contain(id)
    }

    /// Fails if any rule finds something after the change that it did not find before.
    fn check_rules(&self, before: Option<&Page>, after: &Page) -> Result<(), GuardViolation> {
        // A link that named the site's host is no new finding when it still does so with another path.
        let identity = |rule: &Slug, found: &Occurrence| {
            (rule.clone(), if rule.checks_link_spelling() { String::new() } else { found.key.clone() })
        };
        let mut spare = BTreeMap::<(Slug, String), usize>::new();
        for outcome in before.map(|before| self.site.rules.check_all(before, self.facts)).unwrap_or_default() {
            for found in outcome.occurrences {
                *spare.entry(identity(&outcome.rule, &found)).or_default() += 1;
            }
        }
        for outcome in self.site.rules.check_all(after, self.facts) {
            for found in outcome.occurrences {
                match spare.get_mut(&identity(&outcome.rule, &found)) {
                    Some(left) if *left > 0 => *left -= 1,
                    _ => return Err(GuardViolation::NewFinding(outcome.rule, Box::new(found))),
                }
            }
        }
        Ok(())
    }
}

/// Whether a browser runs, or goes to, what the link names without being asked.
fn is_loaded_automatically(link: PageLink) -> bool {
    matches!(link.link.kind, LinkKind::Script | LinkKind::Frame | LinkKind::Refresh)
        || CODE_ELEMENTS.contains(&link.page.element(link.link.element).name())
}

/// Returns what a browser would run, and where it would send a form. Each piece has its rank among equal ones, so that
/// a second copy counts as new. The web addresses of scripts and frames are checked as links instead.
fn executable_content(page: &Page) -> BTreeSet<(&str, &str, usize)> {
    let mut pieces = Vec::new();
    for element in page.elements() {
        let is_code = CODE_ELEMENTS.contains(&element.name());
        if is_code {
            pieces.push((element.name(), element.inner_source()));
        }
        for (name, value) in element.attributes() {
            let scheme = Url::parse(value).ok().map(|address| address.scheme().to_owned());
            let is_inline = is_code && scheme.as_ref().is_some_and(|scheme| !scheme.starts_with("http"));
            if name.starts_with("on")
                || matches!(name, "srcdoc" | "action" | "formaction")
                || element.name() == "base"
                || scheme.as_deref() == Some("javascript")
                || is_inline
            {
                pieces.push((name, value));
            }
        }
    }
    let mut seen = BTreeMap::<(&str, &str), usize>::new();
    let rank = |piece| {
        let rank = seen.entry(piece).or_default();
        *rank += 1;
        (piece.0, piece.1, *rank)
    };
    pieces.into_iter().map(rank).collect()
}
