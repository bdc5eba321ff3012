//! `--render auto`: renders a few pages of each template, and the rest only if that made a difference.
//!
//! No page waits for a sample. It is judged as it was served, and [read again](RenderSampler::pages_to_read_again) if
//! its template turns out to need Chrome.
//!
//! 1. A *script shell* is always rendered: its `<body>`, `<main>` or app root (`#app`, `#root`, `#__next` and the like)
//!    has under 40 letters and no paragraph, link or image.
//! 2. A page is not rendered if it has only analytics, inline scripts that just set variables, and stock scripts. A
//!    site of such pages never starts Chrome.
//! 3. Other pages are grouped by *template*: their script files, the names in their inline scripts, and the empty
//!    elements that a script could fill. Three pages of each template are rendered, and up to two more from other
//!    top-level folders. After ten samples with the same scripts and no change, further variants are not sampled.
//! 4. The samples decide for the template:
//!
//! | the samples | the template's other pages |
//! | --- | --- |
//! | are unchanged but for button labels, a copyright year, ids, and working links within the page | stay as served |
//! | all gain the same links and words, such as a menu, and none of those links is dead or has moved | stay as served, unless they have a finding |
//! | have other findings than the served pages, lose a link, or differ in what they gain | are all rendered |
//!
//! A page that only the served HTML links to may be audited too. Only a start page that is a sample holds up the crawl.

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use sitemend_base::fingerprint::fingerprint;
use sitemend_base::locked;
use sitemend_page::Page;
use url::Url;

use crate::render_effect::{Additions, RenderEffect};
use crate::sampler_memory::{FamilyMemory, SamplerMemory, VersionedFiles};
use crate::script_analysis::{self, TemplateSignature};
use crate::script_files::PageScripts;
use crate::stock_scripts::ScriptReach;

/// This many pages of each template are sampled.
const SAMPLES: usize = 3;
/// A template gets one more sample for each further section of the site that it turns up in, and for each that failed,
/// up to this many.
const MAX_SAMPLES: usize = 5;
/// After this many samples with the same scripts and no change, pages that differ only in their slots are not rendered.
const MAX_UNCHANGED_SAMPLES: usize = 10;
/// Where an earlier sweep has sampled the same scripts, so many pages that have not had their turn are sampled too.
const ROTATING_SAMPLES: usize = 2;
/// A page this large takes seconds to lay out, so it is sampled only for lack of another.
const LARGE_PAGE_BYTES: usize = 256 << 10;
/// Templates beyond this many are sampled as one.
const MAX_TEMPLATES: usize = 10_000;

pub enum RenderDecision {
    /// Judge the page as it was served.
    UseServedHtml,
    Render,
    /// Render the page, and record what came of it.
    Sample(PendingSample),
}

/// All that the sampler needs to know of a page with scripts. It can be kept in place of the page.
#[derive(Clone, Deserialize, Serialize)]
pub enum ScriptProfile {
    /// The page has only stock scripts. This is a hash of their files' addresses.
    Stock(u64),
    Template(TemplatePage),
}

#[derive(Clone, Deserialize, Serialize)]
pub struct TemplatePage {
    signature: TemplateSignature,
    /// The fingerprint of its address.
    page: u64,
    /// A hash of the top-level folder's name.
    section: u64,
    is_large: bool,
}

#[derive(Default)]
pub struct RenderSampler {
    state: Arc<Mutex<SamplerState>>,
    /// No page can be read again, so one is rendered while its template's samples leave a doubt.
    decides_once: bool,
}

#[derive(Default)]
struct SamplerState {
    templates: FxHashMap<TemplateSignature, Template>,
    /// The templates with the same [`TemplateSignature::scripts`], taken together.
    families: FxHashMap<u64, Family>,
    stock: FxHashMap<u64, VersionedFiles>,
    remembered: SamplerMemory,
}

