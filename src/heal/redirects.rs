//! Works out the redirects that the site's server should make for the moves that are known. It sends no request.

use anyhow::Result;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_base::address::{is_web, without_fragment};
use sitemend_base::site::SiteScope;
use sitemend_config::Config;
use sitemend_ledger::{KnownMove, Ledger, SiteInventory};
use sitemend_page::name_of;
use url::{Position, Url};

use crate::addresses::configured_redirect;
use crate::configured_moves;
use crate::moves::CONFIGURED;

/// Redirects of which none leads to another's old address.
#[derive(Debug)]
pub struct RedirectPlan {
    pub site: SiteScope,
    /// They are in the order of their paths. Of one path, those with a query come first.
    pub redirects: Vec<Redirect>,
    pub left_out: Vec<LeftOutMove>,
}

#[derive(Clone, Debug)]
pub struct Redirect {
    /// It is on the site's host, and has no fragment.
    pub from: Url,
    pub to: Url,
    pub evidence: String,
    /// Whether a visitor who adds a query, as `?utm_source=…`, is redirected too. That is so unless `from` has a query
    /// of its own, or the same path lives with some query.
    pub takes_any_query: bool,
}

/// A move that gets no rule.
#[derive(Clone, Debug)]
pub struct LeftOutMove {
    pub from: String,
    /// The reason, as a clause.
    pub why: &'static str,
}

/// A move as it was recorded. Its new address may have moved again.
struct UnfollowedMove {
    from: Url,
    to: Url,
    evidence: String,
    is_configured: bool,
}

impl RedirectPlan {
    pub fn read(config: &Config, ledger: &Ledger) -> Result<Self> {
        let (site, inventory) = (SiteScope::around(config.url()), ledger.inventory()?.unwrap_or_default());
        let (mut occupied, mut gone) = (FxHashSet::default(), FxHashSet::default());
        for address in ledger.identities()? {
            let address = address?;
            if address.has_content() {
                occupied.insert(request_key(&address.name));
            } else if address.is_gone() && !inventory.routes.contains(&*address.name) {
                gone.insert(request_key(&address.name));
            }
        }
        for bug in ledger.bugs(|bug| bug.rule.checks_link_targets() && bug.present_occurrences().next().is_some())? {
            let dead = bug.present_occurrences().filter(|link| matches!(link.http_status, Some(404 | 410)));
            gone.extend(dead.filter_map(|link| Some(target_key(&site, &link.url()?))));
        }
        gone.retain(|key| !occupied.contains(key));
        let mut plan = Self::new(config, ledger.known_moves()?, &inventory, occupied);
        let lost = plan.redirects.extract_if(.., |one| gone.contains(&target_key(&site, &one.to)));
        plan.left_out.extend(lost.map(|one| LeftOutMove { from: name_of(&one.from).into(), why: LEADS_NOWHERE }));
        Ok(plan)
    }

    /// `occupied` has the keys of the addresses at which the last sweep found a page or a file.
    fn new(config: &Config, known: Vec<KnownMove>, inventory: &SiteInventory, occupied: FxHashSet<String>) -> Self {
        let mut plan = Self { site: SiteScope::around(config.url()), redirects: Vec::new(), left_out: Vec::new() };
        // The config comes first, so it wins over what the ledger has for the same address.
        let mut recorded = plan.configured_moves(config);
        let configured: FxHashSet<Url> = recorded.iter().map(|one| one.from.clone()).collect();
        for KnownMove { old, new: to, evidence, .. } in known.into_iter().filter(|one| !one.is_withdrawn) {
            let Ok(from) = format!("{}{old}", plan.site.origin()).parse::<Url>() else { continue };
            // A link may have spelt an entry's address otherwise. That move holds only as the config has it now.
            let to = match evidence.contains(CONFIGURED) {
                true if configured.contains(&from) => None,
                true => configured_redirect(config, &from).filter(is_web),
                false => Some(to),
            };
            recorded.extend(to.map(|to| UnfollowedMove { from, to, evidence, is_configured: false }));
        }
        let mut graph = MoveGraph::new(plan.site.clone(), inventory, occupied);
        for one in recorded {
            plan.left_out.extend(graph.add(one));
        }
        plan.left_out.extend(graph.break_loops());
        plan.redirects = graph.redirects();
        plan
    }

