//! `sitemend rules`

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::json;
use sitemend_base::error::UserError;
use sitemend_config::{Config, rule_files};
use sitemend_report as report;
use sitemend_report::ReportFormat;
use sitemend_rules::findings::SCHEMA_VERSION;
use sitemend_rules::rule_file::{Rule, RuleFile};
use sitemend_rules::{Slug, documentation, examples};

use super::{Exit, GlobalOptions};

/// Where `new` writes, and the other subcommands look, when no folder is named.
const DEFAULT_FOLDER: &str = "rules";

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    action: Option<RulesSubcommand>,
}

#[derive(clap::Subcommand)]
enum RulesSubcommand {
    /// List every rule, and whether it runs
    List,
    /// Say what a rule finds and why, with examples
    Explain { rule: Slug },
    /// Write a rule file to start from
    ///
    /// It goes into `--rules`, `[rules] dir` or `./rules`.
    New { name: String },
    /// Run the examples of rules
    ///
    /// It exits with 1 if an example fails.
    Test {
        /// Slugs, rule files or folders [default: every rule]
        #[arg(value_name = "RULE")]
        only: Vec<String>,
    },
    /// Print a JSON Schema, for an editor's completion
    Schema {
        #[arg(value_parser = ["rule", "config"], default_value = "rule")]
        of: String,
    },
}

pub(super) fn run(args: Args, options: &GlobalOptions) -> Result<Exit> {
    let config = options.config_if_any()?;
    match args.action.unwrap_or(RulesSubcommand::List) {
        RulesSubcommand::List if options.format() == ReportFormat::Markdown => {
            options.write_bytes(documentation::page(&rule_files::load_all(&config)?).as_bytes())?
        }
        RulesSubcommand::List => {
            let (rules, json) = (rule_files::load_all(&config)?, options.wants_json()?);
            options.write(|out| report::rules::write_list(&rules, &config.rules, json, out))?;
        }
        RulesSubcommand::Explain { rule } => {
            options.write_bytes(documentation::entry(&find(&known(&config)?, &rule)?, 1).as_bytes())?
        }
        RulesSubcommand::New { name } => {
            let folder = config.rules.dir.as_ref().map_or(DEFAULT_FOLDER.into(), |folder| config.path(folder));
            let path = rule_files::scaffold(&folder, &name)?;
            let unused = format!(
                "To run it on a site, pass `--rules {DEFAULT_FOLDER}`, or set `[rules] dir = \"{DEFAULT_FOLDER}\"`.\n"
            );
            let (path, unused) = (path.display(), if config.rules.dir.is_none() { &unused } else { "" });
            options
                .write(|out| write!(out, "Wrote {path}\nEdit it, then run `sitemend rules test {path}`.\n{unused}"))?;
        }
        RulesSubcommand::Test { only } => return test(&only, &config, options),
        RulesSubcommand::Schema { of } => {
            let settings = schemars::generate::SchemaSettings::draft07().into_generator();
            let schema = if of == "rule" {
                settings.into_root_schema_for::<RuleFile>()
            } else {
                settings.into_root_schema_for::<Config>()
            };
            options.write_raw(|out| report::formats::json::write(&schema, out))?;
        }
    }
    Ok(Exit::Clean)
}

/// Loads the site's rules, and those that `new` wrote here before any config named their folder.
fn known(config: &Config) -> Result<Vec<Rule>> {
    let mut config = config.clone();
    if config.rules.dir.is_none() && rule_files::holds_own_rules(Path::new(DEFAULT_FOLDER)) {
        config.rules.dir = Some(std::path::absolute(DEFAULT_FOLDER)?);
    }
    rule_files::load_all(&config)
}

fn find(rules: &[Rule], slug: &Slug) -> Result<Rule> {
    let found = rule_files::find(rules, slug).cloned();
    Ok(found.map_err(|help| UserError::new(format!("there is no rule `{slug}`"), help.to_string()))?)
}

fn test(only: &[String], config: &Config, options: &GlobalOptions) -> Result<Exit> {
    let mut rules = if only.is_empty() { known(config)? } else { Vec::new() };
    for name in only {
        match PathBuf::from(name) {
            folder if folder.is_dir() => rules.extend(rule_files::load_folder(&folder)?),
            file if name.contains(['/', '.']) => rules.push(rule_files::read(&file)?),
            _ => rules.push(find(&known(config)?, &name.parse().map_err(anyhow::Error::msg)?)?),
        }
    }
    if rules.is_empty() {
        let cause = format!("there is no rule file in {}", only.join(", "));
        bail!(UserError::new(cause, "Write one with `sitemend rules new NAME`."));
    }
    let failures = |rule: &Rule| examples::failures(rule, |file| Ok(file.parse::<Config>()?.rule_settings()));
    let results: Vec<_> = rules.iter().map(|rule| (rule, failures(rule))).collect();
    let listed: Vec<_> =
        results.iter().map(|(rule, failures)| json!({ "slug": rule.slug, "failures": failures })).collect();
    let as_json = || json!({ "schema": SCHEMA_VERSION, "rules": listed });
    options.print(as_json, |out| report::rules::write_test_results(&results, out))?;
    Ok(if results.iter().all(|(_, failures)| failures.is_empty()) { Exit::Clean } else { Exit::Findings })
}
