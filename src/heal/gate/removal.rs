//! Whether a dead link may be removed. A removed link can never be found again, so every doubt keeps it. No I/O.

use jiff::Timestamp;
use sitemend_base::wording::{count, short_address};
use sitemend_config::Config;
use sitemend_config::heal::{DeadExternal, DeadInternal};
use sitemend_ledger::{Survey, Tracked};
use sitemend_page::name_of;
use sitemend_stores::Claim;
use url::Url;

use super::near::near_match;
use crate::Obstacle;
use crate::addresses::{lacks_scheme, may_unlink, same_page};

/// A link that has just been found dead, to a whole page, and for which no address is known.
pub struct DeadLink<'a> {
    pub tracked: &'a Tracked,
    /// Whether it answers 410, by which a site says that the page is gone for good.
    pub is_gone: bool,
    /// The linked address and, after a redirect, the one where it ends. The guards of both apply.
    pub ends: Vec<(Url, Owner)>,
    /// Until when the page's author may still correct it.
    pub left_to_author: Option<Timestamp>,
}

/// Whose an address is.
pub enum Owner {
    /// It is under the site's `url`. The store has said this of it, or why it cannot say.
    Site(Result<Claim, String>),
    /// It is the same people's, but the store knows nothing of it: the rest of the host, or a sister site.
    Sister,
    Stranger,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ruling {
    Remove,
    /// The link may go to the archive's copy.
    Archive,
    Keep(Obstacle),
}

pub fn decide(link: &DeadLink, config: &Config, survey: &Survey, now: Timestamp) -> Ruling {
    let (mut needs_strikes, mut needs_survey) = (false, false);
    for (address, owner) in &link.ends {
        let reason_to_keep = match owner {
            Owner::Stranger => keeps_stranger(config, address),
            _ => keeps_own(link, address, owner, config, survey),
        };
        if let Some(why) = reason_to_keep {
            let fix = fix_command(link.tracked, config);
            let advice = format!("If you know its address: {fix} --to URL\nIf it is gone for good: {fix} --unlink");
            return Ruling::Keep(Obstacle::Hold(format!("{why}.\n{advice}")));
        }
        needs_survey |= matches!(owner, Owner::Site(_));
        needs_strikes |= !matches!(owner, Owner::Site(Ok(_)))
            || config.heal.dead_internal == DeadInternal::Hold
            || survey.was_ever_alive(address);
    }
    if needs_survey && !survey.complete {
        let why = "no sweep has reached the whole site yet, so a slip for a living page cannot be ruled out";
        return Ruling::Keep(Obstacle::Wait(why.into(), None));
    }
    if needs_strikes && let Some(wait) = lacks_strikes(link.tracked, config, now) {
        return Ruling::Keep(wait);
    }
    let has_stranger = link.ends.iter().any(|(_, owner)| matches!(owner, Owner::Stranger));
    if has_stranger && config.heal.dead_external == DeadExternal::Archive {
        return Ruling::Archive;
    }
    if let Some(until) = link.left_to_author {
        let why =
            "the page was published or edited just now, so its author has until a later sweep to correct the link";
        return Ruling::Keep(Obstacle::Wait(why.into(), Some(until)));
    }
    Ruling::Remove
}

/// Holds the link for a person, with the command that settles it.
pub fn hold(tracked: &Tracked, config: &Config, why: &str) -> Obstacle {
    Obstacle::Hold(format!("{why}.\nIf you know its address: {} --to URL", fix_command(tracked, config)))
}

fn fix_command(tracked: &Tracked, config: &Config) -> String {
    // It is quoted for a shell, to which a person will copy it.
    let target = short_address(&tracked.key, config.url().as_str()).replace('\'', "'\\''");
    format!("sitemend bugs fix --target '{target}'")
}

fn keeps_stranger(config: &Config, address: &Url) -> Option<String> {
    if !may_unlink(config, address) {
        let host = address.host_str().unwrap_or_default();
        return Some(format!(
            "links to {host} are left alone, as a private page there answers 404 too ([[host]] unlink)"
        ));
    }
    (config.heal.dead_external == DeadExternal::Hold)
        .then(|| "dead links to other hosts are left to a person ([heal] dead-external)".into())
}

/// The most helpful reason comes first.
fn keeps_own(link: &DeadLink, address: &Url, owner: &Owner, config: &Config, survey: &Survey) -> Option<String> {
    match owner {
        Owner::Site(Ok(Claim::Owned(owner))) => {
            return Some(format!("the link is kept, as its address belongs to {owner}"));
        }
        Owner::Site(Ok(Claim::Moved(new))) => return Some(format!("this page has moved to {new}")),
        _ => {}
    }
    let name = name_of(address);
    let is_listed =
        |listed: &String| same_page(listed, name) || same_page(listed, address.path()) && address.path() != "/";
    if matches!(owner, Owner::Site(_)) && survey.sitemap.iter().any(is_listed) {
        return Some("the sitemap lists it, so it should exist".into());
    }
    if let Some(meant) = lacks_scheme(address) {
        return Some(format!("it may be meant for {meant}"));
    }
    if let Some(near) = near_match(name, survey.routes.iter().map(String::as_str).filter(|route| *route != name)) {
        return Some(format!("it may be a slip for {near}"));
    }
    match owner {
        _ if link.is_gone => None,
        _ if config.heal.dead_internal == DeadInternal::Hold => {
            Some("the link is kept, as the page may have moved".into())
        }
        Owner::Site(Err(why)) => Some(format!("the CMS cannot say whether a document has this address: {why}")),
        Owner::Sister => Some("the link is kept, as the CMS knows nothing of that part of your sites".into()),
        _ => None,
    }
}

fn lacks_strikes(tracked: &Tracked, config: &Config, now: Timestamp) -> Option<Obstacle> {
    let (needed, span) = (config.heal.strikes.get(), config.heal.strike_span.0);
    if tracked.strikes.is_some_and(|strikes| strikes.are_enough(&config.heal, now)) {
        return None;
    }
    let had = tracked.strikes.map_or(0, |strikes| strikes.count).min(needed);
    let why = format!(
        "strike {had} of {needed}: the page must be dead in {} over {}",
        count(needed as usize, "sweep"),
        humantime::format_duration(span).to_string().replace("day", " day")
    );
    Some(Obstacle::Wait(why, Some(tracked.strikes.map_or(now + span, |strikes| strikes.due(&config.heal, now)))))
}

#[cfg(test)]
mod tests {
    use sitemend_base::fingerprint::fingerprint;
    use sitemend_ledger::Strikes;
    use sitemend_rules::findings::Occurrence;

