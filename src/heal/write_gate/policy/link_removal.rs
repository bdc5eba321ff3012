//! Decides whether a dead link may be removed. A removed link can never be found again, so every doubt keeps it. No
//! I/O.

use jiff::Timestamp;
use sitemend_base::address::is_within_domain;
use sitemend_base::wording::{count, short_address};
use sitemend_config::Config;
use sitemend_config::heal::{DeadExternalPolicy, DeadInternalPolicy};
use sitemend_evidence::slips::address_with_missing_scheme;
use sitemend_evidence::typos::too_near_to_remove;
use sitemend_ledger::{SiteInventory, TrackedOccurrence};
use sitemend_stores::AddressClaim;
use url::Url;

use crate::addresses::same_page;
use crate::error::{Explanation, RepairObstacle};
use sitemend_page::name_of;

/// Links to these hosts are kept by default, as a private page there answers 404 to a stranger.
const CODE_HOSTS: [&str; 8] = [
    "github.com",
    "gitlab.com",
    "bitbucket.org",
    "codeberg.org",
    "sr.ht",
    "gitea.com",
    "dev.azure.com",
    "huggingface.co",
];

const KEPT_FOR: &str = "the link is kept, as its address belongs to";

/// Takes the title and the id of a draft out of a reason, for a reader who has no login.
pub fn without_unpublished(text: &str) -> String {
    let masked = |line: &str| match line.split_once(KEPT_FOR) {
        Some((start, _)) => format!("{start}{KEPT_FOR} something that is not published."),
        None => line.to_owned(),
    };
    Vec::from_iter(text.split('\n').map(masked)).join("\n")
}

/// A link that has just been found dead, to a whole page, and for which no address is known.
pub(super) struct RemovalCandidate<'a> {
    pub tracked: &'a TrackedOccurrence,
    /// Whether the target answers 410, by which a site says that the page is gone for good.
    pub is_gone: bool,
    /// The linked address and, after a redirect, the one where it ends. The guards of both apply.
    pub addresses: Vec<(Url, AddressOwner)>,
    /// The best candidate for its new address.
    pub likely: Option<&'a Url>,
    /// The time until which the page's author may still correct the link.
    pub left_to_author: Option<Timestamp>,
}

