//! The things to fix: those that need a decision, and the others.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_base::address::is_web;
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_base::mistyped_address::is_mistyped;
use sitemend_config::Config;
use sitemend_ledger::{Bug, CommonPartMemo, DecisionNeed, Ledger, TrackedOccurrence, cause_target};
use sitemend_rules::Slug;
use sitemend_rules::findings::Severity;
use sitemend_rules::rule_file::Rule;
use sitemend_rules::suggestions::CandidateKind;
use url::Url;

use super::page_titles::{PageAndWords, PageTitles, name_in};
use super::quoting::{AddressHolder, SeenLink, sentence, words_at};
use super::sections::{MAX_PAGES, ReportItem, ReportSection, ReportTopic, wording_of};
use crate::bug_causes::{OpenCauses, ThingsToFix};

pub(super) struct OpenThings {
    pub things: ThingsToFix,
    pub pages: usize,
    /// The worst come first, and then the widest.
    list: Vec<OpenThing>,
}

struct OpenThing {
    rule: Slug,
    severity: Severity,
    /// The most that any of its pages needs.
    need: OwnerInput,
    /// The occurrence on the first page that needs that.
    example: TrackedOccurrence,
    /// The first pages, each with the words that a reader sees there.
    pages: Vec<PageAndWords>,
    page_count: usize,
}

/// What a thing needs from the report's reader.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum OwnerInput {
    /// See [`DecisionNeed::UnlessElsewhere`]. It becomes a choice once all pages are counted.
    ChoiceUnlessElsewhere,
    None,
    Approval,
    Choice,
}

/// Gives each of the bug's open causes the occurrence that needs the most.
fn open_causes(bug: &Bug, site: &str) -> BTreeMap<String, (OwnerInput, TrackedOccurrence)> {
    let mut causes = BTreeMap::<String, (OwnerInput, TrackedOccurrence)>::new();
    for (status, summary) in bug.summaries(site).into_iter().filter(|(status, _)| status.is_open()) {
        let need = if summary.decision_need(status) == DecisionNeed::UnlessElsewhere {
            OwnerInput::ChoiceUnlessElsewhere
        } else if !summary.decision_need(status).is_needed() {
            OwnerInput::None
        } else if bug.proposal_in_review().is_some_and(|diff| diff.keys.is_empty() || diff.keys.contains(&summary.key))
        {
            OwnerInput::Approval
        } else {
            OwnerInput::Choice
        };
        if causes.get(&summary.cause).is_none_or(|(known, _)| *known < need) {
            causes.insert(summary.cause, (need, bug.occurrence(&summary.key).cloned().unwrap_or_default()));
        }
    }
    causes
}

impl OpenThings {
    pub(super) fn read(config: &Config, ledger: &Ledger) -> Result<Self> {
        let site = config.url().as_str();
        let (mut list, mut positions) = (Vec::<OpenThing>::new(), FxHashMap::default());
        let (mut memo, mut pages, mut counted) =
            (CommonPartMemo::default(), FxHashSet::default(), OpenCauses::default());
        for bug in ledger.every_listed_bug() {
            let bug = &bug?;
            if !bug.common.status.is_open() {
                continue;
            }
            pages.insert(fingerprint_of(&bug.page));
            let (common, status) = (&bug.common, bug.common.status);
            for (cause, (need, tracked)) in memo.get_or_make(bug, |common| open_causes(common, site)).iter() {
                let decision = match need {
                    OwnerInput::ChoiceUnlessElsewhere => DecisionNeed::UnlessElsewhere,
                    OwnerInput::None => DecisionNeed::No,
                    OwnerInput::Approval | OwnerInput::Choice => DecisionNeed::Yes,
                };
                counted.add(status, common.rule.as_str(), cause, decision);
                let position = *positions.entry((common.rule.clone(), cause.clone())).or_insert(list.len());
                if position == list.len() {
                    let (rule, severity, example) = (common.rule.clone(), common.severity, tracked.clone());
                    list.push(OpenThing { rule, severity, need: *need, example, pages: Vec::new(), page_count: 0 });
                }
                list[position].add(&bug.page, *need, tracked);
            }
        }
        for thing in list.iter_mut().filter(|thing| thing.need == OwnerInput::ChoiceUnlessElsewhere) {
            thing.need = OwnerInput::Choice;
        }
        list.sort_by_key(|thing| Reverse((thing.severity, thing.page_count)));
        Ok(Self { things: counted.counts(), pages: pages.len(), list })
    }

    pub(super) fn named_pages(&self) -> impl Iterator<Item = String> {
        self.list.iter().flat_map(|thing| {
            let candidate = thing.example.candidates().first().map(|first| first.url.as_str());
            let targets = thing.example.target.as_deref().into_iter().chain(candidate).filter_map(name_in);
            thing.pages.iter().map(|(page, _)| page.clone()).chain(targets)
        })
    }

