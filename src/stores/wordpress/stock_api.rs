//! `guard = "checked"`: the stock REST API, with a last read in place of a conditional write.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use sitemend_page::Page;

use super::WordPressPost;
use super::block_hooks::is_altered_by_api;
use super::client::{WordPressClient, may_not_edit};
use super::permalinks::{PostLookup, SlugOwner};
use crate::api_client::ApiResponse;
use crate::{StoreError, StoreResult, content_hash};

/// Without the plugin, a page builder shows only in what it renders.
const PAGE_BUILDERS: [(&str, &str); 6] = [
    ("data-elementor-type=", "Elementor"),
    ("fl-builder-content", "Beaver Builder"),
    ("et_pb_section", "Divi"),
    ("vc_row", "WPBakery"),
    ("panel-grid-cell", "SiteOrigin Page Builder"),
    ("brz-root__container", "Brizy"),
];
const DRAFTS_PER_PAGE: usize = 100;
const MAX_DRAFT_PAGES: usize = 100;

/// A post type or a taxonomy.
#[derive(Deserialize)]
struct ContentType {
    rest_base: String,
    rest_namespace: Option<String>,
    #[serde(default)]
    viewable: bool,
}

impl ContentType {
    fn route(&self) -> String {
        format!("/{}/{}", self.rest_namespace.as_deref().unwrap_or("wp/v2"), self.rest_base)
    }
}

/// Lists the post types that this user may edit.
async fn post_types(client: &WordPressClient) -> StoreResult<BTreeMap<String, ContentType>> {
    client.get("/wp/v2/types", &[("context", "edit")]).await?.parse_at("")
}

pub(crate) async fn post_type_of(client: &WordPressClient, page: &Page) -> StoreResult<String> {
    let route = page.api_route().unwrap_or_default();
    let collection = route.rsplit_once('/').unwrap_or_default().0;
    let kind = post_types(client).await?.into_iter().find(|(_, kind)| collection.ends_with(&kind.route()));
    kind.map(|(name, _)| name).ok_or_else(not_offered)
}

fn not_offered() -> StoreError {
    StoreError::refused("the REST API does not let this user edit this type of post")
        .help("Use an editor, or the sitemend plugin.")
}

async fn route_to(client: &WordPressClient, kind: &str, number: u64) -> StoreResult<String> {
    Ok(format!("{}/{number}", post_types(client).await?.get(kind).ok_or_else(not_offered)?.route()))
}

pub(super) async fn read(client: &WordPressClient, kind: &str, number: u64) -> StoreResult<WordPressPost> {
    let install: String = client.index().await.and_then(|index| index.parse_at("/url")).unwrap_or_default();
    let post = read_at(client, &route_to(client, kind, number).await?).await?;
    Ok(WordPressPost { edit: format!("{install}/wp-admin/post.php?post={number}&action=edit"), ..post })
}

async fn read_at(client: &WordPressClient, route: &str) -> StoreResult<WordPressPost> {
    let response = check_error_code(client.get(route, &[("context", "edit")]).await?)?;
    let (status, content): (String, String) = (response.parse_at("/status")?, response.parse_at("/content/raw")?);
    let rendered: String = response.parse_at("/content/rendered")?;
    let (obstacle, obstacle_help) = if status != "publish" {
        (Some(format!("the post is not published (its status is {status})")), None)
    } else if let Some((_, builder)) = PAGE_BUILDERS.iter().find(|(mark, _)| rendered.contains(mark)) {
        let why = format!("the post is made with {builder}, which keeps its own copy of the text");
        (Some(why), Some("Repair it there."))
    } else if response.json["_links"].get("wp:action-unfiltered-html").is_none() {
        let why = "a save by this user would strip or alter some of the post's HTML";
        (Some(why.into()), Some("Give sitemend a user who has the unfiltered_html capability, such as an editor."))
    } else if is_altered_by_api(client, route, &response.json).await? {
        let why = "WordPress's API adds hooked blocks to this post or rewrites its blocks' settings, and a save would \
                   store that for good";
        (
            Some(why.into()),
            Some("Install the sitemend plugin and remove `guard` from [cms], or repair it in the editor."),
        )
    } else {
        (None, None)
    };
    Ok(WordPressPost {
        kind: response.parse_at("/type")?,
        title: response.parse_at::<Option<String>>("/title/raw")?.unwrap_or_default(),
        slug: response.parse_at("/slug")?,
        date: response.parse_at::<Option<String>>("/date_gmt")?.unwrap_or_default(),
        modified: None,
        is_copy: false,
        link: response.parse_at("/link")?,
        edit: response.parse_at("/link")?,
        version: content_hash(&content),
        status,
        content,
        obstacle,
        obstacle_help,
    })
}

