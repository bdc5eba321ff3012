//! Finds and reads the drafts that were named, and works out the address that each will have.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use rustc_hash::FxHashSet;
use sitemend_base::error::UserError;
use sitemend_page::{Page, Syntax, charset};
use sitemend_stores::files::generators::{Projects, paths};
use sitemend_stores::files::{SourceFile, SourceFormat, checkout_of};
use url::Url;

use super::draft::{Draft, parse_draft};
use super::offline_site::OfflineSite;
use super::source_walk;
use super::threads::in_parallel;
use super::unsaved_files::UnsavedFiles;

const STDIN: &str = "-";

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
    /// Files, folders, or `-`. With none, the project around the working directory is read.
    pub paths: Vec<PathBuf>,
    /// What `-` holds.
    pub stdin: Option<GivenDraft>,
    /// The address of one draft, or the one that several are under.
    pub url: Option<Url>,
    pub language: Option<DraftLanguage>,
    /// The file that stdin stands for.
    pub stdin_name: Option<PathBuf>,
}

/// A file to read.
pub(super) struct DraftFile {
    file: PathBuf,
    /// The file itself, or the folder that it was found in.
    given: PathBuf,
    is_bystander: bool,
}

impl DraftFile {
    pub(super) fn bystander(file: PathBuf) -> Self {
        Self { given: file.clone(), file, is_bystander: true }
    }
}

impl DraftSelection {
    pub(crate) fn has_stdin(&self) -> bool {
        self.paths.iter().any(|path| path == STDIN)
    }

    /// Lists the files that `named` stands for, in that order.
    pub(super) fn list(&self, named: &[PathBuf], projects: &Arc<Projects>) -> Result<Vec<Result<DraftFile>>> {
        if self.has_stdin() && named.len() > 1 {
            bail!("`-` stands for one draft on stdin, and cannot be mixed with files");
        }
        let mut listed = Vec::new();
        for given in named {
            let files = if given.is_dir() { source_walk::drafts_in(given, projects) } else { vec![Ok(given.clone())] };
            if files.is_empty() {
                listed.push(Err(anyhow!("there is no Markdown, reStructuredText or HTML file in {}", given.display())));
            }
            let to_read = |file| DraftFile { file, given: given.clone(), is_bystander: false };
            listed.extend(files.into_iter().map(|file| file.map(to_read)));
        }
        Ok(listed)
    }

    /// Reads each file once, whatever names it goes by.
    pub(super) fn read(
        &self,
        listed: &[Result<DraftFile>],
        site: &OfflineSite,
        projects: &Projects,
        unsaved: &UnsavedFiles,
    ) -> Vec<Result<Draft>> {
        let mut read = in_parallel(listed, |file| {
            let file = file.as_ref().map_err(|error| anyhow!("{error:#}"))?;
            let source = self.read_source(&file.file, unsaved)?;
            // The projects need the texts too, and must not read them again.
            if let Some(named) = self.name_of(&file.file) {
                projects.files().assume(&paths::absolute(named), Some(source.text().into()));
            }
            Ok((file, source))
        });
        // Of a file and a symbolic link to it, the one that a site publishes is kept.
        let is_linked_page = |(file, source): &&(&DraftFile, SourceFile)| {
            let named = paths::absolute(&file.file);
            named != source.path && projects.of(&named).has_addresses() && !projects.of(&source.path).has_addresses()
        };
        let linked = read.iter().flatten().filter(is_linked_page).map(|(_, source)| source.path.clone());
        let (linked, mut seen): (FxHashSet<PathBuf>, _) = (linked.collect(), FxHashSet::default());
        read.retain(|one: &Result<_>| {
            let Ok((file, source)) = one else { return true };
            let gives_way = linked.contains(&source.path) && paths::absolute(&file.file) == source.path;
            !gives_way && seen.insert(source.path.clone())
        });
        let parsed =
            in_parallel(&read, |one| one.as_ref().ok().map(|(file, source)| self.parse(file, source, site, projects)));
        let mut parsed = parsed.into_iter().flatten();
        let draft = |one: Result<(&DraftFile, SourceFile)>| {
            let (DraftFile { file, given, is_bystander }, source) = one?;
            let (page, has_certain_url) = parsed.next().context("a draft was not parsed")??;
            Ok(Draft {
                name: self.shown_name(file).display().to_string(),
                path: (file != STDIN).then(|| file.clone()),
                named_path: self.name_of(file).map(paths::absolute),
                source,
                page,
                has_certain_url,
                has_given_url: self.url.is_some() && self.is_only(file, given),
                is_bystander: *is_bystander,
            })
        };
        read.into_iter().map(draft).collect()
    }

