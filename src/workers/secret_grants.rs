//! A site's secrets travel as the names of variables, and a worker reads only those that its operator has granted.

use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::{Result, bail};
use sitemend_base::address::host_and_port;
use sitemend_base::settings::secret::{Secret, TextOrSecret};
use sitemend_base::settings::values::SiteUrl;
use sitemend_config::Config;
use toml::{Table, Value};
use url::Url;

/// Leave to send one of the worker's variables to one site: `NAME@HOST`.
#[derive(Clone, Debug)]
pub struct SecretGrant {
    variable: String,
    site: Url,
}

impl FromStr for SecretGrant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (variable, site) = (text.split_once('@').filter(|(variable, _)| !variable.is_empty()))
            .ok_or("name a variable and the site that may get it, like PREVIEW_KEY@example.com")?;
        Ok(Self { variable: variable.into(), site: site.parse::<SiteUrl>()?.0 })
    }
}

/// `{ env = "NAME" }`, which is the only kind of secret that a worker can be told of.
pub fn reference(secret: Option<&Secret>, key: &str) -> Result<Value, String> {
    match secret {
        Some(Secret::Env(name)) => Ok(Table::from_iter([("env".to_owned(), Value::from(name.as_str()))]).into()),
        _ => Err(format!("`{key}` is not written as {{ env = \"NAME\" }}, so it cannot be named to a worker")),
    }
}

pub fn references(settings: &BTreeMap<String, TextOrSecret>, section: &str) -> Result<Value, String> {
    let mut table = Table::new();
    for (name, setting) in settings {
        table.insert(name.clone(), reference(secret_of(setting), &format!("{section}.{name}"))?);
    }
    Ok(table.into())
}

fn secret_of(setting: &TextOrSecret) -> Option<&Secret> {
    match setting {
        TextOrSecret::Secret(secret) => Some(secret),
        TextOrSecret::Plain(_) => None,
    }
}

/// Refuses a job's settings unless each secret in them is granted for the place where it would be sent.
pub fn check(config: &Config, grants: &[SecretGrant]) -> Result<()> {
    let check = |secret: Option<&Secret>, place: &str, is_for: &dyn Fn(&Url) -> bool| match secret {
        Some(Secret::Env(name)) if grants.iter().any(|grant| grant.variable == *name && is_for(&grant.site)) => Ok(()),
        Some(Secret::Env(name)) => {
            bail!("it may not send {name} to {place}\nStart the workers with `--secret {name}@{place}`.")
        }
        _ => bail!("a job may name a secret only as an environment variable"),
    };
    let (crawl, origin) = (&config.crawl, config.url().origin());
    let password = crawl.basic_auth.as_ref().map(|basic| Some(&basic.password));
    for secret in crawl.headers.values().chain(crawl.cookies.values()).map(secret_of).chain(password) {
        check(secret, &origin.ascii_serialization(), &|site| site.origin() == origin)?;
    }
    for host in &config.hosts {
        for setting in host.headers.values() {
            check(secret_of(setting), &host.name, &|site| host_and_port(site).eq_ignore_ascii_case(&host.name))?;
        }
    }
    Ok(())
}
