//! The `[cms]` section.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::secret::Secret;
use super::values::CommandLine;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Cms {
    /// WordPress, through its REST API and the sitemend plugin.
    WordPress(WordPress),
    /// A folder of Markdown or HTML sources.
    Files(Files),
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct WordPress {
    /// An editor or administrator.
    pub user: String,
    /// That user's application password.
    pub password: Secret,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Files {
    /// The folder of the sources, such as Hugo's `content`.
    pub root: PathBuf,
    /// Rebuilds the site after a write. It runs in the config's folder.
    pub build: Option<CommandLine>,
}
