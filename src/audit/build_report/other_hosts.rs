//! Lists the targets on other hosts that gave no good answer, and words those that a sweep files as probably gone.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_base::address::{host_and_port, is_loopback, is_web};
use sitemend_base::fingerprint::fingerprint;
use sitemend_crawl::link_graph::{UrlId, UrlNode, UrlState};
use sitemend_crawl::{FetchError, UnverifiedReason};
use sitemend_rules::dead_link::{DeadTarget, LinkRemedy};
use sitemend_rules::suggestions::Suggestions;

use crate::crawl_state::CrawlState;
use crate::plan::UNVERIFIED_DAYS;
use crate::requests::explain_fetch_error;
use crate::result::{FailingTarget, TargetFailure};

/// If so many hosts were asked and none could be reached, it is this machine that is offline.
const HOSTS_OF_AN_OFFLINE_MACHINE: usize = 10;

#[derive(Default)]
pub(super) struct OtherHostFailures {
    pub targets: Vec<FailingTarget>,
    pub probably_gone: FxHashMap<UrlId, DeadTarget>,
}

impl OtherHostFailures {
    /// Finds nothing unless the plan is a sweep's.
    pub(super) fn of(state: &CrawlState) -> Self {
        let (mut failures, context) = (Self::default(), &state.context);
        let Some(overdue) = &context.plan.long_unverified else { return failures };
        let (scope, is_offline) = (&context.crawler.scope, is_offline(state));
        for (id, node) in state.graph.iter().filter(|(_, node)| node.roles.linked.is_some()) {
            let UrlState::NotFetched { error, landing } = &node.state else { continue };
            let url = node.url();
            // An address of the site may redirect to another host's page that is gone.
            let is_own =
                scope.is_own_host(&url) && !matches!(error, FetchError::Unverified(UnverifiedReason::ProbablyGone(_)));
            if !is_web(&url) || is_own || landing.as_ref().is_some_and(|end| scope.is_own_host(end)) {
                continue;
            }
            let failure = match error {
                FetchError::Dead(_) => TargetFailure::Dead,
                // An address that was not asked has shown nothing.
                FetchError::Skipped(_) | FetchError::Unverified(UnverifiedReason::PrivateAddress) => continue,
                FetchError::Unverified(_) if is_offline => continue,
                FetchError::Unverified(reason) => {
                    if matches!(reason, UnverifiedReason::ProbablyGone(_)) || overdue.contains(&fingerprint(&url)) {
                        let cause = explain_fetch_error(error, landing.as_deref());
                        failures.probably_gone.insert(id, probably_gone(node, reason, &cause));
                        TargetFailure::ProbablyGone
                    } else {
                        TargetFailure::Unverified
                    }
                }
            };
            let needs_login = matches!(error, FetchError::Unverified(UnverifiedReason::Status(401 | 407)));
            failures.targets.push(FailingTarget { url, failure, is_page: node.roles.navigable, needs_login });
        }
        failures
    }
}

fn probably_gone(node: &UrlNode, reason: &UnverifiedReason, cause: &str) -> DeadTarget {
    // LinkedIn answers robots with 999.
    let may_only_refuse_robots = reason.is_refusal() || *reason == UnverifiedReason::Status(999);
    let lasting = format!("unverified for {UNVERIFIED_DAYS} days ({cause})");
    let message = match reason {
        UnverifiedReason::ProbablyGone(_) => format!("probably gone: {cause}"),
        _ if may_only_refuse_robots => format!("probably gone, or only closed to robots: {lasting}"),
        _ => format!("probably gone: {lasting}"),
    };
    let removal = (node.roles.navigable && !may_only_refuse_robots).then(|| "the page is probably gone".into());
    let suggestions = Some(Arc::new(Suggestions { candidates: Vec::new(), removal }));
    DeadTarget { suggestions, ..DeadTarget::new(message, LinkRemedy::None) }
}

fn is_offline(state: &CrawlState) -> bool {
    use UnverifiedReason::{Connection, KeepsTimingOut, PrivateAddress, Timeout, Unresolved};
    let mut unreachable = FxHashSet::default();
    for (_, node) in state.graph.iter().filter(|(_, node)| !state.context.is_own(node)) {
        let url = node.url();
        match node.state.error() {
            _ if is_loopback(&url) || !is_web(&url) => {}
            Some(FetchError::Skipped(_) | FetchError::Unverified(PrivateAddress)) => {}
            Some(FetchError::Unverified(Connection(_) | Timeout(_) | KeepsTimingOut | Unresolved)) => {
                unreachable.insert(host_and_port(&url).to_owned());
            }
            None if !node.state.is_alive() => {}
            _ => return false,
        }
    }
    unreachable.len() >= HOSTS_OF_AN_OFFLINE_MACHINE && state.counts.cached_external == 0
}
