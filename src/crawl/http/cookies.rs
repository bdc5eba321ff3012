//! A cookie of a login, in the form in which Chrome gives and takes it.

use serde::{Deserialize, Serialize};

/// It has no `Debug`: its value is a secret.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BrowserCookie {
    pub name: String,
    pub value: String,
    /// Starts with a dot if subdomains get it too.
    pub domain: String,
    pub path: String,
    pub secure: bool,
    http_only: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    same_site: Option<String>,
}
