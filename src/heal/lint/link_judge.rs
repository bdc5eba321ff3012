//! Gives each link of a draft one verdict, from the project's files, the last sweep and the answers of other hosts.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use sitemend_audit::LinkVerdict;
use sitemend_crawl::link_graph::anchors::Anchors;
use sitemend_page::{Link, Notation, Page, Syntax};
use sitemend_rules::RuleFacts;
use sitemend_rules::dead_link::{DeadSourceLink, DeadTarget, LinkRemedy};
use sitemend_rules::findings::Unverified;
use sitemend_stores::files::SourceFormat;
use sitemend_stores::files::generators::{NewTarget, Project, WrittenLink, paths};
use url::Url;

use super::draft::Draft;
use super::offline_site::{LOST, OfflineLinkStatus, OfflineSite, is_templated};
use super::other_hosts::OtherHostLinks;
use super::resemblance::same_in;
use super::source_links::{BrokenLink, LinkHolder, SourceLinks, SourceVerdict};

pub(super) struct LinkJudge<'a> {
    pub site: &'a OfflineSite<'a>,
    pub sources: SourceLinks<'a>,
    /// What other hosts answered, with `--external`.
    pub answers: &'a FxHashMap<Url, LinkVerdict>,
}

/// The verdicts on one draft's links.
pub(super) struct JudgedLinks {
    pub facts: RuleFacts,
    pub unverified: Vec<Unverified>,
    /// The name of what each link that is dead in the sources asks for, by the link's line and column.
    pub missing_names: FxHashMap<(u32, u32), String>,
    /// What such a link might be meant to say, by where its address starts.
    pub guesses: FxHashMap<usize, String>,
    /// A number for each link's target, and whether it was checked.
    pub targets: Vec<(u64, bool)>,
}

