//! Reads a config file and the files that it extends.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use sitemend_base::error::UserError;
use sitemend_base::settings::toml_file::TomlFile;
use toml::{Table, Value};
use url::Url;

use crate::Config;

const MAX_EXTENDS: usize = 8;

impl Config {
    /// Loads a site's config. `url`, when given, replaces the file's own.
    pub fn load(path: &Path, url: Option<Url>) -> Result<Self> {
        let mut config = Self::load_settings(path)?;
        if let Some(url) = url {
            config.set_url(url);
        }
        if config.url.is_none() {
            let help = r#"Add this as its first line: url = "https://example.com""#;
            bail!(UserError::new(format!("{} does not say which site it is for", path.display()), help));
        }
        Ok(config)
    }

    /// Loads a file that need not name a site.
    pub fn load_settings(path: &Path) -> Result<Self> {
        if !path.exists() {
            let help = "Write one with `sitemend init URL`, or name yours with --config.";
            bail!(UserError::new(format!("there is no config file at {}", path.display()), help));
        }
        let mut files = Vec::new();
        let table = read_with_extends(path, &mut files)?;
        let mut config: Config =
            table.clone().try_into().with_context(|| format!("{} is not a valid config", path.display()))?;
        config.folder = std::path::absolute(folder_of(path))?;
        config.files = files;
        if let Some(own) = config.url.as_ref().and_then(|url| config.former_hosts.naming(&url.0)) {
            let help = "Take it out of the list. Links to the site's present host are checked as they are.";
            return Err(config.error_at(own, "`former-hosts` names the host that the site is on now", help));
        }
        config.workers.rule_settings = crate::workers::rule_settings(&table);
        config.analysis_hash = crate::analysis_hash::hash(&table);
        config.digests = crate::settings_hashes::SettingsDigests::of(&table);
        // A bare name is looked up on `PATH`.
        if let Some(chrome) = config.render.chrome.as_mut().filter(|chrome| chrome.components().count() > 1) {
            *chrome = config.folder.join(&*chrome);
        }
        Ok(config)
    }

    /// Makes an error with a caret under `value`, for a setting that is wrong in a way that parsing cannot see.
    pub fn error_at(&self, value: &str, problem: &str, help: &str) -> anyhow::Error {
        for file in self.files.iter().filter_map(|path| TomlFile::read(path).ok()) {
            if let Some(span) = file.find_string(value) {
                return file.error_at(Some(span), problem, Some(help));
            }
        }
        UserError::new(problem, help.to_owned()).into()
    }
}

fn folder_of(file: &Path) -> PathBuf {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new(".")).into()
}

fn read_with_extends(path: &Path, files: &mut Vec<PathBuf>) -> Result<Table> {
    if files.len() > MAX_EXTENDS {
        let help = "Check whether the files extend each other.";
        bail!(UserError::new(format!("`extends` is more than {MAX_EXTENDS} files deep at {}", path.display()), help));
    }
    files.push(path.into());
    let file = TomlFile::read(path)?;
    // Each file is checked alone first, while a mistake still has a line to point at.
    let own: Config = file.parse()?;
    // A secret that another file overrides is still in the environment.
    for secret in own.secrets() {
        crate::secrets::protect(secret, &std::path::absolute(folder_of(&files[0]))?);
    }
    let table: Table = file.parse()?;
    let Some(parent) = own.extends else { return Ok(table) };
    let mut base = read_with_extends(&folder_of(path).join(parent), files)?;
    for (key, value) in table {
        match (base.get_mut(&key), value) {
            // Sections merge key by key. A store is one unit: half of each would name no CMS.
            (Some(Value::Table(section)), Value::Table(own)) if key != "cms" => section.extend(own),
            (_, value) => drop(base.insert(key, value)),
        }
    }
    Ok(base)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn load(files: &[(&str, &[u8])]) -> Result<Config> {
        let folder = tempfile::tempdir()?;
        for (name, bytes) in files {
            std::fs::write(folder.path().join(name), bytes)?;
        }
        Config::load(&folder.path().join(files[0].0), None)
    }

    fn refusal(text: &str) -> String {
        format!("{:#}", load(&[("a.toml", text.as_bytes())]).unwrap_err())
    }

    #[test]
    fn extends_fills_in_what_the_file_leaves_out() {
        let config = load(&[
            ("a.toml", b"url = 'example.com'\nextends = 'b.toml'\n[crawl]\nrate = 3"),
            ("b.toml", b"[crawl]\nrate = 9\ntimeout = '7 seconds'"),
        ])
        .unwrap();
        assert_eq!(config.url().as_str(), "https://example.com/");
        assert_eq!(config.crawl.rate.unwrap().per_second(), 3.0);
        assert_eq!(config.crawl.timeout.0, Duration::from_secs(7));
    }

    #[test]
    fn a_former_host_is_a_host_and_not_the_present_one() {
        assert!(refusal("url = 'example.com'\nformer-hosts = ['EXAMPLE.com/']").contains("is on now"));
        let message = refusal("url = 'example.com'\nformer-hosts = ['old.example/blog']");
        assert!(message.contains("a.toml:2:") && message.contains("has no path"), "{message}");
    }

    #[test]
    fn a_file_that_extends_itself_is_refused() {
        assert!(refusal("extends = 'a.toml'").contains("extend each other"));
    }

    #[test]
    fn bom_crlf_and_utf16_read_the_same() {
        let text = "\u{feff}url = 'https://example.com/caf\u{e9}/'\r\n";
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16] {
            assert_eq!(load(&[("a.toml", bytes)]).unwrap().url().path(), "/caf%C3%A9/");
        }
    }

    #[test]
    fn a_misspelt_key_gets_its_line_and_the_nearest_key() {
        let message = refusal("url = 'example.com'\n[crawl]\nconcurency = 4");
        assert!(message.contains("a.toml:3:1"), "{message}");
        assert!(message.contains("did you mean `concurrency`?"), "{message}");
    }

    #[test]
    fn a_password_written_in_the_file_is_refused_without_being_shown() {
        for line in ["password = 'hunter2'", "pasword = \"hunter2\"", "password = hunter2"] {
            let message = refusal(&format!("url = 'a.com'\n[cms]\nkind = 'wordpress'\nuser = 'u'\n{line}"));
            assert!(!message.contains("hunter2"), "{message}");
        }
        assert!(!refusal("url = 'https://me:hunter2@a.com'").contains("hunter2"));
        assert!(!refusal("url = 'a.com'\n[crawl.headers]\nX-A = hunter2").contains("hunter2"));
    }
}
