//! The sitemend plugin: its source, and its routes.

use std::io::{Cursor, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use url::{Position, Url};
use zip::write::SimpleFileOptions;

use super::WordPressPost;
use super::client::WordPressClient;
use super::permalinks::{PostLookup, SlugOwner};
use crate::StoreError;
use crate::api_client::ApiResponse;

pub const SOURCE: &str = include_str!("sitemend.php");
const PROTOCOL: u64 = 1;
const INSTALL_HELP: &str = "Run `sitemend wordpress-plugin > sitemend.php` and put that file in wp-content/mu-plugins, \
                       or upload and activate the output of `sitemend wordpress-plugin --zip`.";

/// The plugin as Plugins > Add New > Upload takes it.
pub fn zipped() -> anyhow::Result<Vec<u8>> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("sitemend/sitemend.php", SimpleFileOptions::default().unix_permissions(0o644))?;
    archive.write_all(SOURCE.as_bytes())?;
    Ok(archive.finish()?.into_inner())
}

pub(super) async fn check(client: &WordPressClient) -> Result<(), StoreError> {
    match check_error_code(client.get("/sitemend/v1/status", &[]).await?)?.parse_at::<u64>("/protocol")? {
        PROTOCOL => Ok(()),
        ..PROTOCOL => {
            Err(StoreError::Setup(format!("the site's sitemend plugin is older than this program\n{INSTALL_HELP}")))
        }
        _ => Err(StoreError::Setup("the site's sitemend plugin is newer than this program\nUpdate sitemend.".into())),
    }
}

/// Sends a post its own content under a version that it never had.
pub(super) async fn prove(client: &WordPressClient) -> Result<&'static str, StoreError> {
    for route in ["/wp/v2/posts", "/wp/v2/pages"] {
        let newest: Vec<Value> = client.get(route, &[("_fields", "id"), ("per_page", "10")]).await?.parse_at("")?;
        for number in newest.iter().filter_map(|post| post["id"].as_u64()) {
            let trial = async { write(client, number, "stale", &read(client, number).await?.content).await };
            match trial.await {
                Err(StoreError::Conflict) => return Ok("and refused a stale write"),
                Err(StoreError::Refused(_) | StoreError::Busy(_)) => {}
                Err(error) => return Err(error),
                Ok(_) => {
                    return Err(StoreError::Setup(format!(
                        "the site's sitemend plugin accepted a stale write, so it has been altered\n{INSTALL_HELP}"
                    )));
                }
            }
        }
    }
    Ok("but there is no post that this user could try it on")
}

pub(super) async fn read(client: &WordPressClient, number: u64) -> Result<WordPressPost, StoreError> {
    let mut post: WordPressPost =
        check_error_code(client.get(&format!("/sitemend/v1/documents/{number}"), &[]).await?)?.parse_at("")?;
    let text = BASE64_STANDARD.decode(&post.content).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    post.content = text
        .ok_or_else(|| StoreError::Refused(format!("the post is not stored as UTF-8\nRepair it at {}", post.edit)))?;
    Ok(post)
}

pub(super) async fn write(
    client: &WordPressClient,
    number: u64,
    version: &str,
    body: &str,
) -> Result<String, StoreError> {
    let change = json!({ "version": version, "content": BASE64_STANDARD.encode(body) });
    check_error_code(client.post(&format!("/sitemend/v1/documents/{number}"), &change).await?)?.parse_at("/version")
}

pub(super) async fn owners(client: &WordPressClient, wanted: &PostLookup) -> Result<Vec<SlugOwner>, StoreError> {
    let query = [("slug", wanted.slug.as_str()), ("post", &wanted.number.unwrap_or(0).to_string())];
    check_error_code(client.get("/sitemend/v1/owners", &query).await?)?.parse_at("")
}

/// A plugin from before it knew of networks gives no answer, which counts as no.
pub(super) async fn has_site_at(client: &WordPressClient, address: &Url) -> Result<bool, StoreError> {
    let host = &address[Position::BeforeHost..Position::AfterPort];
    let status = check_error_code(client.get("/sitemend/v1/status", &[("host", host)]).await?)?;
    Ok(status.parse_at::<Option<bool>>("/has_site")?.unwrap_or_default())
}

fn check_error_code(answer: ApiResponse) -> Result<ApiResponse, StoreError> {
    let message = answer.text_at("/message");
    Err(match answer.text_at("/code").as_str() {
        "sitemend_conflict" => StoreError::Conflict,
        "sitemend_locked" => StoreError::Busy(message),
        "sitemend_refused" | "sitemend_missing" => StoreError::Refused(message),
        "sitemend_database" => StoreError::Unavailable(format!("WordPress says that {message}")),
        "rest_forbidden" => {
            StoreError::Refused("the WordPress user may not edit this post\nGive that user the Editor role.".into())
        }
        "rest_no_route" => StoreError::Setup(format!(
            "the sitemend plugin is not installed, and without it WordPress cannot refuse a stale write\n{INSTALL_HELP}"
        )),
        _ => return Ok(answer),
    })
}
