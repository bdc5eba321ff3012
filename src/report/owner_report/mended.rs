//! What the period's changes mended, before and after. A change that was taken back has mended nothing, nor has
//! one whose defect has returned.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_config::Config;
use sitemend_heal::visible_edits::{self, ChangedWords, VisibleEdit};
use sitemend_ledger::edit_summary::{EditKind, EditSummary};
use sitemend_ledger::{Bug, Ledger, OccurrenceState, UndoRecord, WriteRecord};
use sitemend_rules::Slug;
use sitemend_rules::rule_file::Rule;
use url::Url;

use super::page_titles::{PageAndWords, PageTitles, name_in};
use super::period::ReportPeriod;
use super::quoting::{AddressHolder, SeenLink};
use super::sections::{MAX_PAGES, MarkedText, ReportItem, ReportSection, ReportTopic, wording_of};

pub(super) struct MendedThings {
    pub changes: usize,
    /// The widest come first.
    list: Vec<MendedThing>,
}

/// One edit, on all the pages where it was made.
struct MendedThing {
    rule: Slug,
    edit: VisibleEdit,
    /// How the edit's link shows, with its words if they are the same on every page.
    link: Option<SeenLink>,
    pages: Vec<PageAndWords>,
    at: Timestamp,
    is_shared: bool,
    /// The public page has not shown it yet, as when it waits for a deploy.
    is_pending: bool,
}

/// The topics, in their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum MendedKind {
    Repointed,
    Text,
    Removed,
    Updated,
    Forwarded,
    Other,
}

impl MendedThings {
    pub(super) fn read(config: &Config, ledger: &Ledger, period: &ReportPeriod) -> Result<Self> {
        let mut writes = ledger.standing_repairs()?;
        writes.retain(|write| period.contains(write.at));
        let (mut list, mut positions) = (Vec::<MendedThing>::new(), FxHashMap::default());
        let mut listed_pages = FxHashSet::default();
        for write in &writes {
            let (record, bug) = (ledger.undo_record(write.id)?, ledger.bug(write.bug)?);
            let mut repaired = write.keys.iter().filter_map(|key| bug.occurrence(key));
            let is_pending = repaired.any(|tracked| matches!(tracked.fate, OccurrenceState::Written(_)));
            for edit in visible_edits::of(&record, config).into_iter().filter(|edit| !has_returned(edit, write, &bug)) {
                let link = link_in(&record, &edit);
                let position = *positions.entry((bug.rule.clone(), edit.clone(), is_pending)).or_insert(list.len());
                if position == list.len() {
                    let (rule, link, pages) = (bug.rule.clone(), link.clone(), Vec::new());
                    list.push(MendedThing { rule, edit, link, pages, at: write.at, is_shared: false, is_pending });
                }
                let thing = &mut list[position];
                (thing.at, thing.is_shared) = (write.at, thing.is_shared || write.is_shared);
                if let Some(known) = thing.link.as_mut().filter(|known| Some(&**known) != link.as_ref()) {
                    known.words = None;
                }
                if !bug.rule.holds_redirects() && listed_pages.insert((position, bug.id)) {
                    thing.pages.push((bug.page.clone(), link.and_then(|link| link.words)));
                }
            }
        }
        list.sort_by_key(|thing| Reverse(thing.pages.len()));
        Ok(Self { changes: writes.len(), list })
    }

    pub(super) fn named_pages(&self) -> impl Iterator<Item = String> {
        self.list.iter().flat_map(|thing| {
            let addresses = thing.addresses().into_iter().flatten().filter_map(|address| name_in(&address));
            thing.pages.iter().take(MAX_PAGES).map(|(page, _)| page.clone()).chain(addresses)
        })
    }

    pub(super) fn section(&self, rules: &[Rule], titles: &PageTitles) -> ReportSection {
        let mut topics = BTreeMap::new();
        for thing in &self.list {
            let (kind, [first, second]) = match &thing.edit {
                VisibleEdit::Words(words) => (MendedKind::Text, before_and_after(words)),
                VisibleEdit::Address(edit) => {
                    let (kind, sentences) = thing.describe_link(edit, titles);
                    (kind, sentences.map(MarkedText::from))
                }
                VisibleEdit::Other => {
                    let heading = wording_of(rules, &thing.rule).0;
                    (MendedKind::Other, [heading + ".", "Corrected.".into()].map(MarkedText::from))
                }
            };
            let is_named_once = thing.link.as_ref().is_some_and(|link| link.words.is_some());
            let remark = match (thing.is_pending, thing.is_shared) {
                (true, _) => Some("Saved, and not yet seen on the site."),
                (false, true) => Some("Also on every other page that shows it."),
                (false, false) => None,
            };
            topics.entry(kind).or_insert_with(|| ReportTopic::new(kind.heading(), "")).items.push(ReportItem {
                first,
                second,
                addresses: thing.addresses(),
                mended_at: Some(thing.at),
                pages: titles.mentions(&thing.pages[..thing.pages.len().min(MAX_PAGES)], !is_named_once),
                more_pages: thing.pages.len().saturating_sub(MAX_PAGES),
                remark,
            });
        }
        ReportSection { title: "What we mended", columns: ["Before", "After"], topics: topics.into_values().collect() }
    }
}

