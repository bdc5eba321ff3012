//! Requests to the routes of the sitemend plugin.
//!
//! The plugin has these routes:
//!
//! | route under `sitemend/v1` | does | needs |
//! | --- | --- | --- |
//! | `GET /status?host=` | gives the plugin's protocol number, what the user cannot edit, and whether a site of the network lives at that host | leave to edit posts or pages |
//! | `GET /documents/ID` | gives the stored content in base64, and its SHA-256 as the version | leave to edit that post |
//! | `POST /documents/ID` | replaces the content if the version still holds; else 409 | leave to edit that post |
//! | `POST /places/search` | finds the other places that hold an address or a text | leave to edit posts or pages; a place's text only with leave to edit it |
//! | `GET /places?id=`, `POST /places` | read and write one of them, as `documents` does | WordPress's own capability for that place |
//! | `GET /owners?slug=&post=` | lists the posts of any status, and the terms, that have or had a slug | leave to edit published posts or pages; titles only of what the user may read |
//! | `GET /leads?links[]=` | gives the evidence for up to 25 dead addresses | leave to edit published posts or pages; an Editor for Redirection's rules |
//! | `GET /redirects?after=` | lists the redirects that sitemend has added, 1,000 at a time | an Editor |
//! | `POST /redirects` | takes `remove`, a list of paths, and `add`, a list of `{from, to}`, with up to 100 of each | an Editor |
//! | `POST /findings/ID` | judges an editor's unsaved post, and stores nothing | leave to edit that post |

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use url::{Position, Url};

use super::WordPressPost;
use super::client::{WordPressClient, may_not_edit};
use super::permalinks::{PostLookup, SlugOwner};
use crate::api_client::ApiResponse;
use crate::{StoreError, StoreResult, text_from_base64};

pub const PROTOCOL: u64 = 2;
const INSTALL_HELP: &str = "Run `sitemend wordpress-plugin > sitemend.php` and put that file in wp-content/mu-plugins, \
                       or upload and activate the output of `sitemend wordpress-plugin --zip`.";

/// Fails unless the plugin is of this version. Returns the kinds of place that the user cannot edit, in words.
pub(super) async fn check(client: &WordPressClient) -> StoreResult<Vec<String>> {
    let status = get(client, "status", &[]).await?;
    let (age, help) = match status.parse_at::<u64>("/protocol")? {
        PROTOCOL => return status.parse_at("/out_of_reach"),
        ..PROTOCOL => ("older", format!("Update it. {INSTALL_HELP}")),
        _ => ("newer", "Update sitemend.".into()),
    };
    Err(StoreError::setup(format!("the site's sitemend plugin is {age} than this program")).help(help))
}

/// Sends a post its own content under a version that it never had.
pub(super) async fn prove(client: &WordPressClient) -> StoreResult<&'static str> {
    for route in ["/wp/v2/posts", "/wp/v2/pages"] {
        let newest: Vec<Value> = client.get(route, &[("_fields", "id"), ("per_page", "10")]).await?.parse_at("")?;
        for number in newest.iter().filter_map(|post| post["id"].as_u64()) {
            let trial = async { write(client, number, "stale", &read(client, number).await?.content).await };
            match trial.await {
                Err(StoreError::Conflict) => return Ok("and keeps sitemend from overwriting an edit"),
                Err(StoreError::Refused(_) | StoreError::Busy(_)) => {}
                Err(error) => return Err(error),
                Ok(_) => {
                    let cause = "the site's sitemend plugin accepted a stale write, so it has been altered";
                    return Err(StoreError::setup(cause).help(INSTALL_HELP));
                }
            }
        }
    }
    Ok("but there is no post that this user could try it on")
}

pub(super) async fn read(client: &WordPressClient, number: u64) -> StoreResult<WordPressPost> {
    let mut post: WordPressPost = get(client, &format!("documents/{number}"), &[]).await?.parse_at("")?;
    post.content = text_from_base64(&post.content).ok_or_else(|| {
        StoreError::refused("the post is not stored as UTF-8").help(format!("Repair it at {}", post.edit))
    })?;
    Ok(post)
}

pub(super) async fn write(client: &WordPressClient, number: u64, version: &str, body: &str) -> StoreResult<String> {
    let change = json!({ "version": version, "content": BASE64_STANDARD.encode(body) });
    check_error_code(client.post(&format!("/sitemend/v1/documents/{number}"), &change).await?)?.parse_at("/version")
}

pub(super) async fn owners(client: &WordPressClient, wanted: &PostLookup) -> StoreResult<Vec<SlugOwner>> {
    let query = [("slug", wanted.slug.as_str()), ("post", &wanted.number.unwrap_or(0).to_string())];
    get(client, "owners", &query).await?.parse_at("")
}

/// Whether the network has a site on the address's host. An older plugin gives no answer, which counts as no.
pub(super) async fn has_site_at(client: &WordPressClient, address: &Url) -> StoreResult<bool> {
    let host = &address[Position::BeforeHost..Position::AfterPort];
    Ok(get(client, "status", &[("host", host)]).await?.parse_at::<Option<bool>>("/has_site")?.unwrap_or_default())
}

async fn get(client: &WordPressClient, route: &str, query: &[(&str, &str)]) -> StoreResult<ApiResponse> {
    check_error_code(client.get(&format!("/sitemend/v1/{route}"), query).await?)
}

pub(super) fn check_error_code(response: ApiResponse) -> StoreResult<ApiResponse> {
    let message = response.text_at("/message");
    Err(match response.text_at("/code").as_str() {
        "sitemend_conflict" => StoreError::Conflict,
        "sitemend_locked" => StoreError::busy(message),
        "sitemend_refused" | "sitemend_missing" | "sitemend_unproven" => StoreError::refused(message),
        "sitemend_database" => StoreError::unavailable(format!("WordPress says that {message}")),
        "rest_forbidden" => may_not_edit(),
        "rest_no_route" => {
            let cause =
                "the sitemend plugin is not installed or is too old, and WordPress itself cannot refuse a stale write";
            StoreError::setup(cause).help(format!("Install it, or update it. {INSTALL_HELP}"))
        }
        _ => return Ok(response),
    })
}
