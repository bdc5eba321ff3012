//! Runs the rules on a page, and reconciles what they find in its served and its rendered view.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use reqwest::header::SET_COOKIE;
use sitemend_browser::RenderDecision;
use sitemend_crawl::link_graph::PageAnchors;
use sitemend_crawl::link_graph::anchors::Anchors;
use sitemend_evidence::identity::Identity;
use sitemend_page::{Page, Syntax, name_of};
use sitemend_rules::findings::Unverified;
use sitemend_rules::reader_error::PageProblem;
use sitemend_rules::{RuleFacts, RuleOutcome, Slug};
use url::Url;

use super::page_views::PageViews;
use super::{AnalysisError, Analyzer};
use crate::context::AuditContext;
use crate::gone_pages::may_be_own_soft_404;
use crate::page_result::appearance::PageAppearance;
use crate::page_result::indexing::PageIndexing;
use crate::page_result::links::PageLinks;
use crate::page_result::{PageCondition, PageResult, doubts_live_value};

impl Analyzer {
    /// Runs the rules, and gives `finish` the result with the view that its links are from.
    ///
    /// Scripts fill in numbers and dates, so a page with a wrong one is handed back if it can still be rendered.
    pub(super) fn check_or_hand_back<T, F: FnOnce(PageResult, Page) -> T>(
        &self,
        mut views: PageViews,
        finish: F,
    ) -> ControlFlow<T, (PageViews, F)> {
        let AuditContext { config, crawler, plan, rules, facts, .. } = &*self.context;
        let catch_all = self.catch_all_like(&views.served).map(|catch_all| catch_all.is_conclusive(&views.served));
        views.discard_unreliable_render(catch_all == Some(false));
        let is_soft_404 = views.is_catch_all
            || catch_all == Some(true)
            // A script may replace the notice with the page's content.
            || views.is_soft_404 && views.rendered.as_ref().is_none_or(|view| may_be_own_soft_404(&view.page));
        let fetch_problem = views.nothing_shown().or(is_soft_404.then_some(PageProblem::NotFoundPage));
        let facts = RuleFacts { fetch_problem, source_answers: views.source_values.clone(), ..facts.clone() };
        let mut outcomes = rules.check_all(&views.served, &facts);
        if views.may_render_later && outcomes.iter().any(doubts_live_value) {
            return ControlFlow::Continue((views, finish));
        }

        let (sets_cookie, says_not_found) = (views.response.headers.contains_key(SET_COOKIE), views.says_not_found);
        // Which pages are rendered varies from sweep to sweep, so only the served page can be compared.
        let indexing = (plan.identifies_pages && views.served.syntax == Syntax::Html)
            .then(|| PageIndexing::of(&views.served, &views.response.headers, &crawler.scope));
        let PageViews { served, rendered, decision, script_profile, unverified_reason, .. } = views;
        let (mut script_made_rules, mut scripts_matter) = (Vec::new(), false);
        if let Some(rendered) = &rendered {
            script_made_rules = replace_differing(&mut outcomes, rules.check_all(&rendered.page, &facts));
            let findings_differ = !script_made_rules.is_empty();
            scripts_matter = findings_differ || addresses(&rendered.page) != addresses(&served);
            if let RenderDecision::Sample(sample) = decision {
                sample.record(&served, &rendered.page, findings_differ);
            }
            if let Some(withheld) = rendered.withheld.first() {
                for outcome in outcomes.iter_mut().filter(|outcome| doubts_live_value(outcome)) {
                    outcome.occurrences.clear();
                    let reason = format!("{} cannot be judged without {withheld}", outcome.rule);
                    outcome.unverified = vec![Unverified { target: served.url.to_string(), reason }];
                }
            }
        }
        if unverified_reason.is_some() {
            // A script may put right what seems to be missing or wrong.
            outcomes.retain(|outcome| outcome.rule.holds_without_scripts());
        }

        let is_html = served.syntax == Syntax::Html;
        let failure =
            outcomes.iter_mut().find(|outcome| outcome.rule.reports_page_failures() && !outcome.occurrences.is_empty());
        let mut condition = match (failure, &rendered) {
            (Some(failure), _) => {
                let faults = std::mem::take(&mut failure.occurrences);
                PageCondition::Failing { faults, is_certain: is_soft_404, rendered: scripts_matter }
            }
            (None, Some(rendered)) => PageCondition::Read(rendered.anchors(&served)),
            (None, None) if !is_html => PageCondition::Stylesheet,
            (None, None) if unverified_reason.is_some() => PageCondition::Read(untrusted_anchors(&served)),
            (None, None) => PageCondition::Read(self.renderer.anchors_before_render(&served)),
        };
        if let PageCondition::Read(PageAnchors { forward: Some(forward), .. }) = &mut condition {
            // With its cookie, the reader may get another answer.
            forward.is_certain &= !sets_cookie;
        }
        let was_rendered = rendered.is_some();
        let shown = rendered.as_ref().map_or(&served, |rendered| &rendered.page);
        let is_identified = plan.identifies_pages && is_html && unverified_reason.is_none();
        let identity = is_identified.then(|| Identity::of_page(shown, config.rules.content.as_ref()));
        let changed_page = rendered.filter(|_| scripts_matter).map(|rendered| rendered.page);
        let mut result = PageResult {
            appearance: is_html.then(|| PageAppearance::of(&served)),
            identity,
            indexing,
            script_made_rules,
            was_rendered,
            unverified_reason,
            script_profile,
            was_soft_404_suspect: catch_all.is_some() || says_not_found,
            ..self.page_result(changed_page.as_ref().unwrap_or(&served), condition, outcomes)
        };
        if let Some(page) = &changed_page {
            result.links.locate_rendered(page, Some(&served));
        }
        ControlFlow::Break(finish(result, changed_page.unwrap_or(served)))
    }

