//! sitemend's own verdict on a fixer's work. Each witness must first show the bug in the unchanged copy.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use sitemend_audit::Site;
use sitemend_base::fingerprint::fingerprint;
use sitemend_base::settings::command_line::CommandLine;
use sitemend_base::wording::shorten;
use sitemend_config::fixer::Fixer;
use sitemend_config::health::Health;
use sitemend_ledger::{Bug, Order, Survey, Tracked};
use sitemend_page::content::{Content, Wrapper};
use sitemend_page::{LinkKind, Page};
use sitemend_rules::dead_link::{Death, Remedy};
use sitemend_rules::findings::Occurrence;
use sitemend_rules::{Facts, Slug};
use sitemend_stores::Document;
use url::{Position, Url};

use super::bench::{Bench, blocking};
use super::content::{self, Defects};
use super::failure::{Class, Rejection, describe};
use super::preview::Preview;
use super::scratch::{self, Changed, Entry, Place};
use crate::addresses::same_page;
use crate::gate::Policy;
use crate::gate::edits::{LinkEdit, PageLink, link_edits};
use crate::gate::guards::{Guards, SourceLinks};
use crate::gate::policy::{ensure_alive, page_addresses};
use crate::{Obstacle, Stop};

const MOST_NEW_LINKS: usize = 100;
const LARGEST_SEARCHED: u64 = 4 << 20;

/// One bug, and all that its repair is judged by.
pub struct Case<'a> {
    pub site: &'a Site,
    survey: &'a Survey,
    source_links: &'a SourceLinks,
    public: Option<Page>,
    pub settings: &'a Fixer,
    pub bench: Bench<'a>,
    pub bug: Bug,
    pub url: Url,
    pub document: Option<Document>,
    pub frame: Vec<Wrapper>,
    pub facts: Facts,
    /// The occurrences to repair.
    pub wanted: Vec<Tracked>,
    /// What the rule finds in the bug's own document, less what a person has ignored.
    pub in_source: Vec<Occurrence>,
    source: Option<Page>,
    checks: Vec<&'a Health>,
    pub built: Option<Preview>,
    /// By key: the bad text of an occurrence that has no other witness, where a file that may change has it.
    spelt: BTreeMap<String, String>,
}

/// A repair that has passed.
pub struct Proven {
    pub keys: Vec<String>,
    /// The text of the bug's own document, if it changed.
    pub own: Option<String>,
    /// The links that the built page has lost.
    pub removed_when_built: Vec<Url>,
}

impl<'a> Case<'a> {
    /// `own` is the public page with the document behind it.
    pub async fn open(
        site: &'a Site,
        policy: &'a Policy<'_>,
        settings: &'a Fixer,
        bench: Bench<'a>,
        bug: &Bug,
        own: Option<(Page, Document)>,
    ) -> Result<Self, Stop> {
        let url = own.as_ref().map_or_else(|| bug.url(site.config.url()), |(public, _)| public.url.clone());
        let mut facts = Facts::new(site.config.url().clone(), Some(site.clock.now()));
        facts.readings = site.readings(&url).await;
        for tracked in bug.present().filter(|_| bug.rule == Slug::DeadLink) {
            let death = Death { reason: tracked.message.clone(), hint: None, remedy: Remedy::None };
            let in_source = tracked.url().map(|shown| Tracked::without_ref(&shown).into());
            facts.dead.extend(in_source.into_iter().chain([tracked.key.clone()]).map(|key| (key, death.clone())));
        }
        let content = site.config.rules.content.as_ref();
        let frame = own.as_ref().map(|(public, _)| Content::of(public, content).frame()).unwrap_or_default();
        let (public, document) = own.unzip();
        let source = document.as_ref().and_then(|document| {
            Page::stored(url.clone(), document.text().into(), document.syntax).and_then(|page| page.within(&frame)).ok()
        });
        // What a person's order does not name is none of this run's business.
        let (filed, mut bug) = (bug, bug.clone());
        bug.occurrences
            .iter_mut()
            .filter(|one| !policy.covers(filed, one))
            .for_each(|one| one.order = Some(Order::Ignore));
        let wanted = super::confirm::wanted(&bug).cloned().collect();
        let (in_source, checks, built, spelt) = Default::default();
        let mut case = Self {
            site,
            survey: policy.survey()?,
            source_links: &policy.source_links,
            public,
            settings,
            bench,
            bug,
            url,
            document,
            frame,
            facts,
            wanted,
            in_source,
            source,
            checks,
            built,
            spelt,
        };
        case.find_witnesses().await?;
        Ok(case)
    }

