//! Who has made a request, and which sites they may see. The guards in `access` give each request its [`Caller`].

use std::sync::Arc;

use anyhow::Result;
use axum::http::StatusCode;
use serde::Serialize;
use sitemend_config::blocking_task::run_blocking;
use tracing::warn;
use utoipa::ToSchema;

use super::{ApiError, ApiResult};
use crate::site_registry::SiteRegistry;
use crate::site_tokens::{self, TokenKind};
use crate::watched_site::WatchedSite;

/// `owner`: the daemon's token. `local`: no token, from this machine. The others are a site's own tokens.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum AccessLevel {
    Owner,
    Local,
    Deciding,
    ReadOnly,
    Agent,
}

#[derive(Clone)]
pub(super) struct Caller {
    pub access: AccessLevel,
    /// The one site that their credential opens. None if it opens all.
    site: Option<String>,
    /// The name of their site token, for the log.
    pub token_name: Option<String>,
}

impl Caller {
    pub(super) const OWNER: Self = Self { access: AccessLevel::Owner, site: None, token_name: None };
    pub(super) const LOCAL: Self = Self { access: AccessLevel::Local, site: None, token_name: None };

    /// Returns the CMS that has shown this site's `webhook-secret`, which only `check` and `lint` take.
    pub(super) fn cms_of(site: &str) -> Self {
        Self { access: AccessLevel::Deciding, site: Some(site.into()), token_name: None }
    }

    /// Finds the site whose token this is. A file of tokens that cannot be read shuts out only that site's callers.
    pub(super) async fn with_site_token(sites: &SiteRegistry, shown: &str) -> Result<Option<Self>> {
        let configs: Vec<_> = sites.all().iter().map(|site| (site.name.clone(), site.config())).collect();
        let shown = shown.to_owned();
        run_blocking(move || {
            for (site, config) in configs {
                match site_tokens::find(&config, &shown) {
                    Ok(None) => {}
                    Ok(Some(token)) => {
                        let access = match token.kind {
                            TokenKind::ReadOnly => AccessLevel::ReadOnly,
                            TokenKind::Deciding => AccessLevel::Deciding,
                            TokenKind::Agent => AccessLevel::Agent,
                        };
                        return Ok(Some(Self { access, site: Some(site), token_name: Some(token.name) }));
                    }
                    Err(error) => warn!(event = "tokens not read", site, "{error:#}"),
                }
            }
            Ok(None)
        })
        .await
    }

    pub(super) fn is_confined_to_one_site(&self) -> bool {
        self.site.is_some()
    }

    pub(super) fn may_see(&self, site: &str) -> bool {
        self.site.as_ref().is_none_or(|own| own == site)
    }

    pub(super) fn visible_sites(&self, sites: &SiteRegistry) -> Vec<Arc<WatchedSite>> {
        sites.all().into_iter().filter(|site| self.may_see(&site.name)).collect()
    }

    pub(super) fn ensure_not_read_only(&self) -> ApiResult<()> {
        if self.access == AccessLevel::ReadOnly {
            let error = ApiError::new(StatusCode::FORBIDDEN, "this token is read-only, so nothing was changed");
            return Err(error.help("A deciding token comes from `sitemend tokens add NAME --deciding`."));
        }
        Ok(())
    }
}
