//! The parts of a site's config that rules read.

pub mod counter;
pub mod freshness;
pub mod selection;
pub mod source_of_truth;
pub mod vocabulary;

use sitemend_base::settings::former_hosts::FormerHosts;

/// All that rules know of a site's config.
#[derive(Clone, Debug, Default)]
pub struct RuleSettings {
    pub rules: selection::RulesConfig,
    pub vocabulary: Vec<vocabulary::VocabularyEntry>,
    pub counters: Vec<counter::CounterConfig>,
    pub freshness: Vec<freshness::FreshnessConfig>,
    pub former_hosts: FormerHosts,
    /// Whether the config says that the site's content is stored in WordPress.
    pub is_wordpress: bool,
}

#[cfg(any(test, feature = "testing"))]
impl RuleSettings {
    /// Reads the sections that rules need from a config's text, and passes over the others.
    pub fn sample(file: &sitemend_base::settings::toml_file::TomlFile) -> anyhow::Result<Self> {
        #[derive(Default, serde::Deserialize)]
        #[serde(default, rename_all = "kebab-case")]
        struct Sections {
            rules: selection::RulesConfig,
            vocabulary: Vec<vocabulary::VocabularyEntry>,
            counter: Vec<counter::CounterConfig>,
            freshness: Vec<freshness::FreshnessConfig>,
            former_hosts: FormerHosts,
            cms: toml::Table,
        }
        let Sections { rules, vocabulary, counter, freshness, former_hosts, cms } = file.parse()?;
        let is_wordpress = cms.get("kind").is_some_and(|kind| kind.as_str() == Some("wordpress"));
        Ok(Self { rules, vocabulary, counters: counter, freshness, former_hosts, is_wordpress })
    }
}