    /// Returns the entries of `[redirects]` that are about the site's own addresses, and that a server can follow.
    fn configured_moves(&mut self, config: &Config) -> Vec<UnfollowedMove> {
        let mut moves = Vec::new();
        for (from, new) in configured_moves::entries(config).filter(|(from, _)| self.site.is_own_host(from)) {
            let mut leave_out =
                |why| self.left_out.push(LeftOutMove { from: from[Position::BeforePath..].into(), why });
            match Some(new).filter(is_web) {
                _ if from.fragment().is_some() => leave_out("a server never sees a fragment"),
                None => leave_out("its new address is not on the web"),
                Some(to) => moves.push(UnfollowedMove { from, to, evidence: CONFIGURED.into(), is_configured: true }),
            }
        }
        moves
    }
}

const LIVES: &str = "the last sweep found a page or a file there";
const LEADS_NOWHERE: &str = "the last sweep found its new address dead, or no longer found it";

/// Returns the key of a new address, which may be on any host.
fn target_key(site: &SiteScope, url: &Url) -> String {
    if site.is_own_host(url) { request_key(name_of(url)) } else { without_fragment(url).into() }
}

/// Returns a text that is the same for all the ways to escape a path and query. A server sees one address in them.
fn request_key(name: &str) -> String {
    let (path, query) = name.split_once('?').unwrap_or((name, ""));
    let spell =
        |part: &str| percent_encode(&percent_decode_str(part).collect::<Vec<u8>>(), NON_ALPHANUMERIC).to_string();
    let path = path.split('/').map(spell).collect::<Vec<_>>().join("/");
    if query.is_empty() { path } else { format!("{path}?{}", spell(query)) }
}

fn path_of(key: &str) -> &str {
    key.split_once('?').map_or(key, |(path, _)| path)
}

/// The moves, and which of them leads on to which.
struct MoveGraph {
    site: SiteScope,
    /// The keys of the addresses that answered in the last sweep, if only with a redirect.
    routes: FxHashSet<String>,
    /// The keys of those that had a page or a file of their own.
    occupied: FxHashSet<String>,
    moves: Vec<UnfollowedMove>,
    /// The position of each move that gets a rule, by the key of its old address.
    positions: FxHashMap<String, usize>,
}

impl MoveGraph {
    fn new(site: SiteScope, inventory: &SiteInventory, occupied: FxHashSet<String>) -> Self {
        let routes = inventory.routes.iter().map(|name| request_key(name)).collect();
        Self { site, routes, occupied, moves: Vec::new(), positions: FxHashMap::default() }
    }

    /// Returns the key of an address on the site's host.
    fn key_of(&self, url: &Url) -> Option<String> {
        self.site.is_own_host(url).then(|| request_key(name_of(url)))
    }

    /// Adds a move, unless its old address has one already. Returns it if it can have no rule.
    fn add(&mut self, mut one: UnfollowedMove) -> Option<LeftOutMove> {
        for url in [&mut one.from, &mut one.to] {
            // What one link had for tracking its readers is no part of the move.
            let mut plain = self.site.identity(url).parse().unwrap_or_else(|_| url.clone());
            plain.set_fragment(url.fragment());
            // A rule would hand a login to every visitor.
            let _ = (plain.set_username(""), plain.set_password(None));
            *url = plain;
        }
        if one.from.query() == Some("") {
            one.from.set_query(None);
        }
        let key = self.key_of(&one.from)?;
        if self.key_of(&one.to).as_ref() == Some(&key) {
            return Some(LeftOutMove { from: name_of(&one.from).into(), why: "it would redirect to itself" });
        }
        if self.occupied.contains(&key) {
            return Some(LeftOutMove { from: name_of(&one.from).into(), why: LIVES });
        }
        if !self.positions.contains_key(&key) {
            self.positions.insert(key, self.moves.len());
            self.moves.push(one);
        }
        None
    }

