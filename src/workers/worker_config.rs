//! What a worker must know of a sweep to read its pages as the sweep would. It holds no secret, and nothing in it
//! can make a worker run a program or read a file.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sitemend_audit::page_result::BUILD_ID;
use sitemend_audit::remote::CrawlContext;
use sitemend_base::error::UserError;
use sitemend_base::settings::toml_file::TomlFile;
use sitemend_base::settings::values::SiteUrl;
use sitemend_base::site::SiteScope;
use sitemend_config::Config;
use sitemend_config::crawl::CrawlConfig;
use sitemend_config::render::{RenderConfig, RenderMode};
use sitemend_rules::rule_file::{Rule, RuleOrigin};
use sitemend_rules::settings::source_of_truth::SourceOfTruth;
use sitemend_rules::{RuleSet, SelfLinkPolicy, Slug, embedded};
use toml::{Table, Value};
use url::Url;

use crate::secret_grants::{self, SecretGrant, reference, references};

#[derive(Deserialize, Serialize)]
pub(crate) struct WorkerConfig {
    /// The sweep's [`BUILD_ID`].
    version: String,
    pub context: CrawlContext,
    /// The sweep's settings, in the form of a config file.
    settings: String,
    uses_proxy: bool,
    /// The rules that are on, with the text of each that is the user's own.
    rules: BTreeMap<Slug, Option<String>>,
    /// This policy follows from settings that a worker is not told.
    self_links: SelfLinkPolicy,
}

impl WorkerConfig {
    /// Collects the settings to send. The error says why workers cannot read this site.
    pub(crate) fn new(config: &Config, rules: &RuleSet, context: CrawlContext) -> Result<Self> {
        let own_text = |rule: &Rule| matches!(rule.origin, RuleOrigin::File(_)).then(|| rule.text.clone());
        Ok(Self {
            version: BUILD_ID.into(),
            settings: toml::to_string(&settings(config, &context.site)?)?,
            uses_proxy: config.crawl.proxy.is_some(),
            rules: rules.iter().map(|rule| (rule.slug.clone(), own_text(rule))).collect(),
            self_links: rules.self_links,
            context,
        })
    }

    pub(crate) fn read(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct BuildOnly {
            version: String,
        }
        const UNREADABLE: &str = "it cannot read the sweep's settings";
        let BuildOnly { version } = serde_json::from_slice(bytes).context(UNREADABLE)?;
        if version != BUILD_ID {
            let cause = format!("it is sitemend {BUILD_ID}, and the sweep is {version}");
            bail!(UserError::new(cause, "Run one version on both, from one source."));
        }
        serde_json::from_slice(bytes).context(UNREADABLE)
    }

    /// Returns the config for this sweep's pages: a chosen few of the sweep's settings, on top of the worker's `own`.
    pub(crate) fn config(&self, own: &Config, grants: &[SecretGrant]) -> Result<Config> {
        let requested: Config = TomlFile::new("the sweep's settings", self.settings.as_str()).parse()?;
        let sources = (requested.counters.iter().map(|counter| &counter.equals))
            .chain(requested.freshness.iter().map(|promise| &promise.equals));
        ensure!(!sources.flatten().any(SourceOfTruth::is_outside_page), "a job may not name a source of truth");
        if requested.crawl.allow_private && !own.crawl.allow_private {
            let cause = "the sweep may ask private addresses, and the worker may not";
            bail!(UserError::new(cause, "Set `[crawl] allow-private` in the workers' config."));
        }
        if self.uses_proxy && own.crawl.proxy.is_none() {
            let cause = "the sweep goes through a proxy, and the worker has none";
            bail!(UserError::new(cause, "Set `[crawl] proxy` in the workers' config."));
        }
        let site = self.context.site.as_str().parse::<SiteUrl>()?;
        let mut config = Config::for_site(site.0);
        config.folder = own.folder.clone();
        config.crawl = CrawlConfig {
            timeout: requested.crawl.timeout,
            user_agent: requested.crawl.user_agent,
            headers: requested.crawl.headers,
            cookies: requested.crawl.cookies,
            basic_auth: requested.crawl.basic_auth,
            allow_private: requested.crawl.allow_private,
            proxy: own.crawl.proxy.clone(),
            ca_file: own.crawl.ca_file.clone(),
            ..CrawlConfig::default()
        };
        let RenderConfig { mode, pages, timeout, .. } = requested.render;
        config.render = RenderConfig { mode, pages, timeout, ..own.render.clone() };
        (config.rules.content, config.rules.ignore) = (requested.rules.content, requested.rules.ignore);
        (config.hosts, config.vocabulary) = (requested.hosts, requested.vocabulary);
        (config.counters, config.freshness, config.prevention) =
            (requested.counters, requested.freshness, requested.prevention);
        config.former_hosts = requested.former_hosts;
        config.freshness.iter_mut().for_each(|promise| promise.reverify = None);
        secret_grants::check(&config, grants)?;
        Ok(config)
    }

