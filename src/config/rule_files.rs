//! Finds the user's rule files, and checks that every rule that the config names exists.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use sitemend_base::error::UserError;
use sitemend_base::settings::toml_file::TomlFile;
use sitemend_base::wording::nearest;
use sitemend_rules::rule_file::{Rule, RuleOrigin};
use sitemend_rules::settings::selection::IgnoreEntry;
use sitemend_rules::{RuleSet, Slug, embedded};

use crate::Config;

const MAX_FILES: usize = 10_000;

/// Returns the rules that are on. Reads the user's rule files, and refuses a config that names an unknown rule.
pub fn load(config: &Config) -> Result<RuleSet> {
    let mut rules = load_all(config)?;
    rules.retain(|rule| config.rules.is_enabled(rule));
    RuleSet::new(rules, config.rule_settings())
}

/// Loads every rule, on or off: the built-in ones, the pack, then the user's. A user's rule replaces the pack's of that
/// name.
pub fn load_all(config: &Config) -> Result<Vec<Rule>> {
    let own =
        config.rules.dir.as_ref().map(|folder| load_folder(&config.path(folder))).transpose()?.unwrap_or_default();
    let mut rules = embedded::all();
    rules.retain(|embedded| own.iter().all(|rule| rule.slug != embedded.slug));
    rules.extend(own);
    let ignored = config.rules.ignore.iter().filter_map(|ignore| ignore.rule.as_ref());
    for named in config.rules.disable.iter().chain(&config.rules.enable).chain(ignored) {
        if let Err(help) = find(&rules, named) {
            return Err(config.error_at(named.as_str(), &format!("there is no rule `{named}`"), &help));
        }
    }
    let names_nothing =
        |ignore: &&IgnoreEntry| ignore.rule.is_none() && ignore.page.is_empty() && ignore.target.is_empty();
    if let Some(ignore) = config.rules.ignore.iter().find(names_nothing) {
        let help = "give it a `rule`, a `page` or a `target`";
        return Err(config.error_at(&ignore.reason, "this ignore would hide every finding", help));
    }
    Ok(rules)
}

/// Finds the rule of that name. The error is a line of help.
pub fn find<'r>(rules: &'r [Rule], slug: &Slug) -> Result<&'r Rule, String> {
    rules.iter().find(|rule| rule.slug == *slug).ok_or_else(|| {
        match nearest(slug.as_str(), rules.iter().map(|rule| rule.slug.as_str())) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "`sitemend rules list` shows every rule".into(),
        }
    })
}

pub fn load_folder(folder: &Path) -> Result<Vec<Rule>> {
    let entries = std::fs::read_dir(folder).with_context(|| {
        format!("cannot read the rules folder {}; check `--rules` or `[rules] dir`", folder.display())
    })?;
    let is_rule = |path: &PathBuf| {
        // Editors and macOS leave hidden copies beside a file.
        let hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        !hidden && path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
    };
    let mut paths: Vec<PathBuf> =
        entries.flatten().map(|entry| entry.path()).filter(is_rule).take(MAX_FILES + 1).collect();
    if paths.len() > MAX_FILES {
        bail!("{} holds more than {MAX_FILES} rule files; is it the right folder?", folder.display());
    }
    paths.sort();
    let rules: Vec<Rule> = paths.iter().map(|path| read(path)).collect::<Result<_>>()?;
    if let Some(twins) = rules.windows(2).find(|two| two[0].slug == two[1].slug) {
        let help = "Remove one.";
        bail!(UserError::new(format!("two files in {} define the rule `{}`", folder.display(), twins[0].slug), help));
    }
    Ok(rules)
}

pub fn read(path: &Path) -> Result<Rule> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let slug = parse_custom_slug(&name).map_err(|problem| anyhow!("{}: {problem}", path.display()))?;
    Rule::parse(slug, RuleOrigin::File(path.into()), &TomlFile::read(path)?)
}

/// Whether the folder holds a user's rules. The folder with the built-in rules' sources only shares the usual name.
pub fn holds_own_rules(folder: &Path) -> bool {
    folder.is_dir() && !Slug::BUILTIN.iter().all(|slug| folder.join(format!("{slug}.toml")).exists())
}

/// Writes a working rule to start from. It never replaces a file.
pub fn scaffold(folder: &Path, name: &str) -> Result<PathBuf> {
    let slug = parse_custom_slug(name.strip_suffix(".toml").unwrap_or(name))?;
    let path = folder.join(format!("{slug}.toml"));
    if path.exists() {
        bail!(UserError::new(format!("{} exists already", path.display()), "Edit it, or choose another name."));
    }
    std::fs::create_dir_all(folder)
        .and_then(|()| std::fs::File::create_new(&path))
        .and_then(|mut file| file.write_all(embedded::SCAFFOLD.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

/// Parses a name for a rule of the user's own.
fn parse_custom_slug(name: &str) -> Result<Slug, UserError> {
    let slug: Slug = name.parse()?;
    if slug.is_builtin() {
        return Err(UserError::new(format!("`{slug}` is a built-in rule"), "give yours another name"));
    }
    if slug.holds_link_tasks() {
        return Err(UserError::new(
            format!("`{slug}` names a kind of bug that sitemend files"),
            "give yours another name",
        ));
    }
    Ok(slug)
}