#[derive(Default)]
struct Template {
    counts: SampleCounts,
    sections: FxHashSet<u64>,
    /// What scripts have added to each sample alike.
    additions: Option<Additions>,
    /// The fingerprints of the pages that were judged as served.
    streamed: Vec<u64>,
    /// Those that were handed back to be samples after all.
    late_samples: FxHashSet<u64>,
}

#[derive(Default)]
struct Family {
    counts: SampleCounts,
    /// How many samples had each set of additions.
    additions: FxHashMap<u64, usize>,
    memory: FamilyMemory,
    is_remembered: bool,
    rotating: usize,
}

#[derive(Default)]
struct SampleCounts {
    pending: usize,
    /// This includes the samples with additions.
    unchanged: usize,
    changed: usize,
    failed: usize,
}

impl Family {
    /// Whether its scripts have been seen to do anything. Until then, its templates share their samples.
    fn is_active(&self) -> bool {
        self.counts.changed > 0 || !self.additions.is_empty()
    }

    fn has_room_for(&self, page: &TemplatePage) -> bool {
        self.is_active() || self.counts.taken() == 0 || !page.is_large && self.counts.taken() < MAX_UNCHANGED_SAMPLES
    }
}

impl SampleCounts {
    fn taken(&self) -> usize {
        self.pending + self.unchanged
    }
}

impl RenderSampler {
    /// Returns a sampler for a worker, which sees each page once.
    pub fn deciding_once() -> Self {
        Self { decides_once: true, ..Self::default() }
    }

    /// Returns `None` if no script would run.
    pub fn profile(&self, page: &Page, scripts: PageScripts, reach: ScriptReach) -> Option<ScriptProfile> {
        if reach != ScriptReach::Anything {
            let key = FxBuildHasher.hash_one(&scripts.files);
            locked(&self.state).stock.entry(key).or_insert_with(|| VersionedFiles::new(scripts.files));
            return Some(ScriptProfile::Stock(key));
        }
        Some(ScriptProfile::Template(TemplatePage {
            signature: TemplateSignature::of(page)?,
            page: fingerprint(&page.url),
            section: FxBuildHasher.hash_one(page.url.path()[1..].split_once('/').map_or("", |(first, _)| first)),
            is_large: page.source.len() >= LARGE_PAGE_BYTES,
        }))
    }

    /// Returns `None` if the profile is an earlier sweep's, and its stock scripts may have changed since.
    pub fn decide(&self, profile: &ScriptProfile) -> Option<RenderDecision> {
        let state = &mut *locked(&self.state);
        match profile {
            ScriptProfile::Template(page) => Some(self.decide_by_template(state, page)),
            ScriptProfile::Stock(key) => {
                state.stock.extend(state.remembered.stock.remove_entry(key));
                state.stock.contains_key(key).then_some(RenderDecision::UseServedHtml)
            }
        }
    }

    fn decide_by_template(&self, state: &mut SamplerState, page: &TemplatePage) -> RenderDecision {
        let SamplerState { templates, families, remembered, .. } = state;
        let mut signature = page.signature;
        if templates.len() >= MAX_TEMPLATES && !templates.contains_key(&signature) {
            signature = TemplateSignature { scripts: 0, slots: 0 };
        }
        let template = templates.entry(signature).or_default();
        let family = families.entry(signature.scripts).or_insert_with(|| {
            let memory = remembered.families.remove(&signature.scripts);
            Family { is_remembered: memory.is_some(), memory: memory.unwrap_or_default(), ..Family::default() }
        });
        if template.counts.changed > 0 {
            return RenderDecision::Render;
        }
        let is_wanted = match family.memory.verdicts.get(&signature.slots) {
            // Each page is a sample until one bears the verdict out, so that a verdict can lapse.
            Some(true) => true,
            _ if template.late_samples.contains(&page.page) => true,
            // The data that the scripts fetch may have changed.
            Some(false) if !family.is_active() => template.counts.taken() == 0 && template.wants_sample(family, page),
            _ => template.wants_sample(family, page),
        };
        let has_turn =
            family.is_remembered && family.rotating < ROTATING_SAMPLES && !family.memory.sampled.contains(&page.page);
        if is_wanted || has_turn {
            family.rotating += usize::from(!is_wanted);
            family.memory.sampled.insert(page.page);
            family.counts.pending += 1;
            template.counts.pending += 1;
            template.sections.insert(page.section);
            return RenderDecision::Sample(PendingSample { sampler: self.state.clone(), signature, result: None });
        }
        if !self.decides_once {
            template.streamed.push(page.page);
        } else if family.counts.pending > 0 || !family.additions.is_empty() {
            return RenderDecision::Render;
        }
        RenderDecision::UseServedHtml
    }

