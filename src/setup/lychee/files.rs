//! Finds and reads the files in which a project keeps lychee's settings.

use std::path::Path;

use anyhow::{Result, anyhow};
use sitemend_base::repository_path::RepositoryTop;
use sitemend_base::settings::toml_file::TomlFile;
use toml::{Table, Value};

const IGNORE_FILE: &str = ".lycheeignore";
/// Each file, and the keys that lead to the settings in it. The first that has some is used.
const SETTINGS_FILES: [(&str, &[&str]); 8] = [
    ("lychee.toml", &[]),
    (".lychee.toml", &[]),
    (".config/lychee.toml", &[]),
    (".github/lychee.toml", &[]),
    ("Cargo.toml", &["package", "metadata", "lychee"]),
    ("Cargo.toml", &["workspace", "metadata", "lychee"]),
    ("pyproject.toml", &["tool", "lychee"]),
    ("package.json", &["lychee"]),
];

#[derive(Default)]
pub(super) struct LycheeFiles {
    pub names: Vec<String>,
    pub settings: Table,
    /// The regular expressions in `.lycheeignore`.
    pub ignored: Vec<String>,
    /// Why a file could not be read.
    pub faults: Vec<String>,
}

impl LycheeFiles {
    pub(super) fn find(folder: &Path) -> Option<Self> {
        let folder = Path::new(".").join(folder);
        Self::read(&folder).or_else(|| Self::read(RepositoryTop::around(&folder).path()))
    }

    fn read(folder: &Path) -> Option<Self> {
        let mut files = Self::default();
        for (name, keys) in SETTINGS_FILES.into_iter().filter(|(name, _)| folder.join(name).is_file()) {
            match read_settings(&folder.join(name), keys) {
                Ok(Some(settings)) => files.settings = settings,
                Err(error) if keys.is_empty() => files.faults.push(format!("{name} is left out: {error:#}")),
                // It is another tool's file.
                Ok(None) | Err(_) => continue,
            }
            files.names.push(name.into());
            break;
        }
        if folder.join(IGNORE_FILE).is_file() {
            files.names.push(IGNORE_FILE.into());
            match TomlFile::read(&folder.join(IGNORE_FILE)) {
                Ok(file) => {
                    let lines =
                        file.text().lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
                    files.ignored = lines.map(String::from).collect();
                }
                Err(error) => files.faults.push(format!("{IGNORE_FILE} is left out: {error:#}")),
            }
        }
        (!files.names.is_empty()).then_some(files)
    }
}

fn read_settings(path: &Path, keys: &[&str]) -> Result<Option<Table>> {
    let file = TomlFile::read(path)?;
    if path.extension().is_some_and(|extension| extension == "json") {
        let whole: serde_json::Value = serde_json::from_str(file.text())?;
        return Ok(Table::try_from(keys.iter().fold(&whole, |object, key| &object[key])).ok());
    }
    // The parser's own message quotes the line, which may hold a token.
    let line = |error: toml::de::Error| file.line_at(error.span().unwrap_or_default().start);
    let whole = Value::Table(file.text().parse().map_err(|error| anyhow!("line {} is not valid TOML.", line(error)))?);
    Ok(keys.iter().try_fold(&whole, |table, key| table.get(key)).and_then(Value::as_table).cloned())
}
