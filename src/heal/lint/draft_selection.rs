//! Finds and reads the drafts that were named, and works out the address that each will have.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use rustc_hash::FxHashSet;
use sitemend_base::error::UserError;
use sitemend_page::{MAX_SOURCE_BYTES, Syntax, charset};
use sitemend_stores::files::generators::{GeneratorKind, holds_no_source};
use sitemend_stores::files::{SourceFile, SourceFormat};
use url::Url;
use walkdir::{DirEntry, WalkDir};

use super::draft::{Draft, parse_draft};
use super::offline_site::OfflineSite;

const STDIN: &str = "-";
const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum DraftLanguage {
    Html,
    #[value(alias = "md")]
    Markdown,
}

/// A draft that is handed over in memory.
pub enum GivenDraft {
    /// A source file's bytes, whose encoding is detected.
    Bytes(Vec<u8>),
    /// Text that is decoded already, whatever a `<meta>` in it says.
    Text(String),
}

/// What to lint.
pub struct DraftSelection {
    /// Files, folders, or `-`.
    pub paths: Vec<PathBuf>,
    /// What `-` holds, where that is not this process's stdin.
    pub stdin: Option<GivenDraft>,
    /// The address of one draft, or the one that several are under.
    pub url: Option<Url>,
    pub language: Option<DraftLanguage>,
    /// The file that stdin stands for.
    pub stdin_name: Option<PathBuf>,
}

impl DraftSelection {
    pub(crate) fn has_stdin(&self) -> bool {
        self.paths.iter().any(|path| path == STDIN)
    }

    /// Reads the drafts in the order given, each once.
    pub(super) fn read(&self, site: &OfflineSite) -> Result<Vec<Result<Draft>>> {
        if self.has_stdin() && self.paths.len() > 1 {
            bail!("`-` stands for one draft on stdin, and cannot be mixed with files");
        }
        let (mut drafts, mut seen) = (Vec::new(), FxHashSet::default());
        for given in &self.paths {
            let files = if given.is_dir() { files_in(given) } else { vec![Ok(given.clone())] };
            if files.is_empty() {
                drafts.push(Err(anyhow!("there is no Markdown or HTML file in {}", given.display())));
            }
            for file in files {
                if file.as_ref().is_ok_and(|file| !seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone()))) {
                    continue;
                }
                drafts.push(file.and_then(|file| self.read_one(&file, given, site)));
            }
        }
        Ok(drafts)
    }

    fn read_stdin(&self, name: &Path, format: Option<SourceFormat>) -> Result<(SourceFile, SourceFormat)> {
        let mut piped = Vec::new();
        let bytes = match &self.stdin {
            Some(GivenDraft::Text(text)) => {
                let format = format.unwrap_or_else(|| guess_format(text.trim_start_matches('\u{feff}')));
                return Ok((SourceFile::from_text(name, format, text), format));
            }
            Some(GivenDraft::Bytes(bytes)) => bytes,
            None => {
                std::io::stdin().take(MAX_SOURCE_BYTES as u64).read_to_end(&mut piped).context("cannot read stdin")?;
                &piped
            }
        };
        let format = format.unwrap_or_else(|| guess_format(&charset::decode_plain(bytes).text));
        Ok((SourceFile::decode(name, format, bytes)?, format))
    }

    fn read_one(&self, file: &Path, given: &Path, site: &OfflineSite) -> Result<Draft> {
        let path = (file != STDIN).then(|| file.to_path_buf());
        let named = path.as_deref().or(self.stdin_name.as_deref());
        let shown = named.map_or(Path::new("<stdin>"), |name| name.strip_prefix("./").unwrap_or(name));
        let format = match self.language {
            Some(DraftLanguage::Html) => Some(SourceFormat::Html),
            Some(DraftLanguage::Markdown) => Some(SourceFormat::Markdown),
            None => named.and_then(SourceFormat::of).filter(|format| *format != SourceFormat::Other),
        };
        let (source, format) = match (&path, format) {
            (Some(path), _) if !path.exists() => bail!("there is no file or folder at {}", path.display()),
            (Some(path), Some(format)) => (SourceFile::open(path, format)?, format),
            (Some(path), None) => {
                let cause = format!("{} is not named like Markdown or HTML", path.display());
                bail!(UserError::new(cause, "If it is one of them, say which with --syntax."))
            }
            (None, _) => self.read_stdin(shown, format)?,
        };
        let syntax = match format {
            SourceFormat::Html if source.text().contains("<!-- wp:") => Syntax::WordPress,
            SourceFormat::Html => Syntax::Html,
            _ => source.syntax(),
        };
        let is_only = self.paths.len() == 1 && file == given;
        let (url, has_certain_url) = match (&self.url, named.and_then(|name| site.address_of(name))) {
            (Some(url), _) if is_only => (url.clone(), true),
            (_, Some(known)) => known,
            (url, None) => (guess_url(url.as_ref().unwrap_or(site.url()), file, given, syntax), false),
        };

        let name = shown.display().to_string();
        let page = parse_draft(url, source.text().into(), syntax).with_context(|| format!("cannot read {name}"))?;
        let folder = named.and_then(Path::parent).map(PathBuf::from);
        let (named_path, has_given_url) = (named.map(PathBuf::from), is_only && self.url.is_some());
        Ok(Draft { name, path, named_path, folder, source, page, has_certain_url, has_given_url })
    }
}

