//! Finds, reads and writes the places other than a post's content, through the plugin. The plugin makes their ids.
//!
//! sitemend changes a shared place only if the page has the same link with the same label, or the same text with the
//! same words around it. So an unused menu is left alone, unless its item is the very same as one that is shown. A rule
//! that objects only within the content changes no title, menu or comment, and a title that you have ignored on its own
//! page stays as it is.
//!
//! The plugin cannot be used to read secrets or change settings:
//!
//! - It knows eight options, and no others: six kinds of widget, the title and the tagline. Inactive widgets are left
//!   out.
//! - It gives one string of a packed value, and never the whole. So an undo record holds no key that is stored beside a
//!   link.
//! - It gives a custom field only once the post's page has been seen to read and print it. To see that, sitemend asks
//!   for the page with `?sitemend-fields=…`. If a cache ignores that query, custom fields are not found.
//! - Where a user cannot edit a place, an editor is told its name and an author nothing. Its shortcodes' attributes and
//!   its blocks' settings, other than a navigation or social link's, are then not searched.
//! - Of Elementor's data it gives only addresses and text, and no form's keys, mail addresses or webhooks.
//! - It never unserializes a value. It edits the string where it stands, with its length and escapes, and refuses a
//!   text that WordPress would read as an object.
//!
//! A user without `unfiltered_html` may store only the HTML that WordPress would let them save there, and only what a
//! field's registered sanitizer would keep. A serialized field that has a sanitizer is held for such a user.
//!
//! A run searches the shared places once for each address or text, and asks about a single post only if those do not
//! explain what its page shows. No search reads all posts' content or all meta.

use std::collections::BTreeMap;
use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;
use sitemend_base::document::{DocumentBody, DocumentId};
use sitemend_base::error::UserError;
use sitemend_page::Syntax;
use url::Url;

use super::client::WordPressClient;
use super::plugin_routes::check_error_code;
use crate::api_client::ApiResponse;
use crate::{DocumentRole, FoundPlace, PlaceQuery, StoreError, StoreResult, StoredDocument, text_from_base64};

const ROUTE: &str = "/sitemend/v1/places";
/// A search follows so many answers, of up to 200 rows each.
const MAX_ANSWERS: usize = 25;

#[derive(Default, Deserialize)]
#[serde(default)]
struct PluginPlace {
    id: String,
    name: String,
    edit: String,
    page: Option<String>,
    label: Option<String>,
    is_shared: bool,
    is_address: bool,
    content: String,
    version: String,
    untouchable: BTreeMap<String, String>,
    obstacle: Option<String>,
}

#[derive(Deserialize)]
struct SearchAnswer {
    places: Vec<PluginPlace>,
    next: Option<[u64; 2]>,
    /// The address at which a post's page proves which custom fields it shows.
    fields: Option<Url>,
}

/// The plugin gives a custom field only with proof that its page shows it. This keeps the proofs, by the field's id.
#[derive(Default)]
pub(super) struct PlaceRoutes(Mutex<BTreeMap<String, String>>);

/// Whether the id is one of the plugin's, such as `title:7`, and not that of a post's content, such as `page/7`.
pub(super) fn is_place(id: &str) -> bool {
    id.contains(':')
}

impl PlaceRoutes {
    /// Searches the places of one post, or without one those that many pages may show.
    pub(super) async fn search(
        &self,
        client: &WordPressClient,
        post: Option<u64>,
        query: &PlaceQuery,
    ) -> StoreResult<Vec<FoundPlace>> {
        let (mut found, mut after, mut fields) = (Vec::new(), [0, 0], None);
        for _ in 0..MAX_ANSWERS {
            let post = post.unwrap_or(0);
            let wanted = json!({ "words": query.words, "is_address": query.is_address, "post": post, "after": after });
            let answer = client.post(&format!("{ROUTE}/search"), &wanted).await?;
            let answer: SearchAnswer = check_error_code(answer)?.parse_at("")?;
            found.extend(answer.places.into_iter().map(PluginPlace::into_found));
            fields = answer.fields;
            let Some(next) = answer.next else { break };
            after = next;
        }
        if let Some(fields) = fields {
            for id in self.prove_fields(client, &fields).await? {
                found.push(self.find(client, &id).await?);
            }
        }
        Ok(found)
    }

