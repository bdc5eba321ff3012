//! What no repair may do to a document, whoever proposes it. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::OnceLock;

use rustc_hash::FxHashSet;
use sitemend_audit::Site;
use sitemend_base::address::without_fragment;
use sitemend_base::wording::shorten;
use sitemend_config::Config;
use sitemend_config::cms::CmsConfig;
use sitemend_ledger::{Bug, ManualOverride, SiteInventory};
use sitemend_page::{LinkKind, Page, heading_ids, text};
use sitemend_rules::findings::Occurrence;
use sitemend_rules::{RuleFacts, Slug, dead_link};
use url::Url;

use crate::addresses::{configured_redirect, same_but_for_scheme};
use crate::lint;
use crate::write_gate::link_edits::{LinkEdit, PageLink};

const ADDS_CODE: &str = "a script or a frame may not be added to a page";
const CODE_ELEMENTS: [&str; 4] = ["script", "iframe", "object", "embed"];

/// Why a change may not be written, in words for a person or a fixer.
#[derive(Debug, thiserror::Error)]
pub enum GuardViolation {
    /// It would change what runs in a reader's browser.
    #[error("{0}")]
    Code(String),
    /// It would take away something that works.
    #[error("{0}")]
    Loss(String),
    #[error("the repair would break the rule `{0}`")]
    NewFinding(Slug, Box<Occurrence>),
}

/// The ids that a folder of sources links to. Such a link may be newer than the last sweep.
pub struct SourceLinks {
    folder: Option<PathBuf>,
    /// It is read when a heading is first about to be reworded. None if the folder is too large for that.
    ids: OnceLock<Option<FxHashSet<String>>>,
}

impl SourceLinks {
    pub fn new(config: &Config) -> Self {
        let folder =
            if let Some(CmsConfig::Files(files)) = &config.cms { Some(config.path(&files.root)) } else { None };
        Self { folder, ids: OnceLock::new() }
    }

    fn link_to_id(&self, id: &str) -> bool {
        let Some(folder) = &self.folder else { return false };
        self.ids.get_or_init(|| lint::fragments_linked_in(folder)).as_ref().is_none_or(|ids| ids.contains(id))
    }
}

pub struct ContentGuards<'g> {
    pub site: &'g Site,
    pub inventory: &'g SiteInventory,
    pub source_links: &'g SourceLinks,
    pub bug: &'g Bug,
    pub facts: &'g RuleFacts,
    /// The bug's page as readers get it, if it could be read.
    pub public: Option<&'g Page>,
}

impl ContentGuards<'_> {
    /// For the source of a page. `before` is None for a new one.
    pub fn check_page(&self, before: Option<&Page>, after: &Page, links: &[LinkEdit]) -> Result<(), GuardViolation> {
        self.check_template(before, after, links)?;
        if let Some(before) = before {
            self.check_headings(before, after)?;
        }
        self.check_rules(before, after)
    }

    /// For a file that is no page of its own. Its text is mostly code, so the rules do not judge it.
    pub fn check_template(
        &self,
        before: Option<&Page>,
        after: &Page,
        links: &[LinkEdit],
    ) -> Result<(), GuardViolation> {
        if !executable_content(after).is_subset(&before.map(executable_content).unwrap_or_default()) {
            return Err(GuardViolation::Code(ADDS_CODE.into()));
        }
        before.map_or(Ok(()), |before| self.check_links(before, links))
    }

    /// Only the links at fault may change, and only a dead one may go.
    pub fn check_links(&self, before: &Page, links: &[LinkEdit]) -> Result<(), GuardViolation> {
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
                || matches!(self.bug.rule, Slug::Custom(_)) && keys.iter().any(is_named)
        };
        let is_dead_link = self.bug.rule == Slug::DeadLink;
        let loss = |link: PageLink, what: &str| {
            Err(GuardViolation::Loss(format!("the link to {} {what}", shorten(link.address().as_str(), 200))))
        };
        for edit in links {
            match *edit {
                LinkEdit::Added(new) if is_loaded_automatically(new) => {
                    return Err(GuardViolation::Code(ADDS_CODE.into()));
                }
                LinkEdit::Added(_) => {}
                LinkEdit::Changed { old, new } if same_but_for_scheme(&old.address(), &new.address()) => {
                    if old.address().scheme() == "https"
                        && new.address().scheme() == "http"
                        && is_loaded_automatically(old)
                    {
                        return Err(GuardViolation::Code("a script or a frame may not lose its https".into()));
                    }
                }
                LinkEdit::Changed { old, new } if is_loaded_automatically(old) => {
                    if !self.is_known_address(&old.address(), &new.address()) {
                        let why = "a script or a frame gets a new address only from [redirects] or a person";
                        return Err(GuardViolation::Code(why.into()));
                    }
                }
                // Only the built site shows what a template's address is.
                LinkEdit::Changed { old, .. } if is_at_fault(old) || !old.is_literal() => {}
                LinkEdit::Changed { old, .. } => return loss(old, "is not at fault, and may not be changed"),
                LinkEdit::Removed(old) if !old.is_literal() && is_dead_link && old.link.kind == LinkKind::Anchor => {}
                LinkEdit::Removed(old) if !is_dead_link || !is_at_fault(old) => {
                    return loss(old, "is not dead, and may not be removed");
                }
                LinkEdit::Removed(old) => {
                    if let Err(why) = dead_link::unlink(old.page, old.link) {
                        return loss(old, &format!("may not be removed: {why}"));
                    }
                }
            }
        }
        Ok(())
    }

    fn is_known_address(&self, old: &Url, new: &Url) -> bool {
        let known = match self.bug.link_occurrence(old).and_then(|tracked| tracked.order.as_ref()) {
            Some(ManualOverride::Retarget(ordered)) => Some(ordered.clone()),
            _ => configured_redirect(&self.site.config, old),
        };
        known.is_some_and(|known| without_fragment(&known) == without_fragment(new))
    }

    /// A generator makes a heading's id from its words, so rewording it breaks the links that lead there.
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
                    || self.source_links.link_to_id(id)
            };
            if let Some(id) = heading.ids.iter().find(is_linked) {
                return Err(GuardViolation::Loss(format!(
                    "the repair would change the id of the heading \"{}\", and links may lead to #{}",
                    shorten(&heading.text, 80),
                    shorten(id, 80)
                )));
            }
        }
        Ok(())
    }

    fn check_rules(&self, before: Option<&Page>, after: &Page) -> Result<(), GuardViolation> {
        // A link that named the site's host is no new finding when it still does so with another path.
        let identity = |rule: &Slug, found: &Occurrence| {
            (rule.clone(), if *rule == Slug::AbsoluteSelfLink { String::new() } else { found.key.clone() })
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

/// The ids on this page that its own links lead to.
pub fn ids_linked_within(page: &Page) -> BTreeSet<String> {
    let within = page.links.iter().filter(|link| page.targets[link.target as usize] == page.url);
    let fragments = within.filter_map(|link| link.fragment.as_deref());
    fragments.map(|id| percent_encoding::percent_decode_str(id).decode_utf8_lossy().into_owned()).collect()
}

/// Whether a browser runs, or goes to, what the link names without being asked.
fn is_loaded_automatically(link: PageLink) -> bool {
    matches!(link.link.kind, LinkKind::Script | LinkKind::Frame | LinkKind::Refresh)
        || CODE_ELEMENTS.contains(&link.page.element(link.link.element).name())
}

/// What a browser would run, and where it would send a form. Each piece has its rank among equal ones, so that a
/// second copy counts as new. The addresses of scripts and frames are judged as links, unless they are none.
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
