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
    /// A folder of Markdown or HTML sources.
    Files(FilesConfig),
    /// Markdown or HTML sources in a git repository.
    Git(GitConfig),
    /// Any CMS with a JSON API that can refuse a stale write.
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
    /// An editor or administrator.
    pub user: String,
    /// That user's application password.
    pub password: Secret,
    /// What keeps a repair from overwriting an edit. Default: "plugin".
    #[serde(default)]
    pub guard: WordPressWriteGuard,
    /// The root of the REST API. Default: the one that the site's first page names.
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
    /// The "API URL" that the integration's page shows. Default: the site's address.
    pub api: Option<SiteUrl>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct FilesConfig {
    /// The folder of the sources, such as Hugo's `content`, or of the whole project.
    pub root: PathBuf,
    /// Rebuilds the site after a run that wrote. It runs in the config's folder.
    pub build: Option<CommandLine>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct GitConfig {
    /// The repository's URL or path. Nothing is pushed anywhere else.
    pub remote: GitRemote,
    /// The branch that the site is built from. Default: the remote's default branch.
    pub branch: Option<String>,
    /// Push to this branch instead, for a person to merge.
    pub review_branch: Option<String>,
    /// The folder of the sources within the repository. Default: its top.
    #[serde(default)]
    pub root: PathBuf,
    /// Must pass before a push. It runs at the top of sitemend's own clone.
    pub build: Option<CommandLine>,
    /// Runs in the clone after a push, for instance to open a pull request.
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
    pub test_document: Option<String>,
    /// Where a person edits a document. May hold `{id}`.
    pub edit_url: Option<String>,
    pub find: RestFind,
    pub read: RestRead,
    pub write: RestWrite,
}

/// How to ask which documents, of any status, have an address.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct RestFind {
    /// May hold `{slug}` (the address's last segment) and `{path}`.
    pub url: String,
    /// Where the answer has its list of documents. Default: the answer is the list, or the one document.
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
    pub version: VersionLocation,
    /// What marks a published document. Default: every document is one.
    pub published: Option<JsonCondition>,
    /// Other values that a write must leave as they are, such as the title and the dates.
    #[serde(default)]
    pub keep: Vec<JsonPointer>,
}

/// How to replace a document's text, on condition of its version.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct RestWrite {
    /// Default: "PUT".
    #[serde(default)]
    pub method: RestMethod,
    /// May hold `{id}` and `{version}`. Default: the URL for reading.
    pub url: Option<String>,
    /// Their values may hold `{version}`.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// The request's JSON, whose strings may hold `{body}`, `{id}`, `{version}` and `{summary}`.
    /// Default: the document as it was read, with the new text.
    pub json: Option<serde_json::Value>,
    /// Where the answer has the new version. Default: as for reading.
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
    /// Or this value in the answer, whatever its status.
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