    async fn find_witnesses(&mut self) -> Result<(), Stop> {
        self.in_source = self.source.as_ref().map(|source| self.found_in(source).0).unwrap_or_default();
        for check in super::health_checks(&self.site.config, &self.bug) {
            if self.passes(&check.command, &self.bench.fresh("check", &[]).await?).await.is_err() {
                self.checks.push(check);
            }
        }
        let reaches_further = !self.settings.paths.written.is_empty() && self.bench.root.is_some();
        if self.wanted.len() > self.checks.len() && (reaches_further || self.in_source.is_empty()) {
            self.built = Preview::reproduce(&self.site.config, self.settings, &self.bench, &self.bug).await?;
        }
        if reaches_further {
            self.spelt = self.find_spellings().await.map_err(|error| Stop::Unavailable(format!("{error:#}")))?;
        }
        Ok(())
    }

    pub fn guards(&self) -> Guards<'_> {
        Guards {
            site: self.site,
            survey: self.survey,
            source_links: self.source_links,
            bug: &self.bug,
            facts: &self.facts,
            public: self.public.as_ref(),
        }
    }

    pub fn has_witness(&self) -> bool {
        !self.in_source.is_empty() || !self.checks.is_empty() || self.built.is_some() || !self.spelt.is_empty()
    }

    async fn find_spellings(&self) -> anyhow::Result<BTreeMap<String, String>> {
        let has_witness = |tracked: &&Tracked| {
            self.in_source.iter().any(|found| is_same(found, tracked))
                || self.built.as_ref().is_some_and(|built| built.shows(&self.bug, tracked))
        };
        let spelling = |tracked: &Tracked| match (&self.bug.rule, tracked.url()) {
            (Slug::ReaderError | Slug::CounterSanity | Slug::Freshness, _) => None,
            (Slug::DeadLink, Some(url)) if url.origin() == self.url.origin() => {
                Some(url[Position::BeforePath..].into())
            }
            _ => Some(tracked.key.clone()),
        };
        let unwitnessed = self.wanted.iter().filter(|tracked| !has_witness(tracked));
        let mut sought: BTreeMap<String, String> =
            unwitnessed.filter_map(|tracked| Some((tracked.key.clone(), spelling(tracked)?))).collect();
        let (original, scope) = (self.bench.scratch.original(), self.bench.scope.clone());
        blocking(move || {
            let mut found = BTreeMap::new();
            for (path, entry) in scratch::list(&original, &scope)? {
                let is_small = matches!(entry, Entry::File(size) if size <= LARGEST_SEARCHED);
                if !sought.is_empty() && is_small && scope.refusal(&path).is_none() {
                    let text = std::fs::read(original.join(path))?;
                    found.extend(sought.extract_if(.., |_, bad| times(&text, bad) > 0));
                }
            }
            Ok(found)
        })
        .await
    }

    /// The rule's occurrences that nobody has ignored, and whether it could decide.
    fn found_in(&self, source: &Page) -> (Vec<Occurrence>, bool) {
        let mut outcome = self.site.rules.judge_by(&self.bug.rule, source, &self.facts);
        let is_ignored = |found: &Occurrence| self.bug.present().any(|one| one.is_ignored() && is_same(found, one));
        outcome.occurrences.retain(|found| !is_ignored(found));
        // A fragment lacks what its theme adds, so a fault that readers are not shown may be none.
        let is_shown = |found: &Occurrence| self.wanted.iter().any(|tracked| is_same(found, tracked));
        if !matches!(self.bug.rule, Slug::EncodingArtifact | Slug::VocabDrift)
            && self.in_source.is_empty()
            && !outcome.occurrences.iter().any(is_shown)
        {
            outcome.occurrences.clear();
        }
        (outcome.occurrences, outcome.applied)
    }

    /// Cheapest first, and `verify` only on work that has passed the rest of what the files can show.
    pub async fn judge(&self, changes: &[Changed]) -> Result<Proven, Rejection> {
        let place = self.bench.fresh("check", changes).await?;
        let addresses = self.addresses(&place.copy).await;
        let examined = self.examine(changes, &addresses)?;
        let made = changes.iter().filter(|changed| changed.before.is_none());
        let made: Vec<&Url> = made.filter_map(|changed| addresses.get(&changed.path)).collect();
        let is_made = |link: &Url| made.iter().any(|page| same_page(page.as_str(), link.as_str()));
        let mut keys = self.judge_spellings(changes)?;
        // A link may also be mended at its other end, which only the built site shows.
        let is_left_to_build = |found: &Occurrence| {
            let built = self.built.as_ref().filter(|_| self.bug.rule == Slug::DeadLink);
            built.is_some_and(|built| built.occurrences(&self.bug).iter().any(|shown| shown.key == found.key))
        };
        let is_revived =
            |found: &Occurrence| self.bug.rule == Slug::DeadLink && found.key.parse().is_ok_and(|link| is_made(&link));
        keys.extend(self.judge_source(examined.own.as_ref(), |found| is_left_to_build(found) || is_revived(found))?);

        let _ = std::fs::remove_dir_all(&place.home).and_then(|()| std::fs::create_dir(&place.home));
        let build = self.bench.build.iter().filter(|_| self.built.is_some());
        for command in build.chain(&self.settings.verify) {
            self.passes(command, &place).await.map_err(|why| Class::VerifyFailed.because(why))?;
        }
        for check in &self.checks {
            self.passes(&check.command, &place).await.map_err(|why| Class::StillThere.because(why))?;
            keys.insert(check.key());
        }
        let (mut new_links, mut removed_when_built) = (examined.new_links, Vec::new());
        new_links.retain(|link| !is_made(link));
        if let Some(before) = &self.built {
            let after = Preview::of(&self.site.config, &place.copy, &before.folder, &self.bug).await;
            let after = after.map_err(|error| Class::NewFinding.because(format!("the built site: {error:#}")))?;
            keys.extend(self.judge_built(before, &after)?);
            removed_when_built = self.links_lost(before, &after)?;
            let known = before.page.as_ref().map(content::addresses).unwrap_or_default();
            new_links.extend(after.page.iter().flat_map(content::addresses).filter(|link| !known.contains(link)));
            new_links.retain(|link| !after.audit.alive.contains(&fingerprint(link)));
        }
        self.judge_new_links(&new_links).await?;
        Ok(Proven { keys: keys.into_iter().collect(), own: examined.own.map(|page| page.source), removed_when_built })
    }

    fn judge_source(
        &self,
        own: Option<&Page>,
        is_excused: impl Fn(&Occurrence) -> bool,
    ) -> Result<Vec<String>, Rejection> {
        let (Some(before), Some(path), false) = (&self.source, &self.bench.scope.own, self.in_source.is_empty()) else {
            return Ok(Vec::new());
        };
        let after = own.unwrap_or(before);
        let (left, is_decided) = self.found_in(after);
        if let Some(left) = left.iter().find(|found| !is_excused(found)) {
            return Err(Class::StillThere.because(describe(path, left)));
        }
        if !is_decided {
            return Err(Class::StillThere.because(format!("the rule can no longer judge {path}")));
        }
        // Put in a comment or in code, the bad text would escape the rule. A wrong number may be right elsewhere.
        let is_counted = |found: &&Occurrence| !found.written.is_empty() && !is_excused(found);
        let count = |page: &Page, bad: &str| match self.bug.rule {
            Slug::DeadLink | Slug::AbsoluteSelfLink => times(page.source.as_bytes(), bad),
            _ => page.source.matches(bad).count(),
        };
        let is_put_back = |found: &Occurrence| found.fix.as_ref().is_some_and(|fix| fix.contains(&found.written));
        let mut counted = self.in_source.iter().filter(is_counted).filter(|found| !is_put_back(found));
        if let Some(kept) = counted.find(|found| count(after, &found.written) >= count(before, &found.written).max(1)) {
            let bad = shorten(&kept.written, 200);
            return Err(Class::StillThere.because(format!("a plain count still finds \"{bad}\" in {path}")));
        }
        // A CMS may show a text otherwise than it stores it. Then the keys differ.
        let differs = self.in_source.iter().any(|found| !self.wanted.iter().any(|tracked| is_same(found, tracked)));
        let is_repaired = |tracked: &&Tracked| {
            differs && tracked.target.is_none() || self.in_source.iter().any(|found| is_same(found, tracked))
        };
        Ok(self.wanted.iter().filter(is_repaired).map(|tracked| tracked.key.clone()).collect())
    }

    fn judge_spellings(&self, changes: &[Changed]) -> Result<BTreeSet<String>, Rejection> {
        for bad in self.spelt.values() {
            let before: usize = changes.iter().flat_map(|changed| &changed.before).map(|text| times(text, bad)).sum();
            if before == 0 || changes.iter().any(|changed| times(&changed.after, bad) > 0) {
                return Err(Class::StillThere.because(format!("a plain count still finds \"{}\"", shorten(bad, 200))));
            }
        }
        Ok(self.spelt.keys().cloned().collect())
    }

    fn judge_built(&self, before: &Preview, after: &Preview) -> Result<Vec<String>, Rejection> {
        let bug = &self.bug;
        if after.audit.report.summary.pages < before.audit.report.summary.pages {
            return Err(Class::ContentDeleted.because("the built site has fewer pages than it had"));
        }
        // A page that failed its reader had no content to keep.
        if let (Some(was), Some(is), false) = (&before.page, &after.page, bug.rule == Slug::ReaderError) {
            let defects =
                Defects { rule: &bug.rule, occurrences: before.occurrences(bug), spare: self.settings.may_delete };
            content::ensure_kept(&bug.page, was, is, &defects)?;
        }
        let shown = || self.wanted.iter().filter(|tracked| before.shows(bug, tracked));
        if let Some(left) = shown().find(|tracked| !after.proves_gone(bug, tracked)) {
            let what = format!("{}: {}", shorten(&left.key, 200), left.message);
            return Err(Class::StillThere.because(format!("{} in the built site: {what}", bug.page)));
        }
        if let Some((finding, found)) = after.new_since(before) {
            return Err(Class::NewFinding.because(format!("{}: {}", finding.rule, describe(&finding.page, found))));
        }
        Ok(shown().map(|tracked| tracked.key.clone()).collect())
    }

    async fn judge_new_links(&self, links: &BTreeSet<Url>) -> Result<(), Rejection> {
        if links.len() > MOST_NEW_LINKS {
            return Err(Class::ForbiddenChange.because(format!("a repair may add {MOST_NEW_LINKS} links at most")));
        }
        ensure_alive(self.site, links).await.map_err(|obstacle| match obstacle {
            Obstacle::Hold(why) => Class::NewFinding.because(why),
            wait => Stop::from(wait).into(),
        })
    }

    /// The dead links that the built page no longer has. Whether they may go is for the gate to say.
    fn links_lost(&self, before: &Preview, after: &Preview) -> Result<Vec<Url>, Rejection> {
        let (Some(was), Some(is), false) = (&before.page, &after.page, self.bug.rule == Slug::ReaderError) else {
            return Ok(Vec::new());
        };
        let mut links = link_edits(Some(was), is);
        // A build gives its own scripts and style sheets new names, and data can name any other script.
        let is_judged = |link: &PageLink| match link.link.kind {
            LinkKind::Script => link.address().origin() != self.url.origin(),
            kind => matches!(kind, LinkKind::Anchor | LinkKind::Image | LinkKind::Frame),
        };
        links.retain(|edit| match edit {
            LinkEdit::Changed { old, new } => is_judged(old) || is_judged(new),
            LinkEdit::Removed(link) | LinkEdit::Added(link) => is_judged(link),
        });
        self.guards().check_links(was, &links).map_err(|breach| Rejection::for_breach(&self.bug.page, breach))?;
        Ok(links
            .iter()
            .filter_map(|edit| if let LinkEdit::Removed(old) = edit { Some(old.address()) } else { None })
            .collect())
    }

    async fn passes(&self, command: &CommandLine, place: &Place) -> Result<(), String> {
        let name = shorten(&command.words().join(" "), 80).into_owned();
        match self.bench.sandbox.run(command, place, &[], self.settings.timeout.0).await {
            Ok(done) if done.status.success() && !done.is_flood => Ok(()),
            Ok(mut done) => {
                let sandbox = &self.bench.sandbox;
                (done.stdout, done.stderr) = (sandbox.redact(&done.stdout), sandbox.redact(&done.stderr));
                Err(format!("`{name}` ended with {}\n{}", done.status, done.last_words()).trim_end().into())
            }
            Err(_) => Err(format!("`{name}` did not end within {}", self.settings.timeout)),
        }
    }

    /// The page that each source file of the copy makes.
    async fn addresses(&self, copy: &Path) -> BTreeMap<String, Url> {
        let Some(root) = &self.bench.root else { return BTreeMap::new() };
        page_addresses(copy, &copy.join(root), self.site.config.url()).await
    }
}

fn is_same(found: &Occurrence, tracked: &Tracked) -> bool {
    found.key == tracked.key || found.key.parse().is_ok_and(|address| tracked.is_link_to(&address))
}

/// How often the text stands there whole: `/old` is not in `/old-2` or `/blog/old`.
fn times(text: &[u8], bad: &str) -> usize {
    let bad = bad.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(bad);
    let is_word = |byte: Option<&u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte));
    let is_address = bad.contains('/');
    let stands_alone = |at: &usize| {
        let rest = &text[at + bad.len()..];
        let rest = rest.strip_prefix(b"/").or(rest.strip_prefix(b".")).or(rest.strip_prefix(b"#")).unwrap_or(rest);
        !is_address || !is_word(text[..*at].last()) && !is_word(rest.first())
    };
    memchr::memmem::find_iter(text, bad).filter(stands_alone).count()
}