pub(super) async fn write(
    client: &WordPressClient,
    kind: &str,
    number: u64,
    version: &str,
    body: &str,
) -> StoreResult<String> {
    let route = route_to(client, kind, number).await?;
    let now = read_at(client, &route).await?;
    if now.version != version {
        return Err(StoreError::Conflict);
    }
    now.ensure_editable()?;
    let saved = check_error_code(client.post(&route, &json!({ "content": body })).await?)?;
    Ok(content_hash(saved.parse_at::<String>("/content/raw")?.as_bytes()))
}

fn check_error_code(response: ApiResponse) -> StoreResult<ApiResponse> {
    match response.text_at("/code").as_str() {
        "rest_forbidden_context" | "rest_cannot_edit" => Err(may_not_edit()),
        "rest_post_invalid_id" => Err(StoreError::refused("the post no longer exists")),
        _ => Ok(response),
    }
}

pub(super) async fn owners(client: &WordPressClient, wanted: &PostLookup) -> StoreResult<Vec<SlugOwner>> {
    let me = client.get("/wp/v2/users/me", &[("context", "edit")]).await?;
    if me.parse_at::<Option<bool>>("/capabilities/edit_others_posts")? != Some(true) {
        return Err(StoreError::refused("the WordPress user cannot see other people's drafts")
            .help("Use an editor, or the sitemend plugin."));
    }
    let slugs = format!("{0},{0}__trashed", wanted.slug);
    let number = wanted.number.map(|number| number.to_string());
    let filters = [("slug", Some(&slugs).filter(|_| !wanted.slug.is_empty())), ("include", number.as_ref())];
    let mut owners = Vec::new();
    for (name, kind) in post_types(client).await?.into_iter().filter(|(_, kind)| kind.viewable) {
        let statuses =
            if name == "attachment" { "inherit,private,trash" } else { "publish,future,draft,pending,private,trash" };
        for filter in filters.iter().filter_map(|(key, value)| Some((*key, (*value)?.as_str()))) {
            owners.extend(list(client, &kind, &[("status", statuses), filter]).await?.iter().map(owner));
        }
        if name != "attachment" {
            owners.extend(unnamed_drafts(client, &kind, &wanted.slug).await?);
        }
    }
    let taxonomies: BTreeMap<String, ContentType> = client.get("/wp/v2/taxonomies", &[]).await?.parse_at("")?;
    for (name, kind) in taxonomies.iter().filter(|(name, _)| *name != "nav_menu" && !wanted.slug.is_empty()) {
        let terms: Vec<Value> = client.get(&kind.route(), &[("slug", &wanted.slug)]).await?.parse_at("")?;
        for term in terms {
            let title = term["name"].as_str().map(String::from);
            owners.push(SlugOwner { kind: name.clone(), title, ..SlugOwner::default() });
        }
    }
    Ok(owners)
}

/// Finds the drafts that would get this slug. A draft has none of its own to search by.
async fn unnamed_drafts(client: &WordPressClient, kind: &ContentType, slug: &str) -> StoreResult<Vec<SlugOwner>> {
    let (mut owners, size) = (Vec::new(), DRAFTS_PER_PAGE.to_string());
    for page in 0..MAX_DRAFT_PAGES {
        let offset = (page * DRAFTS_PER_PAGE).to_string();
        let drafts =
            list(client, kind, &[("status", "draft,pending"), ("per_page", &size), ("offset", &offset)]).await?;
        let will_have_it = |draft: &&Value| {
            let future = percent_encoding::percent_decode_str(draft["generated_slug"].as_str().unwrap_or_default());
            !slug.is_empty() && future.decode_utf8_lossy() == slug
        };
        owners.extend(drafts.iter().filter(will_have_it).map(owner));
        if drafts.len() < DRAFTS_PER_PAGE {
            return Ok(owners);
        }
    }
    Err(StoreError::refused("the site has too many drafts to search").help("Install the sitemend plugin."))
}

async fn list(client: &WordPressClient, kind: &ContentType, filters: &[(&str, &str)]) -> StoreResult<Vec<Value>> {
    let query = [&[("context", "edit"), ("_fields", "type,status,title,link,generated_slug")], filters].concat();
    client.get(&kind.route(), &query).await?.parse_at("")
}

fn owner(post: &Value) -> SlugOwner {
    let text = |pointer| post.pointer(pointer).and_then(Value::as_str).map(String::from);
    let kind = text("/type").unwrap_or_default();
    SlugOwner { kind, status: text("/status"), title: text("/title/raw"), link: text("/link"), former: false }
}
