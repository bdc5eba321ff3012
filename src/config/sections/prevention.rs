//! The `[prevention]` section.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use sitemend_base::wording::nearest;
use sitemend_rules::Slug;

use crate::Config;

/// Which rules a guard checks before a post is published. The rest are uncovered.
///
/// A guard is a check such as `sitemend lint`. After each sweep, sitemend looks for rules that need one, and gives
/// advice. It changes no guard itself.
///
/// | kind | for a rule that is | when it is found |
/// | --- | --- | --- |
/// | leak | covered | on a post published in the last 7 days, or again after a heal |
/// | gap | partial or uncovered | on two or more pages in one run, or again by a later sweep |
///
/// Ignored occurrences do not count. A post's date is its own: `article:published_time` or a like `<meta>`, else
/// JSON-LD's `datePublished`, else the `<time>` of the post. A page with several such dates is a listing, and has none.
///
/// A rule has at most one open piece of advice. After you close it, only a new occurrence opens another. A gap closes
/// by itself when its rule becomes covered, and a leak when its rule no longer is.
///
/// While WordPress refuses to publish errors, each rule that it refuses counts as covered, with no entry in the config.
/// By default those are `dead-link` and `encoding-artifact`. To keep one from counting, list it under `partial`.
///
/// The plugin tells the daemon when the setting changes or the site is disconnected, and again with each post that it
/// has judged. If you delete a must-use plugin, switch the setting off first.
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