    use super::*;

    const UNLINK: &str = "dead-internal = 'unlink'";
    const NOBODY: Owner = Owner::Site(Ok(Claim::Nobody));

    struct Case {
        settings: &'static str,
        path: &'static str,
        owner: Owner,
        is_gone: bool,
        has_strikes: bool,
        was_alive: bool,
    }

    const DEAD: Case =
        Case { settings: "", path: "/vanished/", owner: NOBODY, is_gone: false, has_strikes: true, was_alive: false };

    fn ruling(case: Case) -> String {
        let mut config: Config = toml::from_str(&format!("[heal]\nstrike-span = '0s'\n{}", case.settings)).unwrap();
        config.set_url("https://example.com/".parse().unwrap());
        let (address, now) = (config.url().join(case.path).unwrap(), Timestamp::UNIX_EPOCH);
        let mut survey = Survey { complete: true, ..Survey::default() };
        survey.routes.insert("/docs/tripods/".into());
        survey.sitemap.insert("/listed/".into());
        survey.alive.extend(case.was_alive.then(|| fingerprint(&address)));
        let mut tracked = Tracked::new(&Occurrence { key: address.to_string(), ..Occurrence::default() });
        for _ in 0..if case.has_strikes { 3 } else { 1 } {
            tracked.strikes = Some(Strikes::add(tracked.strikes, &config.heal, now));
        }
        let ends = vec![(address, case.owner)];
        match decide(
            &DeadLink { tracked: &tracked, is_gone: case.is_gone, ends, left_to_author: None },
            &config,
            &survey,
            now,
        ) {
            Ruling::Keep(Obstacle::Hold(why)) => format!("hold: {why}"),
            Ruling::Keep(Obstacle::Wait(why, _)) => format!("wait: {why}"),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn by_default_an_own_link_goes_only_for_a_410_that_has_had_its_strikes() {
        assert!(ruling(DEAD).starts_with("hold: the link is kept, as the page may have moved"));
        assert!(ruling(Case { owner: Owner::Sister, ..DEAD }).starts_with("hold"));
        assert!(ruling(Case { is_gone: true, has_strikes: false, ..DEAD }).starts_with("wait: strike 1 of 3"));
        assert_eq!(ruling(Case { is_gone: true, ..DEAD }), "Remove");
    }

    #[test]
    fn under_unlink_only_a_target_that_was_alive_needs_strikes() {
        assert_eq!(ruling(Case { settings: UNLINK, has_strikes: false, ..DEAD }), "Remove");
        assert!(ruling(Case { settings: UNLINK, has_strikes: false, was_alive: true, ..DEAD }).starts_with("wait"));
        assert_eq!(ruling(Case { settings: UNLINK, was_alive: true, ..DEAD }), "Remove");
    }

    #[test]
    fn any_sign_of_the_page_keeps_the_link_even_for_a_410() {
        for (path, owner, reason) in [
            ("/vanished/", Owner::Site(Ok(Claim::Owned("a draft".into()))), "belongs to a draft"),
            ("/listed/", NOBODY, "the sitemap lists it"),
            ("/tripods/", Owner::Sister, "a slip for /docs/tripods/"),
            ("/blog/www.example.org/maps", NOBODY, "meant for https://www.example.org/maps"),
            ("/blog/office@example.org", NOBODY, "meant for mailto:office@example.org"),
        ] {
            let ruling = ruling(Case { settings: UNLINK, path, owner, is_gone: true, ..DEAD });
            assert!(ruling.starts_with("hold") && ruling.contains(reason), "{ruling}");
        }
    }

    #[test]
    fn under_unlink_a_link_is_kept_where_the_store_cannot_tell() {
        for owner in [Owner::Sister, Owner::Site(Err("it has no search".into()))] {
            assert!(ruling(Case { settings: UNLINK, owner, ..DEAD }).starts_with("hold"));
        }
    }

    #[test]
    fn a_strangers_link_follows_dead_external_after_its_strikes() {
        let stranger = |settings, has_strikes| ruling(Case { settings, has_strikes, owner: Owner::Stranger, ..DEAD });
        assert_eq!([stranger("", true), stranger("dead-external = 'archive'", true)], ["Remove", "Archive"]);
        assert!(
            stranger("", false).starts_with("wait") && stranger("dead-external = 'hold'", true).starts_with("hold")
        );
    }
}
