//! Hugo's config, and the folders that it and the themes mount.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::files::generators::config_data::{self, entries, texts};
use crate::files::generators::file_tree::FileTree;
use crate::files::generators::paths;

const MAX_THEMES: usize = 32;

/// A folder or file that Hugo sees at another path.
pub(super) struct HugoMount {
    pub source: PathBuf,
    /// `content`, `static`, `assets` or `layouts`.
    pub component: String,
    /// The path within the component, which is empty or ends in `/`.
    pub target: String,
    pub language: Option<String>,
}

pub(super) struct HugoConfig {
    /// Every key is in lower case, as Hugo ignores their case.
    pub values: Value,
    pub mounts: Vec<HugoMount>,
    pub default_language: String,
    pub languages: Vec<String>,
    /// A theme or module that is not in the checkout.
    pub absent_theme: Option<String>,
    /// The reason why any address may be a page's.
    pub doubt: Option<String>,
}

impl HugoConfig {
    pub(super) fn read(files: &FileTree, root: &Path) -> Self {
        let values = read_values(files, root);
        let doubt = values.is_none().then(|| "the config of Hugo could not be read".into());
        let values = values.unwrap_or_default();
        let default_language = values["defaultcontentlanguage"].as_str().unwrap_or("en").to_lowercase();
        let mut languages: Vec<String> = entries(&values["languages"]).map(|(code, _)| code.into()).collect();
        if languages.is_empty() {
            languages.push(default_language.clone());
        }
        let mounts = mounts_of(root, &values);
        let mut config = Self { values, mounts, default_language, languages, absent_theme: None, doubt };
        config.add_themes(files, root);
        if entries(&config.values["languages"]).any(|(_, language)| language["baseurl"].is_string()) {
            config.doubt = Some("each language has a host of its own".into());
        }
        if config.values["permalinks"].is_array() || !config.values["base_url"].is_null() {
            config.doubt = Some("the config makes addresses in a way that sitemend does not follow".into());
        }
        config
    }

    fn add_themes(&mut self, files: &FileTree, root: &Path) {
        let themes = paths::joined(root, self.values["themesdir"].as_str().unwrap_or("themes"));
        let mut imports = imports_of(&self.values);
        let mut next = 0;
        while let Some((name, mounts)) = imports.get(next).filter(|_| next < MAX_THEMES).cloned() {
            next += 1;
            let places = [paths::joined(&themes, &name), paths::joined(&root.join("_vendor"), &name)];
            let Some(folder) = places.into_iter().find(|folder| !files.children(folder).is_empty()) else {
                let targets = mounts.as_array().into_iter().flatten().filter_map(|mount| mount["target"].as_str());
                if targets.into_iter().any(|target| target.starts_with("content")) {
                    self.doubt = Some(format!("the module {name} may supply it"));
                }
                self.absent_theme.get_or_insert(name);
                continue;
            };
            let own = read_values(files, &folder).unwrap_or_default();
            let mounts = if mounts.is_array() { &mounts } else { &own["module"]["mounts"] };
            self.mounts.extend(mounts_of(&folder, &json!({"module": {"mounts": mounts}})));
            imports.extend(imports_of(&own));
        }
    }

    pub(super) fn mounts_in<'c>(&'c self, component: &'c str) -> impl Iterator<Item = &'c HugoMount> {
        self.mounts.iter().filter(move |mount| mount.component == component)
    }

    /// Returns a setting, which a language may have its own of.
    pub(super) fn setting(&self, language: &str, key: &str) -> &Value {
        self.values["languages"][language].get(key).unwrap_or(&self.values[key])
    }

    /// Returns what a language's addresses start with: `/` or `/fr/`.
    pub(super) fn home_of(&self, language: &str) -> String {
        let is_at_top = language == self.default_language && self.values["defaultcontentlanguageinsubdir"] != true;
        if is_at_top { "/".into() } else { format!("/{language}/") }
    }

    /// Makes a path fit for an address, as Hugo does.
    pub(super) fn urlize(&self, path: &str) -> String {
        let kept = regex::regex!(r"[^\p{L}\p{Nd}\p{M}\s./\\_#+~@-]").replace_all(path, "");
        let mut joined = String::new();
        for word in kept.split_whitespace() {
            if !joined.is_empty() && !joined.ends_with('-') && !word.starts_with('-') {
                joined.push('-');
            }
            joined += word;
        }
        if self.values["removepathaccents"] == true {
            joined = without_accents(&joined);
        }
        if self.values["disablepathtolower"] == true { joined } else { lower_case(&joined) }
    }
}

