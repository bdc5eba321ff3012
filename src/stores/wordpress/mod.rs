//! WordPress, through the sitemend plugin, or through the stock REST API where a site cannot have that.
//!
//! A write is one conditional `UPDATE` of one column, which is atomic on MyISAM as on InnoDB.
//!
//! If WordPress has recorded a dead address as the old slug of one published post, the link is changed to that post.
//!
//! Even with `dead-internal = "unlink"`, a link to one of the site's own dead addresses is kept if:
//!
//! - a post or a term has that slug or number. Drafts (by the slug that their title will give), scheduled, private and
//!   trashed posts all count, and a slug may itself be a number
//! - it names an upload or another file, or the archive of an author or a date
//! - a sister site of the network, or another program, answers for that part of the host. sitemend finds that out by
//!   asking the address for `?rest_route=/`, without the login
//!
//! The plugin also knows the other domains of a network, so a link to one of them is not treated as a stranger's.
//!
//! WordPress writes links to its own pages as whole addresses, and feeds and old galleries need them so. A link that is
//! repointed therefore stays absolute. `absolute-self-link` reports only an `http://` link to an `https://` site, and
//! repairs its scheme. A stored `http://` link that WordPress serves as `https://` is repaired like any other when it
//! is dead.
//!
//! Where each language has a post of its own, each is its own page, bug and document, even if they share a slug.

mod block_hooks;
mod client;
pub mod link_ids;
mod move_routes;
mod permalinks;
mod places;
pub mod plugin_files;
mod plugin_routes;
mod stock_api;

use std::collections::BTreeMap;
use std::sync::Mutex;

use async_trait::async_trait;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::Deserialize;
use sitemend_base::document::{DocumentBody, DocumentId};
use sitemend_base::locked;
use sitemend_config::cms::WordPressWriteGuard;
use sitemend_config::{Config, cms};
use sitemend_page::{Page, Syntax};
use url::Url;

use self::client::WordPressClient;
use self::permalinks::{PostLookup, SlugOwner};
use self::places::PlaceRoutes;
pub use self::plugin_routes::PROTOCOL as PLUGIN_PROTOCOL;
use crate::move_keeper::MoveKeeper;
use crate::{
    AddressClaim, DocumentRole, FoundPlace, PlaceQuery, Store, StoreError, StoreResult, StoredDocument, cannot_tell,
    single_name,
};

pub struct WordPressStore {
    client: WordPressClient,
    guard: WordPressWriteGuard,
    places: PlaceRoutes,
    /// Whether the network has a site on each host that was asked about. A menu's link comes up on every page.
    network_hosts: Mutex<BTreeMap<String, bool>>,
}

/// A post of any type, as either guard reads it.
#[derive(Deserialize)]
struct WordPressPost {
    #[serde(rename = "type")]
    kind: String,
    status: String,
    title: String,
    slug: String,
    date: String,
    /// The time of the last edit. It is `None` where a write moves it.
    modified: Option<String>,
    link: String,
    edit: String,
    content: String,
    version: String,
    /// Whether readers get the post from a page builder's data, and the content is only a copy of that.
    #[serde(default)]
    is_copy: bool,
    /// Why the post may not be written.
    obstacle: Option<String>,
    /// What to do about the obstacle, where the stock API has found one.
    #[serde(skip)]
    obstacle_help: Option<&'static str>,
}

impl WordPressPost {
    fn ensure_editable(&self) -> StoreResult<()> {
        let Some(why) = &self.obstacle else { return Ok(()) };
        let refusal = self.obstacle_help.into_iter().fold(StoreError::refused(why), StoreError::help);
        Err(refusal.help(format!("The post is at {}", self.edit)))
    }
}

impl WordPressStore {
    pub async fn open(config: &Config, settings: &cms::WordPressConfig) -> anyhow::Result<Self> {
        Ok(Self {
            client: WordPressClient::open(config, settings).await?,
            guard: settings.guard,
            places: PlaceRoutes::default(),
            network_hosts: Mutex::default(),
        })
    }

    async fn post(&self, kind: &str, number: u64) -> StoreResult<WordPressPost> {
        match self.guard {
            WordPressWriteGuard::Plugin => plugin_routes::read(&self.client, number).await,
            WordPressWriteGuard::Checked => stock_api::read(&self.client, kind, number).await,
        }
    }
}

/// Splits an id, which is the post's type and number, such as `page/7`.
fn parse_id(id: &DocumentId) -> StoreResult<(&str, u64)> {
    let parts = single_name(id)?.split_once('/').and_then(|(kind, number)| Some((kind, number.parse().ok()?)));
    parts.ok_or_else(|| StoreError::refused(format!("{id} is not a WordPress document")))
}

#[async_trait]
impl Store for WordPressStore {
    async fn check(&self) -> StoreResult<String> {
        let login = self.client.check_login().await?;
        if self.guard == WordPressWriteGuard::Checked {
            return Ok(format!("{login}; with guard = \"checked\", an edit saved during a write can be lost"));
        }
        let out_of_reach = plugin_routes::check(&self.client).await?;
        let limit = (!out_of_reach.is_empty())
            .then(|| format!("; only an administrator's login would also reach {}", out_of_reach.join("; ")));
        Ok(format!("{login}{}; the plugin is installed", limit.unwrap_or_default()))
    }