/// Lists the Markdown and HTML files in a folder, without hidden ones, packages, and a generator's theme and output.
fn files_in(folder: &Path) -> Vec<Result<PathBuf>> {
    let project = GeneratorKind::of_project(folder);
    let is_own = |item: &DirEntry| !holds_no_source(item, project);
    let is_draft = |item: &DirEntry| {
        item.path().is_file() && SourceFormat::of(item.path()).is_some_and(|format| format != SourceFormat::Other)
    };
    let items =
        WalkDir::new(folder).min_depth(1).max_depth(MAX_DEPTH).sort_by_file_name().into_iter().filter_entry(is_own);
    let files = items.filter(|item| item.as_ref().map_or(true, is_draft));
    files.map(|item| Ok(item.map_err(|error| anyhow!("cannot list the drafts: {error}"))?.into_path())).collect()
}

/// Guesses a text's format. Markdown may hold HTML, so only a whole page, or tags with no Markdown, count as HTML.
fn guess_format(text: &str) -> SourceFormat {
    let start: String = text.trim_start().chars().take(9).flat_map(char::to_lowercase).collect();
    let is_whole = ["<!doctype", "<html", "<?xml", "<!-- wp:"].iter().any(|mark| start.starts_with(mark));
    let has_markdown = ["`", "](", "]:", "~~~", "\n# ", "\n## ", "{{", "<http"].iter().any(|mark| text.contains(mark));
    if is_whole || start.starts_with('<') && !has_markdown { SourceFormat::Html } else { SourceFormat::Markdown }
}

/// Guesses the address of `file`, which is in the folder `given` or is `given` itself.
fn guess_url(base: &Url, file: &Path, given: &Path, syntax: Syntax) -> Url {
    let within = if file == given { file.file_name().map(Path::new) } else { file.strip_prefix(given).ok() };
    let within = within.filter(|_| file != STDIN).unwrap_or(Path::new(""));
    let within = if syntax.is_markdown() || syntax == Syntax::Rst { within.with_extension("") } else { within.into() };
    let mut url = base.clone();
    if let Ok(mut segments) = url.path_segments_mut() {
        let parts = within.iter().map(|part| part.to_string_lossy());
        let parts = parts.map(|part| if matches!(&*part, "index" | "_index") { "".into() } else { part });
        segments.pop_if_empty().extend(parts);
    }
    url
}