    /// Whether scripts add the same to each sample of some template.
    pub fn has_additions(&self) -> bool {
        locked(&self.state).families.values().any(|family| !family.additions.is_empty())
    }

    /// Returns the fingerprints of the pages that were judged as served, and must be rendered after all. A sample
    /// that is still pending counts as changed. `may_be_reported` tells whether a link could be a finding, and
    /// `faulty_pages` need only be known if there are [additions](Self::has_additions).
    pub fn pages_to_read_again(
        &self,
        may_be_reported: impl Fn(&Url) -> bool,
        faulty_pages: &FxHashSet<u64>,
    ) -> FxHashSet<u64> {
        let SamplerState { templates, families, .. } = &mut *locked(&self.state);
        for (signature, template) in templates.iter_mut() {
            let family = families.entry(signature.scripts).or_default();
            // One page does not show that the additions are the same on all.
            let matter =
                |added: &Additions| family.additions[&added.hash] < 2 || added.links.iter().any(&may_be_reported);
            if template.counts.pending > 0 || template.additions.as_ref().is_some_and(matter) {
                template.counts.changed += 1;
                family.counts.changed += 1;
            }
        }
        let mut pages = FxHashSet::default();
        for (signature, template) in templates {
            if template.counts.changed > 0 {
                pages.extend(template.streamed.drain(..));
            } else {
                pages.extend(template.take_late_samples(&families[&signature.scripts], faulty_pages));
            }
        }
        pages
    }

    /// Returns the fingerprints of the pages that may yet be read again.
    pub fn doubted_pages(&self) -> FxHashSet<u64> {
        let SamplerState { templates, families, .. } = &*locked(&self.state);
        let doubted = templates.iter().filter(|(signature, Template { counts, additions, .. })| {
            let family = &families[&signature.scripts];
            let lacks_samples = counts.unchanged == 0 && (family.is_active() || counts.failed > 0);
            family.counts.pending + counts.changed > 0 || additions.is_some() || lacks_samples
        });
        doubted.flat_map(|(_, template)| &template.streamed).copied().collect()
    }

    /// Counts the pages that were judged as served on the word of a sample.
    pub fn streamed_count(&self) -> usize {
        locked(&self.state).templates.values().map(|template| template.streamed.len()).sum()
    }

    /// Takes what an earlier sweep has learnt. It must have been [checked](SamplerMemory::checked).
    pub fn recall(&self, memory: SamplerMemory) {
        locked(&self.state).remembered = memory;
    }

    /// Returns what is known of the templates that this sweep has met.
    pub fn memory(&self) -> SamplerMemory {
        let SamplerState { templates, families, stock, .. } = &*locked(&self.state);
        let mut memory = SamplerMemory { stock: stock.clone(), ..SamplerMemory::default() };
        for (&scripts, family) in families.iter().filter(|(_, it)| it.counts.unchanged + it.counts.changed > 0) {
            let kept = memory.families.entry(scripts).or_insert(family.memory.clone());
            // Every page has had its turn.
            if family.is_remembered && family.rotating < ROTATING_SAMPLES {
                kept.sampled.clear();
            }
        }
        for (signature, Template { counts, additions, .. }) in templates {
            let Some(FamilyMemory { verdicts, .. }) = memory.families.get_mut(&signature.scripts) else { continue };
            if counts.changed > 0 {
                verdicts.insert(signature.slots, true);
            } else if additions.is_some() {
                // The links that scripts add have to be checked in every sweep.
                verdicts.remove(&signature.slots);
            } else if counts.unchanged > 0 && counts.failed == 0 {
                verdicts.insert(signature.slots, false);
            }
        }
        memory
    }
}

