//! A rule's one name. Any other spelling is refused with the real one, so that one defect is one bug.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sitemend_base::error::UserError;

const MAX_BYTES: usize = 64;
const REPLACEMENTS: &str = "link-replacement";
const RESTORATIONS: &str = "link-restoration";
const REDIRECTS: &str = "redirect-table";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String", extend("pattern" = "^[a-z0-9]+(-[a-z0-9]+)*$", "examples" = Slug::BUILTIN))]
pub enum Slug {
    ReaderError,
    DeadLink,
    EncodingArtifact,
    CounterSanity,
    Freshness,
    AbsoluteSelfLink,
    VocabDrift,
    /// A rule of the pack, or the user's own.
    Custom(Arc<str>),
}

impl Slug {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Custom(name) => name,
            builtin => builtin.builtin().map_or("", |rule| rule.name),
        }
    }

    /// Returns the name of the bugs that hold a person's order to replace an address. No rule has it.
    pub fn for_replacements() -> Self {
        Self::Custom(REPLACEMENTS.into())
    }

    /// Returns the name of the bugs that hold removed links which answer again. No rule has it.
    pub fn for_restorations() -> Self {
        Self::Custom(RESTORATIONS.into())
    }

    /// Returns the name of the bug that holds a person's order to write the generator's redirects. No rule has it.
    pub fn for_redirects() -> Self {
        Self::Custom(REDIRECTS.into())
    }

    pub fn holds_redirects(&self) -> bool {
        self.as_str() == REDIRECTS
    }

    pub fn holds_replacements(&self) -> bool {
        self.as_str() == REPLACEMENTS
    }

    /// Whether its bugs hold changes to make to links, and not what a rule has found.
    pub fn holds_link_tasks(&self) -> bool {
        matches!(self.as_str(), REPLACEMENTS | RESTORATIONS | REDIRECTS)
    }

    /// Whether `name` is a misspelling of this slug, or another name for the same defect.
    fn is_meant_by(&self, name: &str) -> bool {
        let bare = |name: &str| name.to_lowercase().replace(['-', '_', ' ', '.'], "").trim_end_matches('s').to_owned();
        let name = bare(name);
        strsim::osa_distance(&name, &bare(self.as_str())) <= 1
            || self.builtin().is_some_and(|rule| rule.aliases.split(' ').any(|alias| bare(alias) == name))
    }
}

impl FromStr for Slug {
    type Err = UserError;

    fn from_str(name: &str) -> Result<Self, UserError> {
        if let Some(fixed) = Self::BUILTIN.into_iter().find(|fixed| fixed.as_str() == name) {
            return Ok(fixed);
        }
        if name.len() > MAX_BYTES {
            return Err(format!("a rule's name has at most {MAX_BYTES} characters").into());
        }
        let shown = sitemend_base::wording::printable(name);
        if let Some(fixed) = Self::BUILTIN.iter().find(|fixed| fixed.is_meant_by(name)) {
            let help = format!("write `{fixed}`: one defect has one name");
            return Err(UserError::new(format!("`{shown}` is another name for the rule `{fixed}`"), help));
        }
        let is_word = |word: &str| {
            !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
        };
        if !name.split('-').all(is_word) {
            let help = "use lower-case words and hyphens, like `image-alt`";
            return Err(UserError::new(format!("`{shown}` cannot name a rule"), help));
        }
        Ok(Self::Custom(name.into()))
    }
}

impl TryFrom<String> for Slug {
    type Error = UserError;

    fn try_from(name: String) -> Result<Self, UserError> {
        name.parse()
    }
}

impl From<Slug> for String {
    fn from(slug: Slug) -> Self {
        slug.as_str().into()
    }
}

impl fmt::Display for Slug {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_respelling_is_refused_with_the_real_slug() {
        for (given, real) in [
            ("broken-links", "dead-link"),
            ("Dead_Link", "dead-link"),
            ("deadlinks", "dead-link"),
            ("encoding-artefact", "encoding-artifact"),
            ("vocabulary-drift", "vocab-drift"),
        ] {
            assert!(given.parse::<Slug>().unwrap_err().to_string().contains(&format!("write `{real}`")), "{given}");
        }
        assert_eq!("image-alt".parse(), Ok(Slug::Custom("image-alt".into())));
        assert!("../x".parse::<Slug>().is_err() && "".parse::<Slug>().is_err());
    }
}