impl MendedKind {
    fn heading(self) -> &'static str {
        match self {
            Self::Repointed => "Links and pictures that work again",
            Self::Text => "Text that was corrected",
            Self::Removed => "Broken links that were removed",
            Self::Updated => "Links that were brought up to date",
            Self::Forwarded => "Old addresses that now forward visitors",
            Self::Other => "Other corrections",
        }
    }
}

impl MendedThing {
    fn addresses(&self) -> [Option<String>; 2] {
        match &self.edit {
            // Its new form is as the source spells it, and leads where the old one did.
            VisibleEdit::Address(edit) if edit.kind == EditKind::LinkRewritten => [edit.old.clone(), edit.old.clone()],
            VisibleEdit::Address(edit) => [edit.old.clone(), edit.new.clone()],
            VisibleEdit::Words(_) | VisibleEdit::Other => [None, None],
        }
    }

    fn describe_link(&self, edit: &EditSummary, titles: &PageTitles) -> (MendedKind, [String; 2]) {
        let [old, new] = self.addresses().map(|address| Url::parse(&address?).ok());
        let [from, to] = [&old, &new].map(|url| url.as_ref().map_or("a page".into(), |url| titles.destination(url)));
        let subject = self.link.as_ref().zip(old.as_ref()).map_or("A link".into(), |(link, old)| link.subject(old));
        let is_link = self.link.as_ref().is_none_or(|link| link.holder == AddressHolder::Link);
        let now = match new.as_ref().filter(|_| is_link) {
            Some(new) => format!("It leads to {}.", titles.exact_destination(new)),
            None => "It loads from its current address.".into(),
        };
        let broken = format!("{subject} {}.", if is_link { "was broken" } else { "was missing" });
        let outdated = format!("{subject} used an address that could stop working.");
        let was_dead = self.rule.checks_link_targets();
        match edit.kind {
            EditKind::LinkRepointed if was_dead && !is_link => (MendedKind::Repointed, [broken, "It is back.".into()]),
            EditKind::LinkRepointed if was_dead => (MendedKind::Repointed, [broken, now]),
            EditKind::LinkRepointed if self.rule.holds_link_tasks() && is_link && from != to => {
                (MendedKind::Updated, [format!("{subject} led to {from}."), now])
            }
            EditKind::LinkRemoved => {
                let before = format!("{subject} was broken. It was meant for {from}.");
                (MendedKind::Removed, [before, "The words are still there, without the link.".into()])
            }
            EditKind::LinkAdded => {
                (MendedKind::Repointed, [format!("There was no link to {to}."), "Now there is one.".into()])
            }
            EditKind::RedirectAdded => {
                let before = format!("An old address of {to} led nowhere.");
                (MendedKind::Forwarded, [before, "It takes visitors to the new one.".into()])
            }
            _ => (MendedKind::Updated, [outdated, now]),
        }
    }
}

fn has_returned(edit: &VisibleEdit, write: &WriteRecord, bug: &Bug) -> bool {
    let repaired = write.keys.iter().filter_map(|key| bug.occurrence(key));
    let mut open = repaired.filter(|tracked| tracked.fate == OccurrenceState::Open);
    match edit {
        _ if bug.rule.holds_redirects() => false,
        VisibleEdit::Address(edit) => open.any(|tracked| tracked.target.is_none() || tracked.target == edit.old),
        // These cannot be told apart, and the report would rather claim too little.
        VisibleEdit::Words(_) | VisibleEdit::Other => open.next().is_some(),
    }
}

/// Returns how the public page showed the link that an edit changed.
fn link_in(record: &UndoRecord, edit: &VisibleEdit) -> Option<SeenLink> {
    let VisibleEdit::Address(edit) = edit else { return None };
    let old = Url::parse(edit.old.as_ref()?).ok()?;
    Some(SeenLink::of(record.bug.link_occurrence(&old).map_or("", |tracked| &tracked.excerpt), &old))
}

fn before_and_after(ChangedWords { lead, old, new, tail }: &ChangedWords) -> [MarkedText; 2] {
    let gap = |text: &str| if text.is_empty() { "" } else { " " };
    [old, new].map(|marked| MarkedText {
        lead: format!("“{lead}{}", gap(lead)),
        marked: marked.clone(),
        tail: format!("{}{tail}”", gap(tail)),
    })
}