/// Go changes each letter alone, into one letter: `İ` loses its dot, and a closing `Σ` is no `ς`.
pub(super) fn lower_case(text: &str) -> String {
    text.chars().filter_map(|letter| letter.to_lowercase().next()).collect()
}

pub(super) fn without_accents(text: &str) -> String {
    use unicode_normalization::UnicodeNormalization;
    text.nfd().filter(|c| !unicode_normalization::char::is_combining_mark(*c)).nfc().collect()
}

/// Reads the config file and the config folder. Gives `None` if one of them does not parse.
fn read_values(files: &FileTree, root: &Path) -> Option<Value> {
    let names = ["hugo", "config"].map(|stem| ["toml", "yaml", "yml", "json"].map(|ending| format!("{stem}.{ending}")));
    let main = names.iter().flatten().map(|name| root.join(name)).find(|file| files.is_file(file));
    let folders = ["config/_default", "config/production"].iter().flat_map(|folder| files.children(&root.join(folder)));
    let mut values = json!({});
    for file in main.into_iter().chain(folders) {
        let (_, stem, "toml" | "yaml" | "yml" | "json") = paths::split_name(file.to_str()?) else { continue };
        let value = with_lower_keys(config_data::read(files, &file)?);
        let stem = stem.to_lowercase();
        let value = match stem.split_once('.').unwrap_or((&stem, "")) {
            _ if value.is_null() => continue,
            ("hugo" | "config", "") => value,
            (key, "") if value.get(key).is_some() => value,
            (key, "") => json!({key: value}),
            ("hugo" | "config" | "languages", language) => json!({"languages": {language: value}}),
            (key, language) if values["languages"][language].is_object() => {
                json!({"languages": {language: {key: value}}})
            }
            _ => continue,
        };
        config_data::merge(&mut values, value);
    }
    Some(values)
}

fn with_lower_keys(value: Value) -> Value {
    match value {
        Value::Object(map) => {
            map.into_iter().map(|(key, value)| (key.to_lowercase(), with_lower_keys(value))).collect()
        }
        Value::Array(list) => list.into_iter().map(with_lower_keys).collect(),
        other => other,
    }
}

/// Lists the themes and modules, each with the mounts that the importer gives it.
fn imports_of(values: &Value) -> Vec<(String, Value)> {
    let modules = values["module"]["imports"].as_array().into_iter().flatten();
    let modules = modules.filter_map(|import| Some((import["path"].as_str()?.into(), import["mounts"].clone())));
    texts(&values["theme"]).map(|name| (name.into(), Value::Null)).chain(modules).collect()
}

fn mounts_of(root: &Path, values: &Value) -> Vec<HugoMount> {
    let mount = |source: &str, target: &str, language: Option<&str>| {
        let (component, target) = target.trim_matches('/').split_once('/').unwrap_or((target.trim_matches('/'), ""));
        let target = if target.is_empty() { String::new() } else { format!("{target}/") };
        let (source, language) = (paths::joined(root, source), language.map(str::to_lowercase));
        HugoMount { source, component: component.into(), target, language }
    };
    let mut mounts = Vec::new();
    for one in values["module"]["mounts"].as_array().into_iter().flatten() {
        let (Some(source), Some(target)) = (one["source"].as_str(), one["target"].as_str()) else { continue };
        let languages: Vec<&str> = texts(&one["lang"]).chain(texts(&one["sites"]["matrix"]["languages"])).collect();
        if languages.is_empty() {
            mounts.push(mount(source, target, None));
        }
        mounts.extend(languages.into_iter().map(|language| mount(source, target, Some(language))));
    }
    for (component, key) in
        [("content", "contentdir"), ("static", "staticdir"), ("assets", "assetdir"), ("layouts", "layoutdir")]
    {
        if mounts.iter().any(|mount| mount.component == component) {
            continue;
        }
        for (language, settings) in entries(&values["languages"]) {
            mounts.extend(texts(&settings[key]).map(|folder| mount(folder, component, Some(language))));
        }
        let default = values["defaultcontentlanguage"].as_str().unwrap_or("en").to_lowercase();
        if component != "content" || values["languages"][default][key].is_null() {
            let folders = texts(&values[key]).chain(values[key].is_null().then_some(component));
            mounts.extend(folders.map(|folder| mount(folder, component, None)));
        }
    }
    mounts
}
