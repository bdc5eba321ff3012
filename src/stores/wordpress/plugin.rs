//! The sitemend plugin: its source, and its routes.

use std::io::{Cursor, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use url::{Position, Url};
use zip::write::SimpleFileOptions;

use super::Post;
use super::addresses::{Owner, Wanted};
use super::client::Client;
use crate::CmsError;
use crate::api::Answer;

pub const SOURCE: &str = include_str!("sitemend.php");
const PROTOCOL: u64 = 1;
const INSTALL: &str = "Run `sitemend wordpress-plugin > sitemend.php` and put that file in wp-content/mu-plugins, \
                       or upload and activate the output of `sitemend wordpress-plugin --zip`.";

/// The plugin as Plugins > Add New > Upload takes it.
pub fn zipped() -> anyhow::Result<Vec<u8>> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("sitemend/sitemend.php", SimpleFileOptions::default().unix_permissions(0o644))?;
    archive.write_all(SOURCE.as_bytes())?;
    Ok(archive.finish()?.into_inner())
}

pub(super) async fn check(client: &Client) -> Result<(), CmsError> {
    match understood(client.get("/sitemend/v1/status", &[]).await?)?.part::<u64>("/protocol")? {
        PROTOCOL => Ok(()),
        ..PROTOCOL => Err(CmsError::Setup(format!("the site's sitemend plugin is older than this program\n{INSTALL}"))),
        _ => Err(CmsError::Setup("the site's sitemend plugin is newer than this program\nUpdate sitemend.".into())),
    }
}

/// Sends a post its own content under a version that it never had.
pub(super) async fn prove(client: &Client) -> Result<&'static str, CmsError> {
    for route in ["/wp/v2/posts", "/wp/v2/pages"] {
        let newest: Vec<Value> = client.get(route, &[("_fields", "id"), ("per_page", "10")]).await?.part("")?;
        for number in newest.iter().filter_map(|post| post["id"].as_u64()) {
            let trial = async { write(client, number, "stale", &read(client, number).await?.content).await };
            match trial.await {
                Err(CmsError::Conflict) => return Ok("and refused a stale write"),
                Err(CmsError::Refused(_) | CmsError::Busy(_)) => {}
                Err(error) => return Err(error),
                Ok(_) => {
                    return Err(CmsError::Setup(format!(
                        "the site's sitemend plugin accepted a stale write, so it has been altered\n{INSTALL}"
                    )));
                }
            }
        }
    }
    Ok("but there is no post that this user could try it on")
}

pub(super) async fn read(client: &Client, number: u64) -> Result<Post, CmsError> {
    let mut post: Post = understood(client.get(&format!("/sitemend/v1/documents/{number}"), &[]).await?)?.part("")?;
    let text = BASE64_STANDARD.decode(&post.content).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    post.content =
        text.ok_or_else(|| CmsError::Refused(format!("the post is not stored as UTF-8\nRepair it at {}", post.edit)))?;
    Ok(post)
}

pub(super) async fn write(client: &Client, number: u64, version: &str, body: &str) -> Result<String, CmsError> {
    let change = json!({ "version": version, "content": BASE64_STANDARD.encode(body) });
    understood(client.post(&format!("/sitemend/v1/documents/{number}"), &change).await?)?.part("/version")
}

pub(super) async fn owners(client: &Client, wanted: &Wanted) -> Result<Vec<Owner>, CmsError> {
    let query = [("slug", wanted.slug.as_str()), ("post", &wanted.number.unwrap_or(0).to_string())];
    understood(client.get("/sitemend/v1/owners", &query).await?)?.part("")
}

/// A plugin from before it knew of networks gives no answer, which counts as no.
pub(super) async fn has_site_at(client: &Client, address: &Url) -> Result<bool, CmsError> {
    let host = &address[Position::BeforeHost..Position::AfterPort];
    let status = understood(client.get("/sitemend/v1/status", &[("host", host)]).await?)?;
    Ok(status.part::<Option<bool>>("/has_site")?.unwrap_or_default())
}

fn understood(answer: Answer) -> Result<Answer, CmsError> {
    let message = answer.says("/message");
    Err(match answer.says("/code").as_str() {
        "sitemend_conflict" => CmsError::Conflict,
        "sitemend_locked" => CmsError::Busy(message),
        "sitemend_refused" | "sitemend_missing" => CmsError::Refused(message),
        "sitemend_database" => CmsError::Unavailable(format!("WordPress says that {message}")),
        "rest_forbidden" => {
            CmsError::Refused("the WordPress user may not edit this post\nGive that user the Editor role.".into())
        }
        "rest_no_route" => CmsError::Setup(format!(
            "the sitemend plugin is not installed, and without it WordPress cannot refuse a stale write\n{INSTALL}"
        )),
        _ => return Ok(answer),
    })
}