/// Whose an address is.
pub(super) enum AddressOwner {
    /// The address is under the site's `url`. This holds what the store says of it, or why the store cannot say.
    Site(Result<AddressClaim, String>),
    /// The address belongs to the same people, but the store knows nothing of it: the rest of the host, or a sister
    /// site.
    SisterSite,
    ThirdParty,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum RemovalDecision {
    Remove,
    /// The link may go to the archive's copy.
    Archive,
    Keep(RepairObstacle),
}

pub(super) fn decide(
    link: &RemovalCandidate,
    config: &Config,
    inventory: &SiteInventory,
    now: Timestamp,
) -> RemovalDecision {
    let (mut needs_strikes, mut needs_full_sweep) = (false, false);
    for (address, owner) in &link.addresses {
        let reason_to_keep = match owner {
            AddressOwner::ThirdParty => reason_to_keep_external(config, address),
            _ => reason_to_keep_internal(link, address, owner, config, inventory),
        };
        if let Some(why) = reason_to_keep {
            let fix = fix_command(link.tracked, config);
            let help = format!("If you know its address: {fix} --to URL\nIf it is gone for good: {fix} --unlink");
            return RemovalDecision::Keep(RepairObstacle::Hold(Explanation::on_two_lines(why, help)));
        }
        needs_full_sweep |= matches!(owner, AddressOwner::Site(_));
        needs_strikes |= !matches!(owner, AddressOwner::Site(Ok(_)))
            || config.heal.dead_internal == DeadInternalPolicy::Hold
            || inventory.was_ever_alive(address);
    }
    if needs_full_sweep && !inventory.complete {
        let why = "no sweep has reached the whole site yet, so a slip for a living page cannot be ruled out";
        return RemovalDecision::Keep(RepairObstacle::wait(why));
    }
    if needs_strikes && let Some(wait) = wait_for_strikes(link.tracked, config, now, "the page must be dead") {
        return RemovalDecision::Keep(wait);
    }
    let is_external = link.addresses.iter().any(|(_, owner)| matches!(owner, AddressOwner::ThirdParty));
    if is_external && config.heal.dead_external == DeadExternalPolicy::Archive {
        return RemovalDecision::Archive;
    }
    if let Some(until) = link.left_to_author {
        let why =
            "the page was published or edited just now, so its author has until a later sweep to correct the link";
        return RemovalDecision::Keep(RepairObstacle::Wait(why.into(), Some(until)));
    }
    RemovalDecision::Remove
}

/// Holds the link for a person, with the command that settles it.
pub(super) fn hold(tracked: &TrackedOccurrence, config: &Config, why: &str) -> RepairObstacle {
    let help = format!("If you know its address: {} --to URL", fix_command(tracked, config));
    RepairObstacle::Hold(Explanation::on_two_lines(why, help))
}

/// Holds a menu item or a button whose address is gone, with the orders that settle it.
pub(crate) fn await_order(tracked: &TrackedOccurrence, config: &Config, why: &str) -> RepairObstacle {
    let fix = fix_command(tracked, config);
    let help = format!("If you know its address: {fix} --to URL\nTo remove its link: {fix} --unlink");
    RepairObstacle::Hold(Explanation::on_two_lines(why, help))
}

pub(super) fn fix_command(tracked: &TrackedOccurrence, config: &Config) -> String {
    // The target is quoted for a shell, to which a person will copy it.
    let target = short_address(&tracked.key, config.url().as_str()).replace('\'', "'\\''");
    format!("sitemend bugs fix --target '{target}'")
}

fn reason_to_keep_external(config: &Config, address: &Url) -> Option<String> {
    if !host_allows_unlinking(config, address) {
        let host = address.host_str().unwrap_or_default();
        return Some(format!(
            "links to {host} are left alone, as a private page there answers 404 too ([[host]] unlink)"
        ));
    }
    (config.heal.dead_external == DeadExternalPolicy::Hold)
        .then(|| "dead links to other hosts are left to a person ([heal] dead-external)".into())
}

/// Returns the most helpful reason to keep a link to the site or a sister site, if there is any.
fn reason_to_keep_internal(
    link: &RemovalCandidate,
    address: &Url,
    owner: &AddressOwner,
    config: &Config,
    inventory: &SiteInventory,
) -> Option<String> {
    match owner {
        AddressOwner::Site(Ok(AddressClaim::Owned(owner))) => {
            return Some(format!("{KEPT_FOR} {owner}"));
        }
        AddressOwner::Site(Ok(AddressClaim::Moved(new))) => return Some(format!("this page has moved to {new}")),
        _ => {}
    }
    let name = name_of(address);
    let is_listed =
        |listed: &String| same_page(listed, name) || same_page(listed, address.path()) && address.path() != "/";
    if matches!(owner, AddressOwner::Site(_)) && inventory.sitemap.iter().any(is_listed) {
        return Some("the sitemap lists it, so it should exist".into());
    }
    if let Some(meant) = address_with_missing_scheme(address) {
        return Some(format!("it may be meant for {meant}"));
    }
    let living = inventory.routes.iter().map(String::as_str).filter(|route| *route != name);
    if let Some(near) = too_near_to_remove(name, living) {
        return Some(format!("it may be a slip for {near}"));
    }
    if let Some(likely) = link.likely {
        return Some(format!("it may have moved to {}", short_address(likely.as_str(), config.url().as_str())));
    }
    match owner {
        _ if link.is_gone => None,
        _ if config.heal.dead_internal == DeadInternalPolicy::Hold => {
            Some("the link is kept, as the page may have moved".into())
        }
        AddressOwner::Site(Err(why)) => Some(format!("the CMS cannot say whether a document has this address: {why}")),
        AddressOwner::SisterSite => {
            Some("the link is kept, as the CMS knows nothing of that part of your sites".into())
        }
        _ => None,
    }
}

/// Makes the link wait until it has had its strikes. `demand` says what each sweep must find.
pub(super) fn wait_for_strikes(
    tracked: &TrackedOccurrence,
    config: &Config,
    now: Timestamp,
    demand: &str,
) -> Option<RepairObstacle> {
    let (needed, span) = (config.heal.strikes.get(), config.heal.strike_span.0);
    if tracked.strikes.is_some_and(|strikes| strikes.are_enough(&config.heal, now)) {
        return None;
    }
    let had = tracked.strikes.map_or(0, |strikes| strikes.count).min(needed);
    let why = format!(
        "sitemend waits, as {demand} in {} over {} ({had} of {needed} so far)",
        count(needed as usize, "sweep"),
        humantime::format_duration(span).to_string().replace("day", " day")
    );
    let due = tracked.strikes.map_or(now + span, |strikes| strikes.due(&config.heal, now));
    Some(RepairObstacle::Wait(why.into(), Some(due)))
}

fn host_allows_unlinking(config: &Config, address: &Url) -> bool {
    let host = address.host_str().unwrap_or_default();
    let is_code_host = CODE_HOSTS.iter().any(|domain| is_within_domain(host, domain));
    let mut listed = config.hosts.iter().filter(|listed| listed.matches(address));
    listed.find_map(|listed| listed.unlink).unwrap_or(!is_code_host)
}

#[cfg(test)]
mod tests {
    use sitemend_base::fingerprint::fingerprint;
    use sitemend_ledger::Strikes;
    use sitemend_rules::findings::Occurrence;

    use super::*;

    const UNLINK: &str = "dead-internal = 'unlink'";
    const NOBODY: AddressOwner = AddressOwner::Site(Ok(AddressClaim::Nobody));

    struct RemovalCase {
        settings: &'static str,
        path: &'static str,
        owner: AddressOwner,
        is_gone: bool,
        has_strikes: bool,
        was_alive: bool,
    }

    const DEAD: RemovalCase = RemovalCase {
        settings: "",
        path: "/vanished/",
        owner: NOBODY,
        is_gone: false,
        has_strikes: true,
        was_alive: false,
    };