    async fn prove_guard(&self) -> StoreResult<String> {
        let found = self.check().await?;
        match self.guard {
            WordPressWriteGuard::Plugin => Ok(format!("{found}, {}", plugin_routes::prove(&self.client).await?)),
            WordPressWriteGuard::Checked => Ok(found),
        }
    }

    async fn locate(&self, page: &Page) -> StoreResult<DocumentId> {
        let listing = || {
            StoreError::refused("the page is not one post or page, but a listing or a template")
                .help("Repair the posts that it shows, or the theme.")
        };
        let number = permalinks::post_id_of(page).ok_or_else(listing)?;
        let kind = match self.guard {
            WordPressWriteGuard::Plugin => String::new(),
            WordPressWriteGuard::Checked => stock_api::post_type_of(&self.client, page).await?,
        };
        let post = self.post(&kind, number).await?;
        post.ensure_editable()?;
        if !permalinks::is_address_of_post(&page.url, &post.link) {
            let cause = format!("the page is a copy or a translation of {}, with no document of its own", post.link);
            return Err(StoreError::refused(cause).help("Repair it where it is made."));
        }
        Ok(DocumentId::Single(format!("{}/{number}", post.kind)))
    }

    async fn shared_places(&self, query: &PlaceQuery) -> StoreResult<Vec<FoundPlace>> {
        match self.guard {
            WordPressWriteGuard::Plugin => self.places.search(&self.client, None, query).await,
            WordPressWriteGuard::Checked => Ok(Vec::new()),
        }
    }

    async fn places_of(&self, page: &Page, query: &PlaceQuery) -> StoreResult<Vec<FoundPlace>> {
        match permalinks::post_id_of(page).filter(|_| self.guard == WordPressWriteGuard::Plugin) {
            Some(post) => self.places.search(&self.client, Some(post), query).await,
            None => Ok(Vec::new()),
        }
    }

    async fn read(&self, id: &DocumentId) -> StoreResult<StoredDocument> {
        if places::is_place(single_name(id)?) {
            let found = places::into_document(self.places.find(&self.client, single_name(id)?).await?)?;
            // An id also says how its text is escaped, which the plugin may no longer see after a repair.
            return Ok(StoredDocument { id: id.clone(), ..found });
        }
        let (kind, number) = parse_id(id)?;
        let post = self.post(kind, number).await?;
        let published = post.date.parse::<DateTime>().and_then(|date| TimeZone::UTC.to_timestamp(date)).ok();
        let kept = [("status", post.status), ("title", post.title), ("slug", post.slug), ("date", post.date)];
        let kept = kept.into_iter().chain(post.modified.map(|date| ("modified", date)));
        let untouchable = kept.map(|(name, value)| (name.to_string(), value)).collect();
        let (version, body, edit_at) = (post.version, DocumentBody::Text(post.content), post.edit);
        let role = if post.is_copy { DocumentRole::HiddenCopy } else { DocumentRole::Body };
        Ok(StoredDocument {
            id: id.clone(),
            version,
            body,
            syntax: Syntax::WordPress,
            role,
            untouchable,
            edit_at,
            published,
            origin: None,
        })
    }

    async fn write(&self, read: &StoredDocument, body: &str, _: &str) -> StoreResult<String> {
        if places::is_place(single_name(&read.id)?) {
            return self.places.write(&self.client, single_name(&read.id)?, &read.version, body).await;
        }
        let (kind, number) = parse_id(&read.id)?;
        match self.guard {
            WordPressWriteGuard::Plugin => plugin_routes::write(&self.client, number, &read.version, body).await,
            WordPressWriteGuard::Checked => stock_api::write(&self.client, kind, number, &read.version, body).await,
        }
    }

    async fn claim_on(&self, address: &Url) -> StoreResult<AddressClaim> {
        let mut owners: Vec<SlugOwner> = Vec::new();
        for wanted in PostLookup::all_of(address) {
            owners.extend(match self.guard {
                WordPressWriteGuard::Plugin => plugin_routes::owners(&self.client, &wanted).await?,
                WordPressWriteGuard::Checked => stock_api::owners(&self.client, &wanted).await?,
            });
        }
        let claim = permalinks::claim_from_owners(address, &owners);
        // A slug that this site once had says nothing of a sister site's address.
        if !matches!(claim, AddressClaim::Owned(_)) && !self.client.answers_for(address).await? {
            return cannot_tell("another site of the network, or another program, answers for that part of the host");
        }
        match permalinks::why_unlisted(address) {
            Some(why) if claim == AddressClaim::Nobody => cannot_tell(why),
            _ => Ok(claim),
        }
    }

    fn move_keeper(&self) -> Option<&dyn MoveKeeper> {
        if self.guard == WordPressWriteGuard::Plugin { Some(&self.client) } else { None }
    }

    async fn has_site_at(&self, address: &Url) -> StoreResult<bool> {
        // The stock REST API knows nothing of the network.
        if self.guard != WordPressWriteGuard::Plugin {
            return Ok(false);
        }
        if let Some(known) = locked(&self.network_hosts).get(address.authority()) {
            return Ok(*known);
        }
        let has_site = plugin_routes::has_site_at(&self.client, address).await?;
        locked(&self.network_hosts).insert(address.authority().into(), has_site);
        Ok(has_site)
    }
}