    pub(crate) fn rules(&self, config: &Config) -> Result<RuleSet> {
        let mut rules = embedded::all();
        rules.retain(|rule| matches!(self.rules.get(&rule.slug), Some(None)));
        for (slug, text) in &self.rules {
            if let Some(text) = text {
                let name = format!("{slug}.toml");
                let file = TomlFile::new(name.as_str(), text.as_str());
                rules.push(Rule::parse(slug.clone(), RuleOrigin::File(name.into()), &file)?);
            }
        }
        let mut rules = RuleSet::new(rules, config.rule_settings())?;
        rules.self_links = self.self_links;
        Ok(rules)
    }
}

/// Picks the settings that a worker needs, with each secret replaced by the name of its variable.
fn settings(config: &Config, site: &Url) -> Result<Table> {
    let mut settings = config.workers.rule_settings.clone();
    if let Some(Value::Table(rules)) = settings.get_mut("rules") {
        rules.remove("dir");
    }
    for section in ["counter", "freshness"] {
        if let Some(Value::Array(entries)) = settings.get_mut(section) {
            entries.retain(|entry| entry.get("equals").is_none_or(|source| source.get("count").is_some()));
            entries.iter_mut().filter_map(Value::as_table_mut).for_each(|entry| drop(entry.remove("reverify")));
        }
    }
    let (crawl, render) = (&config.crawl, &config.render);
    let time = |length| humantime::format_duration(length).to_string();
    let mut requests = json!({ "timeout": time(crawl.timeout.0), "allow-private": crawl.allow_private });
    if let Some(agent) = &crawl.user_agent {
        requests["user-agent"] = json!(agent);
    }
    // Credentials stay with the origin that they were given for.
    if SiteScope::around(config.url()).is_own_origin(site) {
        requests["headers"] = references(&crawl.headers, "crawl.headers")?;
        requests["cookies"] = references(&crawl.cookies, "crawl.cookies")?;
        if let Some(basic) = &crawl.basic_auth {
            let password = reference(Some(&basic.password), "crawl.basic-auth.password")?;
            requests["basic-auth"] = json!({ "user": basic.user, "password": password });
        }
    }
    // Only a rendered page makes a worker ask another host.
    let renders = render.mode != RenderMode::Never || !render.pages.is_empty();
    let mut hosts = Vec::new();
    for host in config.hosts.iter().filter(|host| !host.headers.is_empty() && (renders || host.matches(site))) {
        hosts.push(json!({ "name": host.name, "headers": references(&host.headers, "host.headers")? }));
    }
    let render = json!({ "mode": render.mode, "pages": render.pages.written(), "timeout": time(render.timeout.0) });
    settings.extend(Table::try_from(json!({ "crawl": requests, "host": hosts, "render": render }))?);
    Ok(settings)
}

#[cfg(test)]
mod tests {
    use sitemend_config::rule_files;
    use sitemend_page::Page;

    use super::*;

    fn config() -> Config {
        Config::for_site(Page::SAMPLE_SITE.parse().unwrap())
    }

    fn context(config: &Config) -> CrawlContext {
        let (now, start, elements, has_catch_all, to_render) = Default::default();
        CrawlContext { site: config.url().clone(), now, start, elements, has_catch_all, to_render }
    }

    #[test]
    fn a_rule_travels_as_it_was_loaded() {
        let folder = tempfile::tempdir().unwrap();
        let path = rule_files::scaffold(folder.path(), "own").unwrap();
        let (config, rule) = (config(), rule_files::read(&path).unwrap());
        let rules = RuleSet::new(vec![rule.clone()], config.rule_settings()).unwrap();
        std::fs::write(&path, "half an edit").unwrap();
        let received = WorkerConfig::new(&config, &rules, context(&config)).unwrap().rules(&config).unwrap();
        assert_eq!(received.get(&rule.slug).unwrap().text, rule.text);
    }

    #[test]
    fn another_build_of_the_same_version_is_refused() {
        let config = config();
        let mut worker_config = WorkerConfig::new(&config, &RuleSet::sample(""), context(&config)).unwrap();
        assert!(WorkerConfig::read(&serde_json::to_vec(&worker_config).unwrap()).is_ok());
        worker_config.version = env!("CARGO_PKG_VERSION").into();
        let refusal = WorkerConfig::read(&serde_json::to_vec(&worker_config).unwrap()).err().unwrap();
        assert!(refusal.to_string().contains("one source"), "{refusal}");
    }
}
