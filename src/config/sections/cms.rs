//! The `[cms]` section.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use sitemend_base::error::UserError;
use sitemend_base::settings::command_line::CommandLine;
use sitemend_base::settings::secret::{Secret, TextOrSecret};
use sitemend_base::settings::values::SiteUrl;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum CmsConfig {
    /// WordPress, through its REST API and the sitemend plugin.
    WordPress(WordPressConfig),
    /// Ghost, through its Admin API.
    Ghost(GhostConfig),
    /// A folder of Markdown, MDX, reStructuredText or HTML sources on this machine.
    Files(FilesConfig),
    /// Sources in a git repository. Each repair is a commit, and each run makes one push, which is never forced.
    Git(GitConfig),
    /// Any CMS with a JSON API that can refuse a stale write.
    ///
    /// Places in JSON are JSON Pointers, such as `/data/0/id`. Values are escaped as they go into a URL, and no
    /// placeholder may stand in a host.
    Rest(Box<RestConfig>),
}

impl CmsConfig {
    /// Returns what lets its holder write to the store: a password or key, and the values of any headers.
    pub fn credentials(&self) -> (Option<&Secret>, Vec<&TextOrSecret>) {
        match self {
            Self::WordPress(store) => (Some(&store.password), Vec::new()),
            Self::Ghost(store) => (Some(&store.key), Vec::new()),
            Self::Rest(store) => (store.password.as_ref(), store.headers.values().collect()),
            Self::Files(_) | Self::Git(_) => (None, Vec::new()),
        }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct WordPressConfig {
    /// An editor, or an administrator to reach menus, widgets and templates too.
    pub user: String,
    /// That user's application password.
    pub password: Secret,
    /// What keeps a repair from overwriting an edit. Default: "plugin".
    ///
    /// With "checked", sitemend needs no plugin, and has these weaknesses:
    ///
    /// - **An edit saved between sitemend's last read and its save is overwritten.** The gap is about one request long.
    ///   The lost text survives only in the post's revisions.
    /// - It cannot see that someone has the post open, and reaches only a post's content.
    /// - A post that the REST API shows with hooked blocks (WordPress 6.8 and later) is held, as a save would store
    ///   them for good.
    /// - The save moves the modified date, makes a revision, runs every save hook and may send pingbacks.
    /// - The user must have `unfiltered_html`, and custom types must have `show_in_rest`.
    /// - It recognises only Elementor, Beaver Builder, Divi, WPBakery, SiteOrigin and Brizy, by what they render. It
    ///   knows no old slugs, no other domains of a network and no drafts of a type without `show_in_rest`. It searches
    ///   at most 10,000 drafts of a type.
    /// - It neither asks WordPress where a page went, nor adds redirects.
    #[serde(default)]
    pub guard: WordPressWriteGuard,
    /// The root of the REST API, such as "https://cms.example.com/wp-json/". Default: the one that the page at `url`
    /// names, if it is on the same host.
    ///
    /// Requests to it carry the `[crawl]` headers and cookies.
    pub api: Option<SiteUrl>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum WordPressWriteGuard {
    /// The sitemend plugin compares and writes in one step.
    #[default]
    Plugin,
    /// Reads again just before an ordinary save. An edit that lands between the two is lost.
    Checked,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct GhostConfig {
    /// The Admin API key of a custom integration.
    pub key: Secret,
    /// The "API URL" that the integration's page shows. On Ghost(Pro) that is the `ghost.io` address. Default: `url`.
    pub api: Option<SiteUrl>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct FilesConfig {
    /// The folder of the sources, such as Hugo's `content`, or of the whole project.
    pub root: PathBuf,
    /// Rebuilds the site, once after a run that wrote. It runs in the config's folder.
    ///
    /// If it fails, the run's changes are taken back.
    ///
    /// Without it, `heal DIR` runs the generator's usual command, which must write to that folder.
    pub build: Option<CommandLine>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct GitConfig {
    /// The repository's URL or path. Nothing is pushed anywhere else.
    ///
    /// sitemend runs your `git`, so it logs in as you do. A token in the address is refused. Commits carry your git
    /// identity, or `sitemend <sitemend@localhost>` where there is none. git refuses a push to the checked-out branch
    /// of a repository that is not bare. Use `review-branch` there.
    pub remote: GitRemote,
    /// The branch that the site is built from. Default: the remote's default branch.
    pub branch: Option<String>,
    /// Push to this branch instead, for a person to merge.
    ///
    /// A review branch that is still open gets further commits, and `branch` is merged into it. Once it is merged or
    /// deleted, the next repairs start from `branch` again. If the two clash, sitemend stops and asks you to merge or
    /// delete it.
    ///
    /// Whoever can push to the review branch could change a build script there, so sitemend never runs such commits.
    /// They stay on the branch, and repairs are pushed on top of them. Until they are merged:
    ///
    /// - `build` and `after-push` run on `branch` plus sitemend's own commits.
    /// - If a repair does not apply without those commits, it cannot be built, and the push waits.
    /// - A fixer waits.
    ///
    /// A commit counts as sitemend's only if this `state` folder's clone made it. Its author's name does not matter.
    pub review_branch: Option<String>,
    /// The folder of the sources within the repository. Default: its top.
    #[serde(default)]
    pub root: PathBuf,
    /// Must pass before a push. It runs at the top of sitemend's own clone.
    ///
    /// Git's hooks do not run. Submodules are not fetched: if the build needs them, start it with
    /// `git submodule update --init`. What the repository ignores, such as `node_modules`, stays in the clone between
    /// builds.
    pub build: Option<CommandLine>,
    /// Runs in the clone after a push, for instance to open a pull request.
    ///
    /// It gets `SITEMEND_BRANCH` (what was pushed to), `SITEMEND_BASE` (`branch`) and `SITEMEND_COMMIT`. A relative
    /// program path starts at the config's folder. If it fails, each later run tries it again until it succeeds, so it
    /// should be safe to repeat.
    pub after_push: Option<CommandLine>,
}

/// A repository's URL or path, with no password in it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct GitRemote(pub String);

impl TryFrom<String> for GitRemote {
    type Error = UserError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        // Over HTTP, a token is often given as the user's name.
        let has_login =
            |url: url::Url| url.password().is_some() || url.scheme().starts_with("http") && url.username() != "";
        match text.trim() {
            text if text.is_empty() || text.starts_with('-') => {
                Err("`remote` is not a repository's URL or path".into())
            }
            text if text.parse().is_ok_and(has_login) => Err(UserError::new(
                "`remote` may not hold a user name, password or token",
                "use an SSH key or a git credential helper",
            )),
            text => Ok(Self(text.into())),
        }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct RestConfig {
    /// Sent with every request to the API, such as `Authorization`.
    #[serde(default)]
    pub headers: BTreeMap<String, TextOrSecret>,
    /// For HTTP Basic authentication, with `password`.
    pub user: Option<String>,
    /// That user's password.
    pub password: Option<Secret>,
    /// The id of a published document on which `sitemend doctor` proves that a stale write is refused.
    ///
    /// Many APIs accept a version and ignore it. So nothing is repaired until `doctor` has:
    ///
    /// 1. saved a copy of the document as `rest-test-document.json` in the `state` folder,
    /// 2. added `<!-- sitemend -->` to the end of the text, and seen the write and the next read name the same version,
    /// 3. sent the original text under the version from before that, and seen it refused as `conflict` describes,
    /// 4. put the original text back, and found it and the `keep` values unchanged, and no other text field wiped.
    ///
    /// These are real writes, in any `mode`, and they show in the document's history. The result is kept in the `state`
    /// folder, and lapses when `[cms.read]` or `[cms.write]` changes.
    ///
    /// If `doctor` is cut off, run it again: it puts the text back first, and until then nothing is repaired. If the
    /// CMS has altered the document, or someone has edited it since, `doctor` fails and names the file that holds the
    /// copy.
    ///
    /// The proof shows that the API checks versions. It cannot show that the check and the write are one atomic step.
    pub test_document: Option<String>,
    /// Where a person edits a document. May hold `{id}`.
    pub edit_url: Option<String>,
    pub find: RestFind,
    pub read: RestRead,
    pub write: RestWrite,
}

/// How to ask which documents, of any status, have an address.
///
/// A page is repaired only if exactly one document is found, and the page shows over two thirds of its words, mostly in
/// order. A tag's, category's or author's page is matched only by `{path}`, as it may end like a post and show all of
/// it.
///
/// The search must find drafts too, because a link to a dead address is kept while a document has that address. A link
/// is also kept where the search cannot tell: for a file, a listing, and an address with a query or a number at its
/// end.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct RestFind {
    /// Holds `{slug}` (the address's last segment, less `.html`) or `{path}` (without its outer slashes).
    pub url: String,
    /// Where the answer has its list of documents. Default: the answer is the list, or the one document.
    ///
    /// A 404 in JSON means that there is none.
    #[serde(default)]
    pub results: JsonPointer,
    /// Where each of them has its id.
    pub id: JsonPointer,
}

/// How to read a document.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct RestRead {
    /// Holds `{id}`.
    pub url: String,
    /// Where the answer has the document's text.
    pub body: JsonPointer,
    /// The language of that text. Default: "html".
    #[serde(default)]
    pub syntax: RestSyntax,
    /// How the text is packed into its JSON string. Default: "plain".
    #[serde(default)]
    pub codec: RestBodyEncoding,
    /// Where the answer has the version: `{ header = "ETag" }` or `{ pointer = "/rev" }`.
    ///
    /// A proxy that compresses an answer may turn the ETag `"7"` into `W/"7"` or `"7-gzip"`. sitemend asks for
    /// uncompressed answers, and takes all of these as one version. If the API refuses the altered form, the write is
    /// sent once more with the plain one.
    pub version: VersionLocation,
    /// What marks a published document, such as `{ pointer = "/status", equals = "live" }`. No other is written.
    /// Default: every document is one.
    pub published: Option<JsonCondition>,
    /// Other values that a write must leave as they are, such as the title and the dates.
    #[serde(default)]
    pub keep: Vec<JsonPointer>,
}

/// How to replace a document's text, on condition of its version.
///
/// A CMS that needs a second request to publish can get it from `[heal] after-write`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct RestWrite {
    /// The request's method. Default: "PUT".
    #[serde(default)]
    pub method: RestMethod,
    /// May hold `{id}` and `{version}`. Default: the URL for reading.
    pub url: Option<String>,
    /// Their values may hold `{id}` and `{version}`.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// The request's JSON, whose strings may hold `{body}`, `{id}`, `{version}` and `{summary}`.
    /// Default: the document as it was read, with the new text.
    ///
    /// A placeholder that stands alone keeps its type.
    pub json: Option<serde_json::Value>,
    /// Where the answer has the new version. Default: as for reading, or else the document is read again.
    pub version: Option<VersionLocation>,
    /// How the refusal of a stale write looks. Default: status 409 or 412.
    #[serde(default)]
    pub conflict: RestConflict,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct RestConflict {
    /// Any of these statuses.
    #[serde(default)]
    pub status: Vec<u16>,
    /// Or this value in the answer, whatever its status, such as
    /// `{ pointer = "/error/code", equals = "editconflict" }`.
    pub body: Option<JsonCondition>,
}

impl Default for RestConflict {
    fn default() -> Self {
        Self { status: vec![409, 412], body: None }
    }
}

/// Where an answer has the document's version.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum VersionLocation {
    /// In this header.
    Header(String),
    /// At this place in the JSON.
    Pointer(JsonPointer),
}

/// A value at a place in an answer's JSON.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JsonCondition {
    /// The place, as a JSON Pointer.
    pub pointer: JsonPointer,
    /// The value that is there.
    pub equals: serde_json::Value,
}

/// A JSON Pointer, such as "/data/0/id".
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct JsonPointer(pub String);

impl TryFrom<String> for JsonPointer {
    type Error = UserError;

    fn try_from(text: String) -> Result<Self, UserError> {
        if !text.is_empty() && !text.starts_with('/') {
            let help = format!("write it like \"/{}\"", text.replace('.', "/"));
            return Err(UserError::new(format!("`{text}` is not a JSON Pointer"), help));
        }
        Ok(Self(text))
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RestSyntax {
    #[default]
    Html,
    Markdown,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RestBodyEncoding {
    #[default]
    Plain,
    Base64,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum RestMethod {
    #[default]
    #[serde(alias = "put")]
    Put,
    #[serde(alias = "patch")]
    Patch,
    #[serde(alias = "post")]
    Post,
}