    fn ruling(case: RemovalCase) -> String {
        let mut config: Config = toml::from_str(&format!("[heal]\nstrike-span = '0s'\n{}", case.settings)).unwrap();
        config.set_url("https://example.com/".parse().unwrap());
        let (address, now) = (config.url().join(case.path).unwrap(), Timestamp::UNIX_EPOCH);
        let mut inventory = SiteInventory { complete: true, ..SiteInventory::default() };
        inventory.routes.insert("/docs/tripods/".into());
        inventory.sitemap.insert("/listed/".into());
        inventory.alive.extend(case.was_alive.then(|| fingerprint(&address)));
        let mut tracked = TrackedOccurrence::new(&Occurrence { key: address.to_string(), ..Occurrence::default() });
        for _ in 0..if case.has_strikes { 3 } else { 1 } {
            tracked.strikes = Some(Strikes::add(tracked.strikes, &config.heal, now));
        }
        let addresses = vec![(address, case.owner)];
        match decide(
            &RemovalCandidate {
                tracked: &tracked,
                is_gone: case.is_gone,
                addresses,
                likely: None,
                left_to_author: None,
            },
            &config,
            &inventory,
            now,
        ) {
            RemovalDecision::Keep(RepairObstacle::Hold(why)) => format!("hold: {why}"),
            RemovalDecision::Keep(RepairObstacle::Wait(why, _)) => format!("wait: {why}"),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn by_default_an_own_link_goes_only_for_a_410_that_has_had_its_strikes() {
        assert!(ruling(DEAD).starts_with("hold: the link is kept, as the page may have moved"));
        assert!(ruling(RemovalCase { owner: AddressOwner::SisterSite, ..DEAD }).starts_with("hold"));
        assert!(
            ruling(RemovalCase { is_gone: true, has_strikes: false, ..DEAD })
                .starts_with("wait: sitemend waits, as the page must be dead in 3 sweeps over 0s (1 of 3 so far)")
        );
        assert_eq!(ruling(RemovalCase { is_gone: true, ..DEAD }), "Remove");
    }

    #[test]
    fn under_unlink_only_a_target_that_was_alive_needs_strikes() {
        assert_eq!(ruling(RemovalCase { settings: UNLINK, has_strikes: false, ..DEAD }), "Remove");
        assert!(
            ruling(RemovalCase { settings: UNLINK, has_strikes: false, was_alive: true, ..DEAD }).starts_with("wait")
        );
        assert_eq!(ruling(RemovalCase { settings: UNLINK, was_alive: true, ..DEAD }), "Remove");
    }

    #[test]
    fn any_sign_of_the_page_keeps_the_link_even_for_a_410() {
        for (path, owner, reason) in [
            ("/vanished/", AddressOwner::Site(Ok(AddressClaim::Owned("a draft".into()))), "belongs to a draft"),
            ("/listed/", NOBODY, "the sitemap lists it"),
            ("/tripods/", AddressOwner::SisterSite, "a slip for /docs/tripods/"),
            ("/blog/www.example.org/maps", NOBODY, "meant for https://www.example.org/maps"),
            ("/blog/office@example.org", NOBODY, "meant for mailto:office@example.org"),
        ] {
            let ruling = ruling(RemovalCase { settings: UNLINK, path, owner, is_gone: true, ..DEAD });
            assert!(ruling.starts_with("hold") && ruling.contains(reason), "{ruling}");
        }
    }

    #[test]
    fn under_unlink_a_link_is_kept_where_the_store_cannot_tell() {
        for owner in [AddressOwner::SisterSite, AddressOwner::Site(Err("it has no search".into()))] {
            assert!(ruling(RemovalCase { settings: UNLINK, owner, ..DEAD }).starts_with("hold"));
        }
    }

    #[test]
    fn code_hosts_are_not_unlinked_unless_the_config_says_so() {
        let (default, allowed) = (config(""), config("[[host]]\nname = 'github.com'\nunlink = true"));
        assert!(
            !host_allows_unlinking(&default, &url("https://github.com/a/b"))
                && !host_allows_unlinking(&default, &url("https://gist.github.com/a"))
        );
        assert!(
            host_allows_unlinking(&default, &url("https://notgithub.com/"))
                && host_allows_unlinking(&allowed, &url("https://github.com/a/b"))
        );
    }

    fn config(settings: &str) -> Config {
        toml::from_str(settings).unwrap()
    }

    fn url(text: &str) -> Url {
        Url::parse(text).unwrap()
    }

    #[test]
    fn a_strangers_link_follows_dead_external_after_its_strikes() {
        let stranger = |settings, has_strikes| {
            ruling(RemovalCase { settings, has_strikes, owner: AddressOwner::ThirdParty, ..DEAD })
        };
        assert_eq!([stranger("", true), stranger("dead-external = 'archive'", true)], ["Remove", "Archive"]);
        assert!(
            stranger("", false).starts_with("wait") && stranger("dead-external = 'hold'", true).starts_with("hold")
        );
    }
}