    pub(super) async fn find(&self, client: &WordPressClient, id: &str) -> StoreResult<FoundPlace> {
        let read = |proof: String| async move { client.get(ROUTE, &[("id", id), ("proof", &proof)]).await };
        Ok(self.with_proof(client, id, read).await?.parse_at::<PluginPlace>("")?.into_found())
    }

    pub(super) async fn write(
        &self,
        client: &WordPressClient,
        id: &str,
        version: &str,
        body: &str,
    ) -> StoreResult<String> {
        let write = |proof: String| async move {
            let change =
                json!({ "id": id, "proof": proof, "version": version, "content": BASE64_STANDARD.encode(body) });
            client.post(ROUTE, &change).await
        };
        self.with_proof(client, id, write).await?.parse_at("/version")
    }

    /// Sends a request, and once more if the plugin first wants a new proof.
    async fn with_proof<Sent: Future<Output = StoreResult<ApiResponse>>>(
        &self,
        client: &WordPressClient,
        id: &str,
        send: impl Fn(String) -> Sent,
    ) -> StoreResult<ApiResponse> {
        let mut response = send(self.proof_of(id)).await?;
        let fields = response.json["data"]["fields"].as_str().and_then(|address| address.parse().ok());
        if let Some(fields) = fields.filter(|_| response.text_at("/code") == "sitemend_unproven") {
            self.prove_fields(client, &fields).await?;
            response = send(self.proof_of(id)).await?;
        }
        check_error_code(response)
    }

    fn proof_of(&self, id: &str) -> String {
        self.0.lock().unwrap().get(&without_style(id)).cloned().unwrap_or_default()
    }

    /// Returns the ids of the fields that the page shows. A cache that answers with the plain page proves none.
    async fn prove_fields(&self, client: &WordPressClient, address: &Url) -> StoreResult<Vec<String>> {
        let response = client.get_as_reader(address).await?;
        if response.status.is_server_error() || response.status == 429 {
            return Err(response.to_error());
        }
        let proofs: BTreeMap<String, String> = response.parse_at("/proofs").unwrap_or_default();
        self.0.lock().unwrap().extend(proofs.iter().map(|(id, proof)| (without_style(id), proof.clone())));
        Ok(proofs.into_keys().collect())
    }
}

/// Drops the third part of `field:ROW:STYLE:PATH`, which says how the string is escaped and may change with it.
fn without_style(id: &str) -> String {
    id.splitn(4, ':').enumerate().filter(|(index, _)| *index != 2).flat_map(|(_, part)| [part, ":"]).collect()
}

impl PluginPlace {
    fn into_found(self) -> FoundPlace {
        let text = text_from_base64(&self.content);
        let obstacle = self.obstacle.or_else(|| text.is_none().then(|| "it is not stored as UTF-8".into()));
        let obstacle = obstacle.map(|why| {
            let (cause, help) = why.split_once('\n').unwrap_or((&why, ""));
            UserError::new(cause, help.to_owned())
        });
        let document = StoredDocument {
            id: DocumentId::Single(self.id),
            version: self.version,
            body: DocumentBody::Text(text.unwrap_or_default()),
            syntax: if self.is_address { Syntax::Address } else { Syntax::WordPress },
            role: DocumentRole::Place { name: self.name, is_shared: self.is_shared },
            untouchable: self.untouchable,
            edit_at: self.edit,
            published: None,
            origin: None,
        };
        FoundPlace { document, label: self.label, page: self.page.and_then(|page| page.parse().ok()), obstacle }
    }
}

/// Returns the place's document, unless the plugin has withheld its text.
pub(super) fn into_document(place: FoundPlace) -> StoreResult<StoredDocument> {
    match place.obstacle {
        Some(why) if place.document.text().is_empty() => Err(StoreError::Refused(why)),
        _ => Ok(place.document),
    }
}
