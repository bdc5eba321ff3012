//! The `[prevention]` section.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use sitemend_base::wording::nearest;
use sitemend_rules::Slug;

use crate::Config;

/// Which rules a guard checks before a post is published. The rest are uncovered.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct PreventionConfig {
    /// Rules whose defects the guard should always stop.
    pub covered: Vec<Slug>,
    /// Rules whose defects it stops only in part.
    pub partial: Vec<Slug>,
}

impl PreventionConfig {
    /// Refuses a rule that does not exist, or that is in both lists.
    pub fn check(&self, config: &Config) -> Result<()> {
        if let Some(both) = self.covered.iter().find(|slug| self.partial.contains(slug)) {
            let problem = format!("`{both}` is both covered and partial");
            return Err(config.error_at(both.as_str(), &problem, "keep it in one list of [prevention]"));
        }
        let mut own = self.covered.iter().chain(&self.partial).filter(|slug| !slug.is_builtin()).peekable();
        let known = if own.peek().is_some() { crate::rule_files::load_all(config)? } else { Vec::new() };
        let Some(unknown) = own.find(|slug| known.iter().all(|rule| rule.slug != **slug)) else { return Ok(()) };
        let help = match nearest(unknown.as_str(), known.iter().map(|rule| rule.slug.as_str())) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "see `sitemend rules list`".into(),
        };
        Err(config.error_at(unknown.as_str(), &format!("there is no rule `{unknown}`"), &help))
    }
}
