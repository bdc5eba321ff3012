//! A site's secrets travel as the names of variables, and a worker reads only those that its operator has granted.

use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use sitemend_base::address::host_and_port;
use sitemend_base::error::UserError;
use sitemend_base::settings::secret::{Secret, TextOrSecret};
use sitemend_base::settings::values::SiteUrl;
use sitemend_base::site::SiteScope;
use sitemend_config::Config;
use url::Url;

/// A permission to send one of the worker's variables to one site, written as `NAME@HOST`.
#[derive(Clone, Debug)]
pub struct SecretGrant {
    variable: String,
    site: Url,
}

impl FromStr for SecretGrant {
    type Err = UserError;

    fn from_str(text: &str) -> Result<Self, UserError> {
        let (variable, site) = (text.split_once('@').filter(|(variable, _)| !variable.is_empty()))
            .ok_or("name a variable and the site that may get it, like PREVIEW_KEY@example.com")?;
        Ok(Self { variable: variable.into(), site: site.parse::<SiteUrl>()?.0 })
    }
}

/// Returns the secret as `{ env = "NAME" }`, which is the only kind that a worker can be told of.
pub(crate) fn reference(secret: Option<&Secret>, key: &str) -> Result<Value> {
    match secret {
        Some(Secret::Env(name)) => Ok(json!({ "env": name })),
        _ => bail!("`{key}` is not written as {{ env = \"NAME\" }}, so it cannot be named to a worker"),
    }
}

/// Returns a table with the [`reference`] for each of `settings`.
pub(crate) fn references(settings: &BTreeMap<String, TextOrSecret>, section: &str) -> Result<Value> {
    let entry = |(name, setting)| Ok((name, reference(secret_of(setting), &format!("{section}.{name}"))?));
    settings.iter().map(entry).collect()
}

fn secret_of(setting: &TextOrSecret) -> Option<&Secret> {
    if let TextOrSecret::Secret(secret) = setting { Some(secret) } else { None }
}

/// Refuses a job's settings unless each secret in them is granted for the place where it would be sent.
pub(crate) fn check(config: &Config, grants: &[SecretGrant]) -> Result<()> {
    let check = |secret: Option<&Secret>, place: &str, is_for: &dyn Fn(&Url) -> bool| match secret {
        Some(Secret::Env(name)) if grants.iter().any(|grant| grant.variable == *name && is_for(&grant.site)) => Ok(()),
        Some(Secret::Env(name)) => bail!(UserError::new(
            format!("it may not send {name} to {place}"),
            format!("Start the workers with `--secret {name}@{place}`.")
        )),
        _ => bail!("a job may name a secret only as an environment variable"),
    };
    let (crawl, site) = (&config.crawl, SiteScope::around(config.url()));
    let password = crawl.basic_auth.as_ref().map(|basic| Some(&basic.password));
    for secret in crawl.headers.values().chain(crawl.cookies.values()).map(secret_of).chain(password) {
        check(secret, site.origin(), &|granted| site.is_own_origin(granted))?;
    }
    for host in &config.hosts {
        for setting in host.headers.values() {
            check(secret_of(setting), &host.name, &|granted| host_and_port(granted).eq_ignore_ascii_case(&host.name))?;
        }
    }
    Ok(())
}
