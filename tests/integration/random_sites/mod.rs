//! Random sites live through random moves, outages, sweeps and heals. Whatever happens, a heal breaks no link that
//! worked, and no bug closes while its defect is there. `SITEMEND_SITES` sets how many sites are tried.

mod simulated_site;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use sitemend_audit::Site;
use sitemend_config::Config;
use sitemend_heal::results::changes::{self, ChangeState};
use sitemend_heal::{HealRequest, heal_with_store};
use sitemend_ledger::{Bug, Ledger};
use sitemend_page::{Page, Syntax};
use sitemend_rules::Slug;
use tokio_util::sync::CancellationToken;
use url::Url;

use self::simulated_site::{SimulatedContent, SimulatedGenerator, SimulatedOutage, SimulatedPost, SimulatedSite};
use crate::support::quick_or_full;

const WORDS: [&str; 16] = [
    "harbour", "lantern", "meadow", "quarry", "orchard", "glacier", "thicket", "viaduct", "estuary", "bracken",
    "cairn", "windmill", "ferry", "marsh", "summit", "pebble",
];

/// In the first, damage looks like an outage. In the second, a rollback brings another bug's defect back.
const HARD_SEEDS: [u64; 2] = [24, 28];

struct Scenario {
    random: Rng,
    world: Arc<SimulatedSite>,
    site: Site,
    ledger: Ledger,
    holds_own_links: bool,
    /// What has happened, for a failure's message.
    history: Vec<String>,
    _folder: tempfile::TempDir,
}

impl Scenario {
    async fn new(seed: u64) -> Self {
        let (mut random, world, folder) =
            (Rng::with_seed(seed), SimulatedSite::start().await, tempfile::tempdir().unwrap());
        let holds_own_links = random.bool();
        let settings = format!(
            "url = '{}'\nmode = 'heal'\nrender.mode = 'never'\n[heal]\ndead-internal = '{}'\ndispatch-limit = 100\n\
             strikes = 2\nstrike-span = '2d'\n[[vocabulary]]\nuse = 'footpath'\ninstead-of = ['foot-path']\nsafe = true",
            world.site,
            if holds_own_links { "hold" } else { "unlink" }
        );
        std::fs::write(folder.path().join("sitemend.toml"), settings).unwrap();
        let mut site = Site::open(
            Config::load(&folder.path().join("sitemend.toml"), None).unwrap(),
            sitemend_heal::sweep::StoredHistory::without_workers(),
        )
        .await
        .unwrap();
        site.clock = world.clone();
        let ledger = Ledger::open(&site.config).unwrap();
        let generator = SimulatedGenerator { adds_base: random.u8(..3) == 0, address_from_title: random.u8(..3) == 0 };
        *world.contents() = SimulatedContent { generator, now: Timestamp::now(), ..SimulatedContent::default() };
        let history = vec![format!("seed {seed}, {generator:?}, holds own links: {holds_own_links}")];
        let mut scenario = Self { random, world, site, ledger, holds_own_links, history, _folder: folder };
        scenario.write_posts();
        scenario
    }

    fn words(&mut self, number: usize, separator: &str) -> String {
        (0..number).map(|_| WORDS[self.random.usize(..WORDS.len())]).collect::<Vec<_>>().join(separator)
    }