    /// Returns what needs a decision, and the rest.
    pub(super) fn sections(&self, rules: &[Rule], titles: &PageTitles, repairs: bool) -> [ReportSection; 2] {
        let others = if repairs { "What we are looking into" } else { "Things to fix" };
        [("What needs your decision", true), (others, false)].map(|(title, needs_decision)| {
            let mut topics: Vec<ReportTopic> = Vec::new();
            for thing in self.list.iter().filter(|thing| (thing.need != OwnerInput::None) == needs_decision) {
                let (heading, wording) = wording_of(rules, &thing.rule);
                let position = topics.iter().position(|topic| topic.heading == heading).unwrap_or(topics.len());
                if position == topics.len() {
                    // The advice may ask for a decision.
                    let advice = if needs_decision || !repairs { wording.advice } else { String::new() };
                    topics.push(ReportTopic::new(heading, advice));
                }
                topics[position].items.push(thing.item(titles, wording.hide_messages));
            }
            ReportSection { title, columns: ["What is wrong", "Your decision"], topics }
        })
    }
}

impl OpenThing {
    fn add(&mut self, page: &str, need: OwnerInput, tracked: &TrackedOccurrence) {
        if need > self.need {
            (self.need, self.example) = (need, tracked.clone());
        }
        self.page_count += 1;
        if self.pages.len() < MAX_PAGES {
            let words = match tracked.url() {
                Some(target) => SeenLink::of(&tracked.excerpt, &target).words,
                // That excerpt may be a program's error message.
                None if self.rule.reports_page_failures() => None,
                None => words_at(tracked),
            };
            self.pages.push((page.into(), words));
        }
    }

    fn item(&self, titles: &PageTitles, hides_message: bool) -> ReportItem {
        let target = self.example.url();
        // A link that reads the same on every page is named once.
        let is_named_once = target.is_some() && self.pages.iter().all(|(_, words)| *words == self.pages[0].1);
        let link = target.map(|target| {
            let seen = SeenLink::of(&self.example.excerpt, &target);
            (SeenLink { words: self.pages[0].1.clone().filter(|_| is_named_once), ..seen }, target)
        });
        let message = (!hides_message).then(|| sentence(&self.example.message));
        let quotes_words =
            |message: &String| self.pages.iter().all(|(_, words)| words.iter().all(|one| message.contains(one)));
        let repeats_words = is_named_once || message.as_ref().is_some_and(quotes_words);
        let defect = link.as_ref().map(|(seen, target)| self.describe_link(seen, target, titles));
        let question = match (self.need, &link) {
            (OwnerInput::Approval, _) => "A correction is ready. May we make it?".into(),
            (OwnerInput::Choice, Some((seen, target))) => self.question_about_link(seen, target, titles),
            _ => String::new(),
        };
        let candidate = self.example.candidates().first().map(|first| first.url.to_string());
        ReportItem {
            first: defect.into_iter().chain(message).collect::<Vec<_>>().join(" ").into(),
            second: question.into(),
            addresses: [self.example.target.clone(), candidate],
            pages: titles.mentions(&self.pages, !repeats_words),
            more_pages: self.page_count - self.pages.len(),
            ..ReportItem::default()
        }
    }

    fn describe_link(&self, seen: &SeenLink, target: &Url, titles: &PageTitles) -> String {
        let (subject, destination) = (seen.subject(target), titles.destination(target));
        let lacks_section = cause_target(&self.rule, target.as_str(), &self.example.message).contains('#');
        match seen.holder {
            AddressHolder::Link if !self.rule.checks_link_targets() => format!("{subject} leads to {destination}."),
            _ if !self.rule.checks_link_targets() => {
                format!("{subject} is loaded from {}.", target.host_str().unwrap_or("elsewhere"))
            }
            _ if !is_web(target) || is_mistyped(target) => format!("{subject} has a mistyped address."),
            AddressHolder::Picture | AddressHolder::File => format!("{subject} is missing."),
            AddressHolder::Link if lacks_section => {
                format!(
                    "{subject} opens the wrong part of its page. It was meant for {}.",
                    titles.exact_destination(target)
                )
            }
            AddressHolder::Link if self.example.is_probably_gone => {
                format!("{subject} leads to {destination}, which seems to be gone.")
            }
            AddressHolder::Link => format!("{subject} is broken. It was meant for {destination}."),
        }
    }

    fn question_about_link(&self, seen: &SeenLink, target: &Url, titles: &PageTitles) -> String {
        let suggests_removal = self.example.suggestions.as_ref().is_some_and(|offer| offer.removal.is_some());
        let candidate = self.example.candidates().first().map(|one| (one.kind, titles.exact_destination(&one.url)));
        match (candidate, seen.holder) {
            (Some((CandidateKind::Archived, _)), _) => "Should we use an archived copy?".into(),
            (Some((_, offered)), _) if offered == titles.exact_destination(target) => {
                "We found one like it at another address. Should we use that?".into()
            }
            (Some((_, offered)), AddressHolder::Link) => format!("Should it lead to {offered}?"),
            (Some((_, offered)), _) => format!("Should we use {offered}?"),
            _ if !self.rule.checks_link_targets() => "May we update it?".into(),
            (None, AddressHolder::Link) if suggests_removal => "Should we remove the link, and keep its words?".into(),
            (None, AddressHolder::Link) => "Where should it lead? Or should we remove it?".into(),
            (None, _) => "Do you have a copy? Or should we remove it?".into(),
        }
    }
}
