//! WordPress, through the sitemend plugin, or through the stock REST API where a site cannot have that.

mod addresses;
mod checked;
mod client;
pub mod plugin;

use std::collections::BTreeMap;

use async_trait::async_trait;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::Deserialize;
use sitemend_base::document::{DocumentBody, DocumentId};
use sitemend_config::cms::Guard;
use sitemend_config::{Config, cms};
use sitemend_page::{Page, Syntax};
use url::Url;

use self::addresses::{Owner, Wanted};
use self::client::Client;
use crate::{Claim, Cms, CmsError, Document, cannot_tell, single_name};

pub struct WordPress {
    client: Client,
    guard: Guard,
}

/// A post of any type, as either guard reads it.
#[derive(Deserialize)]
struct Post {
    #[serde(rename = "type")]
    kind: String,
    status: String,
    title: String,
    slug: String,
    date: String,
    /// None where a write moves it.
    modified: Option<String>,
    link: String,
    edit: String,
    content: String,
    version: String,
    /// Why it may not be written.
    obstacle: Option<String>,
}

impl Post {
    fn ensure_editable(&self) -> Result<(), CmsError> {
        self.obstacle
            .as_ref()
            .map_or(Ok(()), |why| Err(CmsError::Refused(format!("{why}\nThe post is at {}", self.edit))))
    }
}

impl WordPress {
    pub async fn open(config: &Config, settings: &cms::WordPress) -> anyhow::Result<Self> {
        Ok(Self { client: Client::open(config, settings).await?, guard: settings.guard })
    }

    async fn post(&self, kind: &str, number: u64) -> Result<Post, CmsError> {
        match self.guard {
            Guard::Plugin => plugin::read(&self.client, number).await,
            Guard::Checked => checked::read(&self.client, kind, number).await,
        }
    }
}

/// An id is the post's type and number, such as `page/7`.
fn parts_of(id: &DocumentId) -> Result<(&str, u64), CmsError> {
    let parts = single_name(id)?.split_once('/').and_then(|(kind, number)| Some((kind, number.parse().ok()?)));
    parts.ok_or_else(|| CmsError::Refused(format!("{id} is not a WordPress document")))
}

#[async_trait]
impl Cms for WordPress {
    async fn check(&self) -> Result<String, CmsError> {
        let login = self.client.check_login().await?;
        match self.guard {
            Guard::Plugin => plugin::check(&self.client).await.map(|()| format!("{login}; the plugin is installed")),
            Guard::Checked => {
                Ok(format!("{login}; with guard = \"checked\", an edit saved during a write can be lost"))
            }
        }
    }

    async fn prove(&self) -> Result<String, CmsError> {
        let found = self.check().await?;
        match self.guard {
            Guard::Plugin => Ok(format!("{found}, {}", plugin::prove(&self.client).await?)),
            Guard::Checked => Ok(found),
        }
    }

    async fn locate(&self, page: &Page) -> Result<DocumentId, CmsError> {
        let listing = || {
            CmsError::Refused("the page is not one post or page, but a listing or a template\nRepair the posts that it shows, or the theme.".into())
        };
        let number = addresses::number_of(page).ok_or_else(listing)?;
        let kind = match self.guard {
            Guard::Plugin => String::new(),
            Guard::Checked => checked::kind_of(&self.client, page).await?,
        };
        let post = self.post(&kind, number).await?;
        post.ensure_editable()?;
        if !addresses::shows(&page.url, &post.link) {
            return Err(CmsError::Refused(format!(
                "the page is a copy or a translation of {}, with no document of its own\nRepair it where it is made.",
                post.link
            )));
        }
        Ok(DocumentId::Single(format!("{}/{number}", post.kind)))
    }

    async fn read(&self, id: &DocumentId) -> Result<Document, CmsError> {
        let (kind, number) = parts_of(id)?;
        let post = self.post(kind, number).await?;
        let published = post.date.parse::<DateTime>().and_then(|date| TimeZone::UTC.to_timestamp(date)).ok();
        let kept = [("status", post.status), ("title", post.title), ("slug", post.slug), ("date", post.date)];
        let kept = kept.into_iter().chain(post.modified.map(|date| ("modified", date)));
        let untouchable: BTreeMap<_, _> = kept.map(|(name, value)| (name.to_string(), value)).collect();
        let (version, body, edit_at) = (post.version, post.content, post.edit);
        Ok(Document {
            id: id.clone(),
            version,
            body: DocumentBody::Text(body),
            syntax: Syntax::WordPress,
            untouchable,
            edit_at,
            published,
        })
    }

    async fn write(&self, read: &Document, body: &str, _: &str) -> Result<String, CmsError> {
        let (kind, number) = parts_of(&read.id)?;
        match self.guard {
            Guard::Plugin => plugin::write(&self.client, number, &read.version, body).await,
            Guard::Checked => checked::write(&self.client, kind, number, &read.version, body).await,
        }
    }

    async fn claim_on(&self, address: &Url) -> Result<Claim, CmsError> {
        let mut owners: Vec<Owner> = Vec::new();
        for wanted in Wanted::all_of(address) {
            owners.extend(match self.guard {
                Guard::Plugin => plugin::owners(&self.client, &wanted).await?,
                Guard::Checked => checked::owners(&self.client, &wanted).await?,
            });
        }
        let claim = addresses::claim(address, &owners);
        // A slug that this site once had says nothing of a sister site's address.
        if !matches!(claim, Claim::Owned(_)) && !self.client.answers_for(address).await? {
            return cannot_tell("another site of the network, or another program, answers for that part of the host");
        }
        match addresses::why_unlisted(address) {
            Some(why) if claim == Claim::Nobody => cannot_tell(why),
            _ => Ok(claim),
        }
    }

    async fn has_site_at(&self, address: &Url) -> Result<bool, CmsError> {
        match self.guard {
            Guard::Plugin => plugin::has_site_at(&self.client, address).await,
            // The stock REST API knows nothing of the network.
            Guard::Checked => Ok(false),
        }
    }
}