    /// Returns the file, or the one that stdin stands for.
    fn name_of<'f>(&'f self, file: &'f Path) -> Option<&'f Path> {
        if file == STDIN { self.stdin_name.as_deref() } else { Some(file) }
    }

    fn shown_name<'f>(&'f self, file: &'f Path) -> &'f Path {
        self.name_of(file).map_or(Path::new("<stdin>"), |name| name.strip_prefix("./").unwrap_or(name))
    }

    fn is_only(&self, file: &Path, given: &Path) -> bool {
        file == given && self.paths == [file]
    }

    fn read_stdin(&self, name: &Path, format: Option<SourceFormat>) -> Result<SourceFile> {
        let bytes = match self.stdin.as_ref().context("no text was given for `-`")? {
            GivenDraft::Text(text) => {
                let format = format.unwrap_or_else(|| guess_format(text.trim_start_matches('\u{feff}')));
                return Ok(SourceFile::from_text(name, format, text));
            }
            GivenDraft::Bytes(bytes) => bytes,
        };
        let format = format.unwrap_or_else(|| guess_format(&charset::decode_plain(bytes).text));
        Ok(SourceFile::decode(name, format, bytes)?)
    }

    fn read_source(&self, file: &Path, unsaved: &UnsavedFiles) -> Result<SourceFile> {
        let format = match self.language {
            Some(DraftLanguage::Html) => Some(SourceFormat::Html),
            Some(DraftLanguage::Markdown) => Some(SourceFormat::Markdown),
            None => self.name_of(file).and_then(SourceFormat::of).filter(|format| *format != SourceFormat::Other),
        };
        match format {
            _ if file == STDIN => self.read_stdin(self.shown_name(file), format),
            Some(format) if let Some(text) = unsaved.text(file) => Ok(SourceFile::from_text(file, format, text)),
            _ if !file.exists() => bail!("there is no file or folder at {}", file.display()),
            Some(format) => Ok(SourceFile::open(file, format)?),
            None => {
                let cause = format!("{} is not named like Markdown, reStructuredText or HTML", file.display());
                bail!(UserError::new(cause, "If it is Markdown or HTML, say which with --syntax."))
            }
        }
    }

    /// Returns the page, and whether its address is certain.
    fn parse(
        &self,
        listed: &DraftFile,
        source: &SourceFile,
        site: &OfflineSite,
        projects: &Projects,
    ) -> Result<(Page, bool)> {
        let DraftFile { file, given, .. } = listed;
        let syntax = match source.syntax() {
            Syntax::Html if source.text().contains("<!-- wp:") => Syntax::WordPress,
            syntax => syntax,
        };
        let named = self.name_of(file).map(paths::absolute);
        let project = named.as_ref().map(|named| projects.of(named));
        let built = named.as_ref().zip(project.as_ref()).and_then(|(named, project)| project.url_of(named, site.url()));
        let (url, has_certain_url) = match (&self.url, named.as_ref().and_then(|named| site.address_of(named)), built) {
            (Some(url), ..) if self.is_only(file, given) => (url.clone(), true),
            (_, Some(swept @ (_, true)), _) => swept,
            (None, _, Some(built)) => (built, false),
            (_, Some(usual), _) => usual,
            (url, None, _) => (guess_url(url.as_ref().unwrap_or(site.url()), file, given, syntax), false),
        };
        // A file that no known generator builds may still be written for an unknown one.
        let dialect =
            project.filter(|project| project.has_addresses()).map(|project| project.dialect()).unwrap_or_default();
        let unread = || format!("cannot read {}", self.shown_name(file).display());
        let page = parse_draft(url, source.text().into(), syntax, dialect).with_context(unread)?;
        Ok((page, has_certain_url))
    }
}

/// Returns the top of the generator's project around the working directory, or else of the config's sources, or else of
/// the checkout.
pub(super) fn project_folder(projects: &Projects, configured: Option<&Path>) -> PathBuf {
    let here = paths::absolute(Path::new("."));
    let site = projects.around(&here).map(|project| project.layout().root.clone());
    let top = site.or(configured.map(paths::absolute)).or(checkout_of(&here).map(PathBuf::from));
    from_working_folder(&top.unwrap_or(here))
}

/// Spells an absolute path as the user would.
pub(super) fn from_working_folder(path: &Path) -> PathBuf {
    let here = paths::absolute(Path::new("."));
    let (steps, rest) = here
        .ancestors()
        .enumerate()
        .find_map(|(steps, above)| Some((steps, path.strip_prefix(above).ok()?)))
        .unwrap_or((0, path));
    let relative: PathBuf = std::iter::repeat_n("..".as_ref(), steps).chain(rest).collect();
    if relative.as_os_str().is_empty() { ".".into() } else { relative }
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
