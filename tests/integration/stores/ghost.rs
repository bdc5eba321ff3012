use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::support::ghost::Ghost;

impl Ghost {
    fn save(&self, slug: &str, field: &str, value: Value) {
        let post = self.stored(slug);
        let change = json!({ "posts": [{ field: value, "updated_at": post["updated_at"] }] });
        self.admin("PUT", &format!("posts/{}/", post["id"].as_str().unwrap()), change);
    }
}

#[async_trait(?Send)]
impl StoreFixture for Ghost {
    async fn open(&self) -> Box<dyn Store> {
        open(TempDir::new().unwrap().path(), &self.url, &self.cms_section()).await
    }

    fn add(&self, slug: &str, html: &str) -> Page {
        served(self.post(slug, html)["url"].as_str().unwrap())
    }

    fn edit(&self, slug: &str, old: &str, new: &str) {
        self.save(slug, "lexical", StoreFixture::stored(self, slug).0.replace(old, new).into());
    }

    fn unpublish(&self, slug: &str) {
        self.save(slug, "status", "draft".into());
    }

    fn stored(&self, slug: &str) -> (String, String) {
        let mut post = Ghost::stored(self, slug);
        let body = post["lexical"].as_str().unwrap().into();
        post.as_object_mut().unwrap().retain(|key, _| {
            !matches!(key.as_str(), "lexical" | "updated_at" | "excerpt" | "authors" | "primary_author")
        });
        post.sort_all_objects();
        (body, post.to_string())
    }
}

#[tokio::test]
async fn the_store_conforms_and_names_what_it_cannot_do() {
    let ghost = Ghost::start();
    conforms(&ghost).await;
    let cms = ghost.open().await;

    // Two saves within a second share Ghost's own version.
    for round in 0..3 {
        let slug = format!("quick-{round}");
        let post = ghost.post(&slug, "<p>OLD</p>");
        let read = cms
            .read(&sitemend_base::document::DocumentId::Single(format!("posts/{}", post["id"].as_str().unwrap())))
            .await
            .unwrap();
        ghost.edit(&slug, "OLD", "THEIRS");
        fails(cms.write(&read, &read.text().replace("OLD", "NEW"), "").await, "Conflict", "");
    }

    let about = json!({ "title": "Über", "slug": "about-us", "html": "<p>OLD</p>", "status": "published" });
    ghost.admin("POST", "pages/?source=html", json!({ "pages": [about] }));
    let address = format!("{}about-us/", ghost.url);
    repair(&*cms, &served(&address)).await.unwrap();
    assert!(served(&address).text.contains("NEW"));
    fails(cms.locate(&served(&ghost.url)).await, "Refused", "no published post or page");
    let claim = async |path: &str| cms.claim_on(&Url::parse(&format!("{}{path}", ghost.url)).unwrap()).await;
    assert_eq!(claim("a%20b/").await.unwrap(), AddressClaim::Nobody);
    assert!(matches!(claim("about-us/amp/").await.unwrap(), AddressClaim::Owned(_)));
    for path in ["a%20b.pdf", "content/files/2020/prices", "p/0c6f3a52-7f0e-4c59-9d3b-6a1f1c2d3e4f/"] {
        fails(claim(path).await, "Refused", "no list of its files");
    }

    // Ghost converts what its API is given, so an old post has to be planted.
    ghost.post("legacy", "<p>OLD</p>");
    ghost.sql("UPDATE posts SET lexical = NULL, mobiledoc = '{}' WHERE slug = 'legacy'");
    fails(cms.locate(&page(&format!("{}legacy/", ghost.url), "")).await, "Refused", "old format");

    let folder = TempDir::new().unwrap();
    let (id, secret) = ghost.key().split_once(':').unwrap();
    for wrong in [format!("{id}:{}", "0".repeat(64)), format!("{}:{secret}", "0".repeat(24))] {
        std::fs::write(folder.path().join("key"), wrong).unwrap();
        let cms = open(folder.path(), &ghost.url, "[cms]\nkind = 'ghost'\nkey = { file = 'key' }").await;
        fails(cms.check().await, "Setup", "refused the key");
    }
}
