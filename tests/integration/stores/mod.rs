//! The suite that every store passes, against the real thing, and then what is particular to each.

mod files;
mod ghost;
mod git;
mod rest;
mod wordpress;

use std::fmt::Debug;
use std::path::Path;

use async_trait::async_trait;
use sitemend_config::Config;
use sitemend_page::Page;
use sitemend_stores::{AddressClaim, Store, StoreError, StoredDocument};
use url::Url;

use crate::support::server::request;

/// Has `OLD` once, among what stores like to tidy, escape or lose.
const AWKWARD: &str =
    "<p>OLD caf\u{e9} e\u{301} \u{1f4f7} \\n \\\\ 100% %s $1 {body} &amp; &#8217; \"q\" 'q' -- <b>b</b></p>";

/// A store as its own editors reach it, around the adapter.
#[async_trait(?Send)]
trait StoreFixture {
    async fn open(&self) -> Box<dyn Store>;
    /// Publishes a document, and gives its public page.
    fn add(&self, slug: &str, html: &str) -> Page;
    /// Saves the document with one word changed.
    fn edit(&self, slug: &str, old: &str, new: &str);
    fn unpublish(&self, slug: &str);
    /// The stored body, and everything else about the document that no write may change.
    fn stored(&self, slug: &str) -> (String, String);
}

async fn conforms(store: &impl StoreFixture) {
    let (page, neighbour) = (store.add("first", AWKWARD), store.add("second", AWKWARD));
    let (before, beside) = (store.stored("first"), store.stored("second"));
    let cms = store.open().await;
    cms.prove_guard().await.unwrap();
    cms.check().await.unwrap();
    assert_eq!(store.stored("first"), before, "looking changes nothing");
    let id = cms.locate(&page).await.unwrap();
    assert_ne!(id, cms.locate(&neighbour).await.unwrap());
    let write = async |read: &StoredDocument, body: &str| {
        let version = cms.write(read, body, "Repair").await?;
        cms.publish().await.map(|()| version)
    };

    let original = cms.read(&id).await.unwrap();
    assert_eq!(original.text(), before.0, "a read gives the stored bytes");
    let version = write(&original, &original.text().replace("OLD", "NEW")).await.unwrap();
    assert_eq!(store.stored("first"), (before.0.replace("OLD", "NEW"), before.1.clone()), "only the word changes");
    assert_eq!(store.stored("second"), beside);
    let repaired = cms.read(&id).await.unwrap();
    assert_eq!((&repaired.version, &repaired.untouchable), (&version, &original.untouchable));
    assert_ne!(version, original.version);

    assert!(matches!(write(&original, &original.text().replace("OLD", "TWICE")).await, Err(StoreError::Conflict)));
    write(&repaired, original.text()).await.unwrap();
    assert_eq!(store.stored("first"), before, "writing back is exact");

    let stale = cms.read(&id).await.unwrap();
    store.edit("first", "OLD", "THEIRS");
    assert!(matches!(write(&stale, &stale.text().replace("OLD", "NEW")).await, Err(StoreError::Conflict)));
    assert_eq!(store.stored("first").0, before.0.replace("OLD", "THEIRS"), "an edit survives a stale write");

    let published = cms.read(&id).await.unwrap();
    store.unpublish("first");
    let (draft, as_draft) = (cms.read(&id).await.unwrap(), store.stored("first"));
    assert_ne!(draft.untouchable, published.untouchable);
    for read in [&published, &draft] {
        let outcome = write(read, &read.text().replace("THEIRS", "NEW")).await;
        assert!(matches!(outcome, Err(StoreError::Conflict | StoreError::Refused(_))), "{outcome:?}");
    }
    assert_eq!(store.stored("first"), as_draft, "a draft is neither written nor published");
    assert!(matches!(cms.locate(&page).await, Err(StoreError::Refused(_))));

    assert!(matches!(cms.claim_on(&page.url).await.unwrap(), AddressClaim::Owned(_)), "a draft keeps its address");
    assert_eq!(cms.claim_on(&page.url.join("../never-was/").unwrap()).await.unwrap(), AddressClaim::Nobody);
}

/// Opens the store that a config in `folder` names.
async fn open(folder: &Path, url: &str, section: &str) -> Box<dyn Store> {
    let path = folder.join("sitemend.toml");
    std::fs::write(&path, format!("url = \"{url}\"\n{section}")).unwrap();
    sitemend_stores::open(&Config::load(&path, None).unwrap()).await.unwrap()
}

fn page(url: &str, html: &str) -> Page {
    Page::from_response(Url::parse(url).unwrap(), None, html.as_bytes()).unwrap()
}

/// The page as its server sends it, less the headers, as from a cache that drops them.
fn served(url: &str) -> Page {
    let (status, html) = request("GET", url, None, None);
    assert_eq!(status, 200, "{url}");
    page(url, html.as_str().unwrap())
}

/// Asserts an error of this kind, such as "Refused", whose message has these words.
#[track_caller]
fn fails<T: Debug>(outcome: Result<T, StoreError>, kind: &str, words: &str) {
    let error = outcome.unwrap_err();
    assert!(format!("{error:?}").starts_with(kind) && error.to_string().contains(words), "{error:?}");
}

/// Changes `OLD` to `NEW` in the page's document.
async fn repair(cms: &dyn Store, page: &Page) -> Result<String, StoreError> {
    let read = cms.read(&cms.locate(page).await?).await?;
    cms.write(&read, &read.text().replace("OLD", "NEW"), &format!("Repair {}", page.name())).await
}