impl Template {
    fn wants_sample(&self, family: &Family, page: &TemplatePage) -> bool {
        let taken = self.counts.taken();
        (taken < SAMPLES || !self.sections.contains(&page.section))
            && taken + self.counts.failed < MAX_SAMPLES
            && family.has_room_for(page)
    }

    /// Takes pages back that passed while samples were pending which then failed, or while the scripts seemed idle.
    /// Scripts that write links may also mend one, so a page on which they leave a finding is a sample too.
    fn take_late_samples(&mut self, family: &Family, faulty_pages: &FxHashSet<u64>) -> Vec<u64> {
        let (taken, failed) = (self.counts.taken(), self.counts.failed);
        let mut wanted = SAMPLES.min(MAX_SAMPLES.saturating_sub(failed)).saturating_sub(taken);
        if !family.is_active() && failed == 0 {
            wanted = 0;
        }
        let is_wanted = |page: &mut u64| {
            let is_faulty = self.additions.is_some() && faulty_pages.contains(page);
            let is_taken = (wanted > 0 || is_faulty) && self.late_samples.insert(*page);
            wanted = wanted.saturating_sub(usize::from(is_taken));
            is_taken
        };
        self.streamed.extract_if(.., is_wanted).collect()
    }
}

/// A sample that is being rendered. If it is dropped unrecorded, it counts as one that could not be rendered.
pub struct PendingSample {
    sampler: Arc<Mutex<SamplerState>>,
    signature: TemplateSignature,
    /// What rendering did, and the page's script files.
    result: Option<(RenderEffect, Vec<Url>)>,
}

impl PendingSample {
    pub fn record(mut self, served: &Page, rendered: &Page, findings_differ: bool) {
        let effect = if findings_differ { RenderEffect::Changes } else { RenderEffect::of(served, rendered) };
        self.result = Some((effect, script_analysis::script_files(served)));
    }
}