    /// Finds the move by which this one's new address has moved again.
    fn next(&self, position: usize) -> Option<usize> {
        let key = self.key_of(&self.moves[position].to)?;
        if let Some(exact) = self.positions.get(&key) {
            return Some(*exact);
        }
        if self.routes.contains(&key) {
            return None;
        }
        // A rule for a path takes any query, and `[redirects]` names a page with its last slash or without.
        let path = path_of(&key);
        let twin = path.strip_suffix('/').map_or_else(|| format!("{path}/"), String::from);
        let configured_twin = || self.positions.get(&twin).filter(|twin| self.moves[**twin].is_configured);
        let near = *self.positions.get(path).or_else(configured_twin)?;
        let stays_on_path = self.key_of(&self.moves[near].to).is_some_and(|onward| path_of(&onward) == path);
        (!stays_on_path).then_some(near)
    }

    /// Takes the rule from a page that has moved back, and from all moves of a loop if it is not known which has.
    fn break_loops(&mut self) -> Vec<LeftOutMove> {
        let (mut reached_from, mut dropped) = (vec![None; self.moves.len()], Vec::new());
        for start in 0..self.moves.len() {
            let (mut walked, mut at) = (Vec::new(), Some(start));
            while let Some(position) = at.filter(|position| reached_from[*position].is_none()) {
                reached_from[position] = Some(start);
                walked.push(position);
                at = self.next(position);
            }
            let Some(entry) = at.and_then(|at| walked.iter().position(|position| *position == at)) else { continue };
            let answers = |position: &&usize| self.routes.contains(&request_key(name_of(&self.moves[**position].from)));
            match walked[entry..].iter().filter(answers).collect::<Vec<_>>()[..] {
                [living] => dropped.push((*living, LIVES)),
                _ => dropped.extend(walked[entry..].iter().map(|position| (*position, "its moves lead back to it"))),
            }
        }
        let mut left_out = Vec::new();
        for (position, why) in dropped {
            let from = name_of(&self.moves[position].from);
            self.positions.remove(&request_key(from));
            // Moves end at this address now, and must not go on by a rule that merely resembles it.
            self.routes.insert(request_key(from));
            left_out.push(LeftOutMove { from: from.into(), why });
        }
        left_out
    }

    /// Returns where each move that gets a rule ends, by its position. Every move is followed once.
    fn final_addresses(&self) -> FxHashMap<usize, Url> {
        let mut ends = FxHashMap::<usize, Url>::default();
        for start in self.positions.values() {
            let (mut walked, mut seen, mut at) = (Vec::new(), FxHashSet::default(), Some(*start));
            while let Some(position) = at.filter(|position| !ends.contains_key(position) && seen.insert(*position)) {
                walked.push(position);
                at = self.next(position);
            }
            let mut onward = at.and_then(|at| ends.get(&at).cloned());
            for position in walked.into_iter().rev() {
                let own = &self.moves[position].to;
                let end = onward.map_or_else(|| own.clone(), |onward| self.carried_over(own, onward));
                onward = Some(end.clone());
                ends.insert(position, end);
            }
        }
        ends
    }

    /// Returns `onward` with what a visitor would bring there from `passed`: its fragment, and a query that no rule names.
    fn carried_over(&self, passed: &Url, mut onward: Url) -> Url {
        if onward.fragment().is_none() {
            onward.set_fragment(passed.fragment());
        }
        let has_rule = |url: &Url| self.key_of(url).is_some_and(|key| self.positions.contains_key(&key));
        let mut with_query = onward.clone();
        with_query.set_query(onward.query().or(passed.query()));
        if has_rule(passed) || has_rule(&with_query) { onward } else { with_query }
    }

