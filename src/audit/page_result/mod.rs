//! All that one page adds to an audit, as a value: the cache stores it, and a worker sends it.

pub(crate) mod appearance;
pub(crate) mod indexing;
pub(crate) mod links;
pub(crate) mod packed_strings;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sitemend_browser::ScriptProfile;
use sitemend_crawl::link_graph::PageAnchors;
use sitemend_evidence::identity::Identity;
use sitemend_rules::findings::Occurrence;
use sitemend_rules::{RuleOutcome, Slug};

use self::appearance::PageAppearance;
use self::indexing::PageIndexing;
use self::links::PageLinks;

/// The version, and a hash of the sources from `build.rs`. Another build may make another result of the same page.
pub const BUILD_ID: &str = env!("SITEMEND_BUILD");

#[derive(Default, Deserialize, Serialize)]
#[serde(remote = "Self")]
pub struct PageResult {
    pub condition: PageCondition,
    /// How the page looked as it was served. A stylesheet has no appearance.
    pub appearance: Option<PageAppearance>,
    /// What it is known by at another address. Only a sweep asks for that.
    pub identity: Option<Identity>,
    /// What it tells search engines. Only a sweep asks for that.
    pub indexing: Option<PageIndexing>,
    pub was_rendered: bool,
    /// Why a reader may see more than was read.
    pub unverified_reason: Option<String>,
    /// What the render sampler knew the page by, if it was asked.
    pub script_profile: Option<ScriptProfile>,
    /// Whether the verdict hung on how the site answers for an unknown address.
    pub was_soft_404_suspect: bool,
    /// The name of the canonical page, if this is a query variant of it.
    pub variant_of: Option<String>,
    /// When the page says that it was published. It is read only where `[prevention]` needs it.
    pub published: Option<jiff::Timestamp>,
    #[serde(with = "as_json")]
    pub outcomes: Vec<RuleOutcome>,
    /// The rules whose outcome is that of the page as Chrome built it. The others' positions are the served page's.
    pub script_made_rules: Vec<Slug>,
    pub links: PageLinks,
}

#[derive(Default, Deserialize, Serialize)]
pub enum PageCondition {
    Read(PageAnchors),
    #[default]
    Stylesheet,
    /// `reader-error` finds this wrong with the page. Nothing else on it counts.
    Failing {
        #[serde(with = "as_json")]
        faults: Vec<Occurrence>,
        is_certain: bool,
        rendered: bool,
    },
}

impl PageResult {
    /// Returns how the page looked, unless it is failing.
    pub(crate) fn appearance_if_read(&self) -> Option<PageAppearance> {
        self.appearance.filter(|_| matches!(self.condition, PageCondition::Read(_)))
    }
}

/// Whether the outcome finds fault with a number or a date, or could not judge one. A script may fill those in.
pub(crate) fn doubts_live_value(outcome: &RuleOutcome) -> bool {
    outcome.rule.checks_live_values() && !(outcome.occurrences.is_empty() && outcome.unverified.is_empty())
}

impl Serialize for PageResult {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for PageResult {
    /// A result comes from outside, so nothing in it may point past an end.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let result = Self::deserialize(deserializer)?;
        let is_consistent = match &result.condition {
            PageCondition::Read(page) => page.anchors.is_consistent(),
            PageCondition::Stylesheet => true,
            PageCondition::Failing { faults, .. } => !faults.is_empty(),
        };
        if is_consistent && result.links.is_consistent() {
            Ok(result)
        } else {
            Err(de::Error::custom("a page's parts disagree"))
        }
    }
}

/// Occurrences leave out their empty fields, which a binary format cannot follow. There they travel as JSON text.
mod as_json {
    use serde::de::{DeserializeOwned, Error as _};
    use serde::ser::Error as _;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(super) fn serialize<T: Serialize, S: Serializer>(value: &T, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            return value.serialize(serializer);
        }
        serializer.serialize_str(&serde_json::to_string(value).map_err(S::Error::custom)?)
    }

    pub(super) fn deserialize<'de, T: DeserializeOwned, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        if deserializer.is_human_readable() {
            return T::deserialize(deserializer);
        }
        serde_json::from_str(&String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