impl LinkJudge<'_> {
    pub(super) fn judge(&self, draft: &Draft, page: &Page) -> JudgedLinks {
        let (unverified, missing_names, guesses, targets) = Default::default();
        let mut judged =
            JudgedLinks { facts: RuleFacts::new(page.url.clone(), None), unverified, missing_names, guesses, targets };
        let (holder, anchors) = (self.sources.holder(draft, page), self.site.own_anchors(page));
        for link in page.all_links() {
            // The rule reports a reference that nothing defines by itself.
            if link.notation == Notation::UndefinedReference {
                let role = holder.as_ref().and_then(|holder| self.sources.role_for(holder, link));
                judged
                    .facts
                    .reference_hints
                    .extend(role.map(|role| (link.span.start, format!("did you mean {role}?"))));
                continue;
            }
            let by_address = || FxBuildHasher.hash_one(page.target(link));
            if link.notation == Notation::Address && is_templated(page, link) {
                judged.targets.push((by_address(), false));
                continue;
            }
            let verdict =
                holder.as_ref().map_or(SourceVerdict::Outside, |holder| self.ask_sources(draft, holder, link));
            let target = match verdict {
                _ if self.is_excluded(holder.as_ref(), page, link, &verdict) => (by_address(), false),
                SourceVerdict::Alive(number) => (number, true),
                SourceVerdict::Outside => (by_address(), self.ask_site(draft, page, &anchors, link, &mut judged)),
                SourceVerdict::Unverified(reason) => {
                    let (line, column) = page.line_and_column(link.span.start);
                    let written = sitemend_base::url_passwords::mask(page.written_address(link));
                    judged
                        .unverified
                        .push(Unverified { target: format!("{written} in {}:{line}:{column}", draft.name), reason });
                    (by_address(), true)
                }
                SourceVerdict::Dead(broken) => {
                    let number = FxBuildHasher.hash_one(&broken.name);
                    if let Some(holder) = holder.as_ref().filter(|_| broken.is_newly_broken || !draft.is_bystander) {
                        self.add_broken(holder, link, *broken, &mut judged);
                    }
                    (number, true)
                }
            };
            judged.targets.push(target);
        }
        if draft.is_bystander {
            judged.facts.dead_targets.retain(|_, dead| dead.reason == LOST);
            (judged.unverified, judged.targets) = Default::default();
        }
        judged
    }

    /// Returns what the project's files say of the link. `Outside` leaves it to the site and other hosts.
    fn ask_sources(&self, draft: &Draft, holder: &LinkHolder, link: &Link) -> SourceVerdict {
        let (page, site) = (holder.page, self.site);
        let is_address = link.notation == Notation::Address;
        if is_address && site.is_slipped(page.target(link)) {
            return SourceVerdict::Outside;
        }
        if !holder.project.has_addresses() && (draft.has_given_url || site.holds(draft)) {
            return self.ask_sources_of_unknown_generator(holder, link);
        }
        match self.sources.judge(holder, link) {
            SourceVerdict::Dead(broken) if !broken.names_source && !broken.is_newly_broken => {
                let url = broken.address.as_ref().and_then(|address| site.url_at(address));
                match url.filter(|url| site.has_seen(url)) {
                    Some(url) => SourceVerdict::Alive(FxBuildHasher.hash_one(url)),
                    None => doubt(holder, link, &broken)
                        .map_or(SourceVerdict::Dead(broken), |why| SourceVerdict::Unverified(why.into())),
                }
            }
            SourceVerdict::Unverified(_)
                if is_address
                    && site.is_fully_swept()
                    && draft.has_certain_url
                    && link.fragment.is_none()
                    && site.has_seen(page.target(link)) =>
            {
                SourceVerdict::Alive(FxBuildHasher.hash_one(page.target(link)))
            }
            verdict => verdict,
        }
    }

    /// Only a relative link to another page's source means the same to every generator.
    fn ask_sources_of_unknown_generator(&self, holder: &LinkHolder, link: &Link) -> SourceVerdict {
        let written = WrittenLink::of(holder.page, link);
        if link.notation != Notation::Address {
            return SourceVerdict::Unverified("the site's generator is not known, and only that can resolve it".into());
        }
        let format = SourceFormat::of(written.path().as_ref().as_ref());
        let names_source = matches!(format, Some(SourceFormat::Markdown | SourceFormat::Mdx));
        if !names_source || !written.is_markdown || written.is_absolute() || written.text.starts_with('/') {
            return SourceVerdict::Outside;
        }
        let broken = match self.sources.judge(holder, link) {
            SourceVerdict::Dead(broken) => broken,
            verdict => return verdict,
        };
        match &broken.missing_id {
            Some((file, id)) if same_in(&holder.project.ids(file).ids, id).is_some() => {
                SourceVerdict::Unverified("the site's generator is not known, and may spell a heading's id so".into())
            }
            None if broken.correction.is_none() && !broken.is_newly_broken && self.site.is_fully_swept() => {
                SourceVerdict::Outside
            }
            _ => SourceVerdict::Dead(broken),
        }
    }

    /// Patterns name a link by its address, or by its file's path from the working directory.
    fn is_excluded(&self, holder: Option<&LinkHolder>, page: &Page, link: &Link, verdict: &SourceVerdict) -> bool {
        if !self.site.has_exclusions() {
            return false;
        }
        let mut urls = vec![page.address(link)];
        if let SourceVerdict::Dead(broken) = verdict {
            let served =
                holder.zip(broken.address.as_ref()).map(|(holder, address)| holder.project.layout().with_base(address));
            let names = [Some(&broken.name), broken.address.as_ref(), served.as_ref()].into_iter().flatten();
            urls.extend(names.filter_map(|name| page.url.join(&format!("/{}", name.trim_start_matches('/'))).ok()));
        }
        urls.iter().filter(|url| self.site.is_excluded(url)).count() > 0
    }

    fn add_broken(&self, holder: &LinkHolder, link: &Link, mut broken: BrokenLink, judged: &mut JudgedLinks) {
        let page = holder.page;
        let url = broken.address.as_ref().and_then(|address| self.site.url_at(address));
        if let Some(url) = url.filter(|_| broken.correction.is_none() && !broken.is_newly_broken) {
            let known = self.site.dead_page(url, page, link);
            if let LinkRemedy::Retarget(new) = &known.remedy
                && let Some(address) = Project::address_in(new, self.site.url()).filter(|_| self.site.is_own_host(new))
            {
                let written = WrittenLink::of(page, link);
                let fragment = new.fragment().map(String::from).or(written.fragment());
                broken.correction =
                    holder.project.spell(holder.file, &written, NewTarget::Address(&address), fragment.as_deref());
                broken.hint = known.hint;
            } else {
                broken.hint = broken.hint.or(known.hint);
            }
        }
        let target = DeadTarget { hint: broken.hint, ..DeadTarget::new(broken.reason, LinkRemedy::None) };
        judged
            .facts
            .dead_source_links
            .insert(link.span.start, DeadSourceLink { target, correction: broken.correction });
        judged.guesses.extend(broken.guess.map(|guess| (link.span.start, guess)));
        judged.missing_names.insert(page.line_and_column(link.span.start), broken.name);
    }

    /// Judges a link by its address alone. Returns whether it was checked.
    fn ask_site(&self, draft: &Draft, page: &Page, anchors: &Anchors, link: &Link, judged: &mut JudgedLinks) -> bool {
        if link.notation != Notation::Address {
            return false;
        }
        let (target, status) = match self.answers.get(page.target(link)) {
            None => match self.site.status(draft, page, anchors, link, &judged.facts) {
                Some(found) => found,
                None => return true,
            },
            Some(answer) => (page.target(link).to_string(), status_of(answer)),
        };
        let is_checked = !matches!(status, OfflineLinkStatus::Skipped);
        status.record(target, &mut judged.facts, &mut judged.unverified);
        is_checked
    }

    /// Lists the drafts' links that only another host can judge.
    pub(super) fn links_to_other_hosts(&self, drafts: &[Draft]) -> OtherHostLinks {
        let mut found = OtherHostLinks::default();
        for draft in drafts.iter().filter(|draft| !draft.is_bystander) {
            let (page, holder) = (&draft.page, self.sources.holder(draft, &draft.page));
            for link in page.links.iter().filter(|link| !is_templated(page, link)) {
                let target = page.target(link);
                let is_outside = |holder| matches!(self.ask_sources(draft, holder, link), SourceVerdict::Outside);
                if (!self.site.is_own_host(target)
                    || WrittenLink::of(page, link).is_absolute() && self.site.is_remapped(target))
                    && !self.site.is_slipped(target)
                    && holder.as_ref().is_none_or(is_outside)
                {
                    found.kinds.entry(target.clone()).or_insert(link.kind);
                }
            }
            found.with_passwords.extend(page.targets_with_passwords.iter().cloned());
        }
        found
    }
}