    fn redirects(&self) -> Vec<Redirect> {
        let ends = self.final_addresses();
        let reached: Vec<String> = ends.values().filter_map(|end| self.key_of(end)).collect();
        let living = self.routes.iter().chain(&reached).filter(|key| !self.positions.contains_key(*key));
        let lives_with_query: FxHashSet<&str> = living.filter_map(|key| Some(key.split_once('?')?.0)).collect();
        let mut redirects = Vec::new();
        for (key, position) in &self.positions {
            let UnfollowedMove { from, evidence, .. } = &self.moves[*position];
            let takes_any_query = from.query().is_none() && !lives_with_query.contains(key.as_str());
            let (from, to, evidence) = (from.clone(), ends[position].clone(), evidence.clone());
            redirects.push(Redirect { from, to, evidence, takes_any_query });
        }
        redirects.sort_by_cached_key(|one| (one.from.path().to_owned(), one.from.query().is_none(), one.from.clone()));
        redirects
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SITE: &str = "https://example.com";

    fn plan(configured: &str, moves: &[(&str, &str)], routes: &[&str]) -> RedirectPlan {
        let mut config: Config = toml::from_str(&format!("[redirects]\n{configured}")).unwrap();
        config.set_url(SITE.parse().unwrap());
        let known = moves
            .iter()
            .map(|(old, new)| KnownMove::proven((*old).into(), config.url().join(new).unwrap(), String::new()));
        let routes = routes.iter().map(|name| (*name).into()).collect();
        RedirectPlan::new(
            &config,
            known.collect(),
            &SiteInventory { routes, ..SiteInventory::default() },
            FxHashSet::default(),
        )
    }

    fn lines(plan: &RedirectPlan) -> Vec<String> {
        let rules = plan.redirects.iter().map(|one| format!("{} {}", one.from, one.to).replace(SITE, ""));
        rules.chain(plan.left_out.iter().map(|one| format!("no {}", one.from))).collect()
    }

    #[test]
    fn a_chain_is_followed_to_its_end_with_what_a_visitor_would_carry() {
        let moves = [("/a", "/b#part"), ("/b", "/caf%c3%a9"), ("/caf%C3%A9", "/d"), ("/q?utm_source=x", "/b?page=2")];
        let expected = ["/a /d#part", "/b /d", "/caf%C3%A9 /d", "/e /d", "/q /d?page=2"];
        assert_eq!(lines(&plan("'/e' = '/b'", &moves, &[])), expected);
    }

    #[test]
    fn a_page_that_moved_back_gets_no_rule() {
        let moves = [("/a", "/b"), ("/b", "/a"), ("/c", "/b")];
        assert_eq!(lines(&plan("", &moves, &["/a"])), ["/b /a", "/c /a", "no /a"]);
        assert_eq!(lines(&plan("", &moves, &[])), ["/c /b", "no /a", "no /b"]);
    }

    #[test]
    fn the_config_wins_and_gives_only_what_a_server_can_do() {
        let configured = "'/a' = '/x'\n'/b#c' = '/x'\n'/d' = 'mailto:a@b.example'\n'/e' = '/e#f'\n'/g' = '/g/'\n\
            'https://other.example/h' = '/x'\n'/x/' = 'https://me:secret@other.example/'";
        let rules = ["/a https://other.example/", "/g /g/", "/x/ https://other.example/", "no /b#c", "no /d", "no /e"];
        assert_eq!(lines(&plan(configured, &[("/a", "/y")], &[])), rules);
    }

    #[test]
    fn a_path_that_lives_with_a_query_is_redirected_only_without_one() {
        let plan = plan("", &[("/a", "/x"), ("/b", "/b?new"), ("/c", "/x"), ("/c?old", "/y")], &["/a?id=1", "/c?old"]);
        let takes: Vec<_> = plan.redirects.iter().map(|one| (name_of(&one.from), one.takes_any_query)).collect();
        assert_eq!(takes, [("/a", false), ("/b", false), ("/c?old", false), ("/c", true)]);
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(2000))]

        #[test]
        fn no_rule_catches_another_rules_visitors(
            moves in prop::collection::vec(("/[abc]/?(\\?[xy])?", "/[abcd]/?(\\?[xy])?(#f)?", any::<bool>()), 1..10),
            routes in prop::collection::vec("/[abcd]/?(\\?[xy])?", 0..3),
        ) {
            let configured = moves.iter().filter(|one| one.2).map(|(old, new, _)| (old, format!("'{old}' = '{new}'\n")));
            let configured: String = configured.collect::<FxHashMap<_, _>>().into_values().collect();
            let known: Vec<_> = moves.iter().filter(|one| !one.2).map(|(old, new, _)| (&**old, &**new)).collect();
            let plan = plan(&configured, &known, &routes.iter().map(String::as_str).collect::<Vec<_>>());
            for (first, second) in plan.redirects.iter().flat_map(|one| plan.redirects.iter().map(move |other| (one, other))) {
                let takes_query = second.takes_any_query || second.from.query() == first.to.query();
                prop_assert!(!(takes_query && second.from.path() == first.to.path()), "{:?}", lines(&plan));
            }
        }
    }
}
