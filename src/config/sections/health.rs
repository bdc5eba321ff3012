//! The `[[health]]` sections.

use schemars::JsonSchema;
use serde::Deserialize;
use sitemend_base::error::UserError;
use sitemend_base::settings::command_line::CommandLine;
use sitemend_base::settings::values::Period;
use url::Url;

/// Watches the automation behind a page, such as an importer.
///
/// Each audit or sweep runs the command in the config's folder, outside any sandbox. An exit other than 0 is a
/// `reader-error` on that page, with the last 12 lines of output as evidence, with secrets masked. A command that
/// cannot start or does not end is unverified. To have a fixer mend the job, send it the bugs of `reader-error`, and
/// list the job's files in its `paths`. A script that the health command names may be changed only if `paths` spells
/// out its name.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct HealthCommand {
    /// The page that suffers when it fails, such as "/news".
    pub page: PagePath,
    /// Runs in the config's folder. Any exit but 0 is that page's `reader-error`.
    pub command: CommandLine,
    /// How long it may take. Default: "1m".
    #[serde(default = "Period::of_seconds::<60>")]
    pub timeout: Period,
}

impl HealthCommand {
    /// Returns the key of a failure's occurrence. The output is left out, as it differs from run to run.
    pub fn occurrence_key(&self) -> String {
        let command = crate::secret_masking::patterns::mask_command(self.command.words());
        format!("health {}", sitemend_base::wording::shorten(&command, 200))
    }
}

/// A path, with its query if it has one, as a sweep would name it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct PagePath(pub String);

impl TryFrom<String> for PagePath {
    type Error = UserError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let any_site = Url::parse("https://site.invalid/").expect("a fixed address");
        let url = any_site.join(text.trim()).ok().filter(|url| url.has_host() && !text.contains('*'));
        url.map(|url| Self(sitemend_page::name_of(&url).into()))
            .ok_or_else(|| UserError::new("this is not one page", r#"write it like "/news""#))
    }
}