impl Drop for PendingSample {
    fn drop(&mut self) {
        let SamplerState { templates, families, .. } = &mut *locked(&self.sampler);
        let (template, family) =
            (templates.entry(self.signature).or_default(), families.entry(self.signature.scripts).or_default());
        let changed = self.result.take().map(|(effect, files)| {
            family.memory.files = VersionedFiles::new(files);
            let added = match effect {
                RenderEffect::Changes => return true,
                RenderEffect::Nothing => None,
                RenderEffect::Adds(added) => Some(added),
            };
            let hash = |added: &Option<Additions>| added.as_ref().map(|added| added.hash);
            if template.counts.unchanged > 0 && hash(&added) != hash(&template.additions) {
                return true;
            }
            if let Some(hash) = hash(&added) {
                *family.additions.entry(hash).or_default() += 1;
            }
            template.additions = added;
            false
        });
        for counts in [&mut template.counts, &mut family.counts] {
            counts.pending -= 1;
            match changed {
                Some(true) => counts.changed += 1,
                Some(false) => counts.unchanged += 1,
                None => counts.failed += 1,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use sitemend_page::Syntax;

    use super::*;

    const MENU: &str = "<nav><a href=/about>About us</a></nav>";

    fn page(path: &str, extra: &str) -> Page {
        let html =
            format!("<p>A field report on lenses, tripods and the weather.</p><script src=/a.js></script>{extra}");
        Page::parse(format!("https://a.test{path}").parse().unwrap(), html, Syntax::Html).unwrap()
    }

    fn decide(sampler: &RenderSampler, page: &Page) -> RenderDecision {
        sampler.decide(&sampler.profile(page, PageScripts::of(page), ScriptReach::Anything).unwrap()).unwrap()
    }

    fn sample(sampler: &RenderSampler, page: &Page) -> Option<PendingSample> {
        if let RenderDecision::Sample(sample) = decide(sampler, page) { Some(sample) } else { None }
    }

    /// Offers the pages `/p/0` and so on, to which scripts add what `added` says. Returns those that were sampled.
    fn crawl(sampler: &RenderSampler, pages: usize, added: impl Fn(usize) -> String) -> Vec<usize> {
        let is_sampled = |number: &usize| {
            let (served, rendered) =
                (page(&format!("/p/{number}"), ""), page(&format!("/p/{number}"), &added(*number)));
            sample(sampler, &served).map(|sample| sample.record(&served, &rendered, false)).is_some()
        };
        (0..pages).filter(is_sampled).collect()
    }

    fn next_sweep(sampler: &RenderSampler) -> RenderSampler {
        let next = RenderSampler::default();
        next.recall(sampler.memory());
        next
    }

    /// How many of the pages are sampled, when rendering changes none.
    fn samples_among(sampler: &RenderSampler, pages: impl Iterator<Item = Page>) -> usize {
        pages.filter_map(|page| sample(sampler, &page).map(|sample| sample.record(&page, &page, false))).count()
    }

    #[test]
    fn a_template_that_scripts_leave_alone_is_streamed_after_its_samples() {
        let sampler = RenderSampler::default();
        assert_eq!(samples_among(&sampler, (0..50).map(|n| page(&format!("/p/{n}"), ""))), SAMPLES);
        assert_eq!(samples_among(&sampler, (0..50).map(|n| page(&format!("/s{n}/a"), ""))), MAX_SAMPLES - SAMPLES);
        let variants = ('a'..='z').map(|name| page("/p/1", &format!("<div id={name}></div>")));
        assert_eq!(samples_among(&sampler, variants), MAX_UNCHANGED_SAMPLES - MAX_SAMPLES);
        assert!(matches!(decide(&sampler, &page("/p/1", "")), RenderDecision::UseServedHtml));
        assert_eq!(sampler.pages_to_read_again(|_| true, &FxHashSet::default()).len(), 0);
    }

    #[test]
    fn pages_pass_pending_samples_and_one_change_brings_back_only_that_template() {
        let (sampler, served) = (RenderSampler::default(), page("/p/1", "<ul id=list></ul>"));
        let mut samples: Vec<PendingSample> = std::iter::from_fn(|| sample(&sampler, &served)).collect();
        assert_eq!(crawl(&sampler, 50, |_| String::new()).len(), SAMPLES);
        samples.pop().unwrap().record(&served, &served, false);
        samples.pop().unwrap().record(&served, &page("/p/1", "<a href=/new>A</a>"), false);
        assert!(matches!(decide(&sampler, &served), RenderDecision::Render));
        assert_eq!(
            Vec::from_iter(sampler.pages_to_read_again(|_| false, &FxHashSet::default())),
            [fingerprint(&served.url)]
        );
        assert_eq!(sampler.pages_to_read_again(|_| false, &FxHashSet::default()).len(), 0);
    }

    #[test]
    fn a_worker_renders_while_samples_are_pending() {
        let (sampler, served) = (RenderSampler::deciding_once(), page("/p/1", ""));
        let samples: Vec<PendingSample> = std::iter::from_fn(|| sample(&sampler, &served)).collect();
        assert!(matches!(decide(&sampler, &served), RenderDecision::Render));
        samples.into_iter().for_each(|sample| sample.record(&served, &served, false));
        assert!(matches!(decide(&sampler, &served), RenderDecision::UseServedHtml));
    }

    #[test]
    fn what_every_sample_gains_alike_matters_only_if_a_link_in_it_is_at_fault() {
        let read_again = |added: &dyn Fn(usize) -> String, faulty: &str| {
            let sampler = RenderSampler::default();
            crawl(&sampler, 20, added);
            let again = sampler.pages_to_read_again(|link| link.path() == faulty, &FxHashSet::default()).len();
            again + 20 * usize::from(matches!(decide(&sampler, &page("/p/99", "")), RenderDecision::Render))
        };
        assert_eq!(read_again(&|_| MENU.into(), "/other"), 0);
        assert_eq!(read_again(&|_| MENU.into(), "/about"), 37);
        assert_eq!(read_again(&|number| format!("<a href=/related/{number}></a>"), "/other"), 20);
    }

    #[test]
    fn variants_that_were_passed_over_are_sampled_once_their_scripts_prove_active() {
        let (sampler, variant) = (RenderSampler::default(), |name| page(&format!("/{name}"), &format!("<i-{name}>")));
        let first = sample(&sampler, &variant('a')).unwrap();
        assert_eq!(samples_among(&sampler, ('b'..='z').map(variant)), MAX_UNCHANGED_SAMPLES - 1);
        first.record(&variant('a'), &variant('a'), true);
        assert_eq!(sampler.pages_to_read_again(|_| false, &FxHashSet::default()).len(), 26 - MAX_UNCHANGED_SAMPLES);
    }

    #[test]
    fn sweeps_take_turns_until_they_meet_a_rare_change_and_keep_it_while_it_lasts() {
        let rare = |number| if number == 6 { "<a href=/new>A</a>".into() } else { String::new() };
        let mut sampler = RenderSampler::default();
        for wanted in [vec![0, 1, 2], vec![0, 3, 4], vec![0, 5, 6], (0..=6).collect()] {
            assert_eq!(crawl(&sampler, 9, rare), wanted);
            sampler.pages_to_read_again(|_| false, &FxHashSet::default());
            sampler = next_sweep(&sampler);
        }
        assert_eq!(crawl(&sampler, 9, |_| String::new()).len(), 9);
        assert_eq!(crawl(&next_sweep(&sampler), 9, |_| String::new()), [0, 1, 2]);
    }

    #[test]
    fn failed_samples_are_replaced_by_pages_that_passed_them_and_then_end() {
        let (sampler, served) = (RenderSampler::default(), |number| page(&format!("/p/{number}"), ""));
        drop(Vec::from_iter((0..9).filter_map(|number| sample(&sampler, &served(number)))));
        let again = sampler.pages_to_read_again(|_| false, &FxHashSet::default());
        assert_eq!(again, [3, 4].map(|number| fingerprint(&served(number).url)).into_iter().collect());
        assert_eq!((3..9).filter_map(|number| sample(&sampler, &served(number))).count(), MAX_SAMPLES - SAMPLES);
        assert_eq!(sampler.pages_to_read_again(|_| false, &FxHashSet::default()).len(), 0);
    }

    #[test]
    fn scripts_that_add_a_menu_get_samples_of_each_template_and_of_each_page_with_a_finding() {
        let sampler = RenderSampler::default();
        crawl(&sampler, 20, |_| MENU.into());
        let variants = ('a'..='z').map(|name| page("/p/1", &format!("<div id={name}></div>")));
        assert_eq!(samples_among(&sampler, variants), 26);
        let faulty = FxHashSet::from_iter([fingerprint(&page("/p/8", "").url)]);
        assert_eq!(sampler.pages_to_read_again(|_| false, &faulty), faulty);
        assert!(sample(&sampler, &page("/p/8", "")).is_some());
    }

    #[test]
    fn each_remembered_template_has_a_sample_in_every_sweep() {
        let (sampler, news) = (RenderSampler::default(), || [page("/news", "<div id=news></div>")].into_iter());
        crawl(&sampler, 30, |_| String::new());
        samples_among(&sampler, news());
        let sampler = next_sweep(&sampler);
        assert_eq!((crawl(&sampler, 30, |_| String::new()).len(), samples_among(&sampler, news())), (3, 1));
    }
}
