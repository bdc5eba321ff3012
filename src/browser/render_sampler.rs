//! `--render auto`: renders a few pages of each template, and the rest only if that made a difference.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use sitemend_base::locked;
use sitemend_page::Page;
use tokio::sync::Notify;

use crate::script_analysis::{self, TemplateSignature};

/// This many pages of each template are sampled.
const SAMPLES: usize = 3;
/// A template gets one more sample for each further section of the site that it turns up in, and for each that failed,
/// up to this many.
const MAX_SAMPLES: usize = 5;
/// After this many samples with the same scripts and no change, pages that differ only in their slots are not rendered.
const MAX_UNCHANGED_SAMPLES: usize = 10;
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
pub struct ScriptProfile {
    signature: TemplateSignature,
    section: String,
    is_large: bool,
    is_shell: bool,
}

impl ScriptProfile {
    /// Returns `None` if no script would run.
    pub fn of(page: &Page) -> Option<Self> {
        Some(Self {
            signature: TemplateSignature::of(page)?,
            section: page.url.path()[1..].split_once('/').map_or("", |(first, _)| first).into(),
            is_large: page.source.len() >= LARGE_PAGE_BYTES,
            is_shell: script_analysis::is_script_shell(page),
        })
    }
}

#[derive(Default)]
pub struct RenderSampler(Arc<SharedSampler>);

#[derive(Default)]
struct SharedSampler {
    state: Mutex<SamplerState>,
    recorded: Notify,
}

#[derive(Default)]
struct SamplerState {
    templates: HashMap<TemplateSignature, TemplateSamples>,
    /// The counts of all templates with the same [`TemplateSignature::scripts`].
    families: HashMap<u64, SampleCounts>,
}

#[derive(Default)]
struct TemplateSamples {
    counts: SampleCounts,
    sections: HashSet<String>,
}

#[derive(Default)]
struct SampleCounts {
    pending: usize,
    unchanged: usize,
    changed: usize,
    failed: usize,
}

impl RenderSampler {
    /// Decides whether to render a page. It waits while samples of the page's template are pending, so that no page is
    /// left unrendered on a guess.
    pub async fn decide(&self, page: Option<ScriptProfile>) -> RenderDecision {
        let Some(page) = page else { return RenderDecision::UseServedHtml };
        if page.is_shell {
            return RenderDecision::Render;
        }
        loop {
            let recorded = self.0.recorded.notified();
            if let Some(decision) = self.try_to_decide(&page) {
                return decision;
            }
            recorded.await;
        }
    }

    /// Returns `None` if the decision depends on a sample that is still pending.
    fn try_to_decide(&self, page: &ScriptProfile) -> Option<RenderDecision> {
        let (mut signature, section) = (page.signature, page.section.as_str());
        let SamplerState { templates, families } = &mut *locked(&self.0.state);
        if templates.len() >= MAX_TEMPLATES && !templates.contains_key(&signature) {
            signature = TemplateSignature { scripts: 0, slots: 0 };
        }
        let TemplateSamples { counts, sections } = templates.entry(signature).or_default();
        let family = families.entry(signature.scripts).or_default();
        if counts.changed > 0 {
            return Some(RenderDecision::Render);
        }
        let taken = counts.pending + counts.unchanged;
        let is_wanted = (taken < SAMPLES || !sections.contains(section))
            && taken + counts.failed < MAX_SAMPLES
            && (family.pending + family.unchanged == 0 || family.changed > 0 || !page.is_large);
        let may_be_in_vain = family.changed == 0 && family.pending + family.unchanged >= MAX_UNCHANGED_SAMPLES;
        if is_wanted && !may_be_in_vain {
            counts.pending += 1;
            family.pending += 1;
            sections.insert(section.into());
            return Some(RenderDecision::Sample(PendingSample { sampler: self.0.clone(), signature, changed: None }));
        }
        (counts.pending == 0 && !(is_wanted && family.pending > 0)).then_some(RenderDecision::UseServedHtml)
    }
}

/// A sample that is being rendered. If it is dropped unrecorded, it counts as one that could not be rendered.
pub struct PendingSample {
    sampler: Arc<SharedSampler>,
    signature: TemplateSignature,
    changed: Option<bool>,
}

impl PendingSample {
    pub fn record(mut self, served: &Page, rendered: &Page, findings_differ: bool) {
        self.changed = Some(findings_differ || script_analysis::differs(served, rendered));
    }
}

impl Drop for PendingSample {
    fn drop(&mut self) {
        let SamplerState { templates, families } = &mut *locked(&self.sampler.state);
        let template = templates.get_mut(&self.signature).map(|template| &mut template.counts);
        for counts in template.into_iter().chain(families.get_mut(&self.signature.scripts)) {
            counts.pending -= 1;
            match self.changed {
                Some(true) => counts.changed += 1,
                Some(false) => counts.unchanged += 1,
                None => counts.failed += 1,
            }
        }
        self.sampler.recorded.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use sitemend_page::Syntax;

    use super::*;

    fn page(path: &str, extra: &str) -> Page {
        let html =
            format!("<p>A field report on lenses, tripods and the weather.</p><script src=/a.js></script>{extra}");
        Page::parse(format!("https://a.test{path}").parse().unwrap(), html, Syntax::Html).unwrap()
    }

    fn sample(sampler: &RenderSampler, page: &Page) -> Option<PendingSample> {
        match sampler.decide(ScriptProfile::of(page)).now_or_never() {
            Some(RenderDecision::Sample(sample)) => Some(sample),
            _ => None,
        }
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
        assert!(matches!(
            sampler.decide(ScriptProfile::of(&page("/p/1", ""))).now_or_never(),
            Some(RenderDecision::UseServedHtml)
        ));
    }

    #[test]
    fn pages_wait_for_the_samples_and_one_change_keeps_only_that_template_rendered() {
        let (sampler, served) = (RenderSampler::default(), page("/p/1", "<ul id=list></ul>"));
        let mut samples: Vec<PendingSample> = std::iter::from_fn(|| sample(&sampler, &served)).collect();
        let mut waiting = Box::pin(sampler.decide(ScriptProfile::of(&served)));
        assert!((&mut waiting).now_or_never().is_none());
        samples.pop().unwrap().record(&served, &served, false);
        assert!((&mut waiting).now_or_never().is_none());
        samples.pop().unwrap().record(&served, &page("/p/1", "<a href=/new>A</a>"), false);
        assert!(matches!(waiting.now_or_never(), Some(RenderDecision::Render)));
        assert_eq!(samples_among(&sampler, (0..50).map(|_| page("/p/2", ""))), SAMPLES);
    }

    #[test]
    fn failed_samples_end_and_shells_are_always_rendered() {
        let sampler = RenderSampler::default();
        assert_eq!((0..50).filter_map(|_| sample(&sampler, &page("/a", ""))).count(), MAX_SAMPLES);
        assert!(matches!(
            sampler.decide(ScriptProfile::of(&page("/a", "<div id=app></div>"))).now_or_never(),
            Some(RenderDecision::Render)
        ));
    }
}
