//! Decides which bugs are in the pool, and which lane takes each.

use anyhow::{Result, bail};
use sitemend_audit::Site;
use sitemend_base::error::UserError;
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_base::wording::shorten;
use sitemend_config::Config;
use sitemend_config::heal::{Lane, LaneConfig};
use sitemend_ledger::{Bug, BugStatus};
use sitemend_rules::Slug;
use sitemend_rules::suggestions::CandidateKind;
use url::Url;

use crate::error::Explanation;

/// Fails if a `[[lane]]` names a rule that does not exist.
pub(crate) fn check_lanes(config: &Config) -> Result<()> {
    let known = sitemend_config::rule_files::load_all(config)?;
    for (lane, slug) in config.lanes.iter().flat_map(|lane| lane.rules.iter().map(move |slug| (lane.name, slug))) {
        if !known.iter().any(|rule| rule.slug == *slug) {
            let cause = format!("the `{lane}` lane names the rule `{slug}`, which does not exist");
            bail!(UserError::new(cause, "See `sitemend rules list`."));
        }
    }
    Ok(())
}

/// Whether a run takes the bug. A blocked bug needs a person, and a change of the settings may be that person's
/// answer.
pub(crate) fn is_in_pool(site: &Site, bug: &Bug) -> bool {
    match bug.status {
        BugStatus::Blocked => bug.blocked_under.as_ref().is_some_and(|settings| *settings != settings_for(site, bug)),
        status => status.is_open(),
    }
}

/// Returns what is stored with a bug that its lane blocks. Ledger format 1 stored another text, so such a bug gets
/// one more try.
pub(crate) fn settings_for(site: &Site, bug: &Bug) -> String {
    // A site may come to answer 410 for a page, and its links are then no longer held.
    let gone = bug.present_occurrences().filter(|tracked| tracked.http_status == Some(410));
    // The archive may come to have a copy of a page that redirects. It is asked again after ever more sweeps.
    let moved = bug.present_occurrences().filter(|tracked| tracked.moved_to.is_some() && !tracked.is_set_aside());
    let in_doubt = moved.filter(|tracked| tracked.candidates().iter().any(|one| one.kind == CandidateKind::Likely));
    let rounds: u32 = in_doubt.filter_map(|tracked| tracked.strikes?.count.checked_ilog2()).sum();
    let settings =
        format!("{} {} {}", lane_for(site, bug), site.config.digests.healing, gone.count() + rounds as usize);
    // A sweep may come to prove where a page went.
    let proven = bug.present_occurrences().filter_map(|tracked| tracked.suggestions.as_ref()?.proven());
    proven.fold(settings, |settings, proven| format!("{settings} {:x}", fingerprint_of(proven.url.as_str())))
}

pub(crate) fn lane_for(site: &Site, bug: &Bug) -> Lane {
    if bug.rule.holds_link_tasks() {
        return Lane::Post;
    }
    lane_at(site, &bug.rule, &bug.url(site.config.url()))
}

/// Whether the `[[lane]]` entries let the post lane change a page for this rule.
pub(crate) fn allows_post_lane(site: &Site, rule: &Slug, page: &Url) -> bool {
    if !rule.holds_link_tasks() {
        return lane_at(site, rule, page) == Lane::Post;
    }
    // A link task is of no rule, so only an entry that holds some pages for every rule stops it.
    let names_page = |lane: &&LaneConfig| lane.rules.is_empty() && lane.pages.is_empty_or_matches(page);
    !site.config.lanes.iter().find(names_page).is_some_and(|lane| lane.name == Lane::Hold && !lane.pages.is_empty())
}

/// Whether a `[[lane]]` names the bug's page or rule in order to hold it. A last entry that holds all the rest does not.
pub(crate) fn is_reserved_for_people(site: &Site, bug: &Bug) -> bool {
    let first = first_entry(site, &bug.rule, &bug.url(site.config.url()));
    first.is_some_and(|lane| lane.name == Lane::Hold && !(lane.rules.is_empty() && lane.pages.is_empty()))
}

fn lane_at(site: &Site, rule: &Slug, page: &Url) -> Lane {
    if site.config.lanes.is_empty() {
        return default_lane(site, rule);
    }
    first_entry(site, rule, page).map_or(Lane::Hold, |lane| lane.name)
}

fn first_entry<'s>(site: &'s Site, rule: &Slug, page: &Url) -> Option<&'s LaneConfig> {
    site.config.lanes.iter().find(|lane| {
        (lane.rules.is_empty() || lane.rules.contains(rule))
            && lane.pages.is_empty_or_matches(page)
            && can_heal(site, lane.name, rule)
    })
}

fn default_lane(site: &Site, rule: &Slug) -> Lane {
    let lanes = [Lane::Post, Lane::Freshness, Lane::Reader];
    lanes.into_iter().find(|lane| can_heal(site, *lane, rule)).unwrap_or(Lane::Hold)
}

fn can_heal(site: &Site, lane: Lane, slug: &Slug) -> bool {
    let Some(rule) = site.rules.get(slug) else { return lane == Lane::Hold };
    match lane {
        Lane::Post => rule.can_repair(),
        Lane::Freshness => slug.can_be_reverified(),
        Lane::Reader => slug.reports_page_failures(),
        Lane::Command | Lane::Hold => true,
    }
}

/// Explains why the bug is in the `hold` lane.
pub(crate) fn hold_reason(site: &Site, bug: &Bug) -> Explanation {
    if site.rules.get(&bug.rule).is_none() {
        let help = format!("`sitemend bugs ignore {}` closes the bug", bug.id);
        return Explanation::new(format!("the rule `{}` is off", bug.rule), help);
    }
    let first = bug.present_occurrences().find(|tracked| !tracked.is_ignored());
    let help = match default_lane(site, &bug.rule) {
        Lane::Hold => "This rule has no safe repair: correct the page by hand".into(),
        lane => format!("No [[lane]] sends this bug to the `{lane}` lane: add one, or correct the page by hand"),
    };
    Explanation::new(shorten(first.map_or("", |tracked| &tracked.message), 200), help)
}