    /// Runs the rules on the page that a journey ended on. `is_whole` says that it got all its scripts and data.
    pub(crate) async fn analyze_journey_ending(
        self: &Arc<Self>,
        page: Page,
        is_whole: bool,
    ) -> Result<PageResult, AnalysisError> {
        let facts = RuleFacts { source_answers: self.sources.read_for(&page.url).await, ..self.context.facts.clone() };
        let analysis = self.compute(move |analyzer| {
            let mut outcomes = analyzer.context.rules.check_all(&page, &facts);
            outcomes.retain(|outcome| is_whole || !outcome.rule.checks_live_values());
            outcomes.iter_mut().for_each(|outcome| outcome.claims.clear());
            let script_made_rules = outcomes.iter().map(|outcome| outcome.rule.clone()).collect();
            let mut result = analyzer.page_result(&page, PageCondition::Read(untrusted_anchors(&page)), outcomes);
            result.links.locate_rendered(&page, None);
            PageResult { was_rendered: true, script_made_rules, ..result }
        });
        analysis.await
    }

    /// Returns the result of a page of which no render has told anything.
    fn page_result(&self, page: &Page, condition: PageCondition, outcomes: Vec<RuleOutcome>) -> PageResult {
        let AuditContext { crawler, config, .. } = &*self.context;
        crawler.learn_passwords(&page.targets_with_passwords);
        let canonical =
            page.canonical.as_ref().filter(|url| page.url.query().is_some() && crawler.scope.is_own_host(url));
        PageResult {
            variant_of: canonical.map(name_of).filter(|name| *name != page.name()).map(String::from),
            published: if config.prevention.covered.is_empty() { None } else { page.published() },
            links: PageLinks::of(page, crawler.is_logged_in()),
            condition,
            outcomes,
            ..PageResult::default()
        }
    }
}

fn untrusted_anchors(page: &Page) -> PageAnchors {
    PageAnchors::new(Anchors::of(page), false)
}

/// Takes the rendered view's outcome for each rule on which the views differ, and returns those rules. Where both say
/// the same, the served page's lines are kept, since a person can look them up.
fn replace_differing(served: &mut [RuleOutcome], rendered: Vec<RuleOutcome>) -> Vec<Slug> {
    let mut rules = Vec::new();
    for (outcome, rendered) in served.iter_mut().zip(rendered) {
        if outcome.applied != rendered.applied || keys(outcome) != keys(&rendered) {
            rules.push(rendered.rule.clone());
            *outcome = rendered;
        }
    }
    rules
}

/// Returns what an outcome says, without the positions.
fn keys(outcome: &RuleOutcome) -> BTreeSet<&str> {
    let found = outcome.occurrences.iter().chain(&outcome.claims).map(|found| &*found.key);
    let unverified = outcome.unverified.iter().map(|unverified| &*unverified.reason);
    let healed = outcome.sightings.iter().filter_map(|sighting| sighting.known.healed.as_deref());
    found.chain(unverified).chain(healed).filter(|key| !key.is_empty()).collect()
}

fn addresses(page: &Page) -> BTreeSet<(&Url, Option<&str>)> {
    page.links.iter().map(|link| (&page.targets[link.target as usize], link.fragment.as_deref())).collect()
}