    /// Each link has a text of its own, by which it is found again.
    fn write_posts(&mut self) {
        let (world, mut targets) = (self.world.clone(), Vec::new());
        let mut contents = world.contents();
        for number in 0..self.random.usize(4..8) {
            let [title, heading, text] = [(); 3].map(|()| {
                let defect = ["", "", " foot-path", " cafÃ©"][self.random.usize(..4)];
                format!("The {}{defect}", self.words(3, " "))
            });
            let markdown = format!("# {title}\n\n{text}, and {}.\n\n## {heading}\n\n", self.words(12, " "));
            let post = SimulatedPost {
                slug: self.words(3, "-") + &number.to_string(),
                markdown,
                is_draft: false,
                old_slugs: Vec::new(),
            };
            targets.push(contents.path_of(&post));
            targets.push(format!("{}#{}", contents.path_of(&post), SimulatedContent::heading_id(&heading)));
            contents.posts.insert(format!("post-{number}"), post);
            contents.elsewhere.insert(format!("/{number}"));
        }
        for (id, post) in &mut contents.posts {
            for number in 0..self.random.usize(1..5) {
                let path = &targets[self.random.usize(..targets.len())];
                let address = match self.random.u8(..6) {
                    0 => format!("{}{}", world.other_host, self.random.usize(..6)),
                    1 => format!("../{}/", self.words(2, "-")),
                    2 | 3 => world.site.join(path).unwrap().into(),
                    _ => path.replace(simulated_site::BASE, "../"),
                };
                post.markdown += &format!("See [link {number} of {id}]({address}) for more.\n\n");
            }
        }
    }

    fn edit_site(&mut self) {
        let (world, slug) = (self.world.clone(), self.words(4, "-"));
        let mut contents = world.contents();
        let id = self.random.choice(contents.posts.keys()).unwrap().clone();
        let (path, can_lose_one) = (contents.path_of(&contents.posts[&id]), contents.posts.len() > 3);
        let post = contents.posts.get_mut(&id).unwrap();
        let what = match self.random.u8(..6) {
            0 => {
                post.old_slugs.push(std::mem::replace(&mut post.slug, slug));
                "moves, and the store records it"
            }
            1 => {
                post.slug = slug;
                "moves without a trace"
            }
            2 => {
                post.is_draft = !post.is_draft;
                "becomes a draft, or is published again"
            }
            3 if can_lose_one => {
                contents.posts.remove(&id);
                contents.gone.insert(path);
                "is deleted"
            }
            _ => {
                let path = format!("/{}", self.random.usize(..6));
                if !contents.elsewhere.remove(&path) {
                    contents.elsewhere.insert(path);
                }
                "stays, and a page of the other host dies or returns"
            }
        };
        self.history.push(format!("{id} {what}"));
    }

    /// From some request of the next run until `end_trouble`.
    fn begin_trouble(&mut self) {
        let mut contents = self.world.contents();
        let outages = [
            SimulatedOutage::Status(404),
            SimulatedOutage::Status(410),
            SimulatedOutage::MaintenancePage,
            SimulatedOutage::MaintenanceRedirect,
        ];
        match self.random.u8(..5) {
            0 | 1 => contents.outage = Some((self.random.usize(..30), outages[self.random.usize(..outages.len())])),
            2 => contents.cache = Some(contents.posts.clone()),
            _ => {}
        }
        self.history.push(format!("outage: {:?}, cached: {}", contents.outage, contents.cache.is_some()));
    }

    fn end_trouble(&self) {
        let mut contents = self.world.contents();
        (contents.outage, contents.cache) = (None, None);
    }

    /// A run may fail, as the site may be down. What it closes must be right all the same.
    async fn run(&mut self, heals: bool) {
        let open = |ledger: &Ledger| ledger.bugs(|bug| bug.status.is_open()).unwrap();
        let (before, stop) = (open(&self.ledger), CancellationToken::new());
        let outcome = if heals {
            let (store, request) = (self.world.clone(), HealRequest::default());
            heal_with_store(Some(store), &self.site, &self.ledger, &request, stop).await.map(|worked| worked.outcome())
        } else {
            sitemend_heal::sweep::sweep(&self.site, &self.ledger, stop)
                .await
                .map(|report| format!("swept: {:?}", report.bugs))
        };
        self.history.push(outcome.unwrap_or_else(|error| format!("failed: {error}")));
        let still_open: BTreeSet<u64> = open(&self.ledger).iter().map(|bug| bug.id).collect();
        for bug in before.iter().filter(|bug| !still_open.contains(&bug.id)) {
            assert!(!self.has_defect(bug), "{} was closed: {:#?}", bug.title(), self.history);
        }
    }