fn status_of(answer: &LinkVerdict) -> OfflineLinkStatus {
    match answer {
        LinkVerdict::Alive { .. } => OfflineLinkStatus::Alive,
        LinkVerdict::Dead { reason, .. } => OfflineLinkStatus::Dead(DeadTarget::new(reason, LinkRemedy::None)),
        LinkVerdict::Unverified(reason) => OfflineLinkStatus::Unverified(reason.clone().into()),
        LinkVerdict::Skipped(_) => OfflineLinkStatus::Skipped,
    }
}

/// Gives the reason why a link to no file may work all the same, in a file that no known generator builds.
fn doubt(holder: &LinkHolder, link: &Link, broken: &BrokenLink) -> Option<&'static str> {
    if holder.project.has_addresses() {
        return None;
    }
    let (page, written) = (holder.page, holder.page.written_address(link));
    let is_markdown = page.syntax == Syntax::Markdown;
    if broken.missing_id.is_some() {
        let may_gain_ids = !is_markdown && (page.is_fragment() || page.has_element(&["script"]));
        return may_gain_ids.then_some("a template or a script may add the id");
    }
    let (_, _, extension) = paths::split_name(written.split(['?', '#']).next().unwrap_or_default());
    if written.starts_with('/') && (!is_markdown || matches!(extension, "" | "html")) {
        return Some("nothing says which folder the site that shows this file is served from");
    }
    (!is_markdown && page.is_fragment()).then_some("the address of the page that shows this file is not known")
}