    fn has_defect(&self, bug: &Bug) -> bool {
        let Some(id) = self.world.contents().post_at(&bug.page).cloned() else { return false };
        let markdown = self.world.contents().posts[&id].markdown.clone();
        match bug.rule {
            Slug::EncodingArtifact => markdown.contains('Ã'),
            Slug::VocabDrift => markdown.contains("foot-path"),
            Slug::AbsoluteSelfLink => markdown.contains(self.world.site.as_str()),
            _ => self.links().iter().any(|(text, address)| {
                let is_filed = bug.present_occurrences().any(|tracked| tracked.key == address.as_str());
                text.ends_with(&id) && is_filed && self.destination(address).is_none()
            }),
        }
    }

    /// Every link of the published posts by its text, as a healthy site with no cache would show it.
    fn links(&self) -> BTreeMap<String, Url> {
        let (contents, mut links) = (self.world.contents(), BTreeMap::new());
        for post in contents.posts.values().filter(|post| !post.is_draft) {
            let url = self.world.site.join(&contents.path_of(post)).unwrap();
            let page = Page::parse(url, contents.render(post), Syntax::Html).unwrap();
            links.extend(page.links.iter().map(|link| (page.element(link.element).text(), page.address(link))));
        }
        links
    }

    /// The post, or the other host's page, at which a reader arrives.
    fn destination(&self, address: &Url) -> Option<String> {
        let contents = self.world.contents();
        if address.origin() == self.world.other_host.origin() {
            return contents.elsewhere.get(address.path()).cloned();
        }
        let id = contents.post_at(address.path())?;
        let has_id = |fragment| contents.render(&contents.posts[id]).contains(&format!("id='{fragment}'"));
        address.fragment().is_none_or(has_id).then(|| id.clone())
    }

    /// The second heal finishes what trouble kept the first from seeing.
    async fn heal_and_compare(&mut self) {
        let before: Vec<_> =
            self.links().into_iter().map(|(text, address)| (self.destination(&address), text, address)).collect();
        self.begin_trouble();
        self.run(true).await;
        self.end_trouble();
        self.run(true).await;
        let after = self.links();
        for (destination, text, address) in before {
            if destination.is_some() {
                let now = after.get(&text).and_then(|address| self.destination(address));
                assert_eq!(now, destination, "{text} led to {address}: {:#?}", self.history);
            }
            let is_own = address.origin() == self.world.site.origin();
            if self.holds_own_links && is_own && !self.world.contents().gone.contains(address.path()) {
                assert!(after.contains_key(&text), "{text} to {address} was removed: {:#?}", self.history);
            }
        }
    }
}

#[tokio::test]
async fn no_heal_breaks_a_link_and_no_bug_closes_while_its_defect_is_there() {
    let sites = std::env::var("SITEMEND_SITES").map_or(quick_or_full(10, 100), |number| number.parse().unwrap());
    let (mut tallies, mut rolled_back) = (String::new(), 0);
    for seed in HARD_SEEDS.into_iter().chain(0..sites) {
        let mut scenario = Scenario::new(seed).await;
        scenario.run(false).await;
        for _ in 0..4 {
            for _ in 0..scenario.random.usize(..3) {
                scenario.edit_site();
            }
            scenario.world.contents().now += SignedDuration::from_hours(scenario.random.i64(1..72));
            scenario.begin_trouble();
            scenario.run(false).await;
            scenario.end_trouble();
            scenario.heal_and_compare().await;
        }
        let changes = changes::read(&scenario.ledger, None).unwrap();
        rolled_back += changes.iter().filter(|change| change.state == ChangeState::RolledBack).count();
        tallies += &format!("{}\n", changes::summarize(&changes));
    }
    println!("{tallies}");
    // A healer that did nothing would pass all of the above.
    assert!(rolled_back > 0, "{tallies}");
    for kind in ["repointed", "rewritten", "removed", "repaired"] {
        assert!(tallies.contains(kind), "nothing was {kind}: {tallies}");
    }
}
