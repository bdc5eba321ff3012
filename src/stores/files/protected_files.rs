//! Files that no repair may write, whatever the edit: the healer and `lint --fix` both ask here.
//!
//! **A generator's output**, which the next build would replace.
//!
//! **A file outside the site's sources.** That is a file outside `root`, or a file at the top of a project whose
//! generator does not read the top. It is also a project's `README`, `CHANGELOG`, `CONTRIBUTING` and the like, even
//! when a link makes it a page: the code host shows it too, where a relative link would break.
//!
//! **A page that is dated by its file's birth time**, as a write would give it today's date. Eleventy, Hexo and Lume
//! date a page so when it has no `date`. Add one to its front matter. For Eleventy, a date in the file's name or in a
//! JSON data file will do.

use std::path::{Path, PathBuf};

use sitemend_base::settings::command_line::CommandLine;
use sitemend_config::Config;
use sitemend_config::cms::CmsConfig;
use sitemend_page::front_matter::FrontMatter;

use super::generators::{GeneratorKind, birth_time, build_output};
use super::source_file::{BY_HAND, SourceFormat, read_start, refusal};
use crate::StoreResult;

/// At the top of a project, these are read on the code host and in package registries too.
const REPOSITORY_DOCUMENTS: [&str; 10] = [
    "README",
    "CHANGELOG",
    "CHANGES",
    "HISTORY",
    "CONTRIBUTING",
    "CODE_OF_CONDUCT",
    "SECURITY",
    "LICENSE",
    "AUTHORS",
    "GOVERNANCE",
];

/// Refuses a generator's output, a file outside the site's sources, and a file whose birth time is its date.
pub fn ensure_repairable(file: &Path, config: &Config) -> StoreResult<()> {
    match &config.cms {
        Some(CmsConfig::Files(store)) => check(file, Some(&config.path(&store.root)), store.build.as_ref()),
        Some(CmsConfig::Git(store)) => {
            let real = file.canonicalize().unwrap_or_default();
            let checkout = real.ancestors().find(|folder| folder.join(".git").exists());
            check(file, checkout.map(|top| top.join(&store.root)).as_deref(), store.build.as_ref())
        }
        _ => check(file, None, None),
    }
}

/// Refuses what [`ensure_repairable`] does, but for a file outside the site's sources.
pub fn ensure_writable(file: &Path, config: &Config) -> StoreResult<()> {
    let build = match &config.cms {
        Some(CmsConfig::Files(store)) => store.build.as_ref(),
        Some(CmsConfig::Git(store)) => store.build.as_ref(),
        _ => None,
    };
    let (real, text) = read_unless_output(file)?;
    ensure_keeps_date(&real, &text, build)
}

/// Does what [`ensure_repairable`] does. `root` is the folder of the sources, where one is known.
pub(super) fn check(file: &Path, root: Option<&Path>, build: Option<&CommandLine>) -> StoreResult<()> {
    let (real, text) = read_unless_output(file)?;
    if is_outside_sources(file, &real, root, &text) {
        let why = "is not only, or not at all, one of the site's sources, and a repair could break it elsewhere";
        return Err(refusal(file, why).help(BY_HAND));
    }
    ensure_keeps_date(&real, &text, build)
}

/// Returns the file's real path and the start of its text.
fn read_unless_output(file: &Path) -> StoreResult<(PathBuf, String)> {
    let real = file.canonicalize().map_err(|error| refusal(file, format!("cannot be read: {error}")))?;
    ensure_not_output(&real)?;
    let text = read_start(&real);
    if SourceFormat::of(&real) == Some(SourceFormat::Html)
        && !text.starts_with("---")
        && let Some(generator) = build_output::generator_named_in(&text)
    {
        let why = format!("was made by {generator}, and the next build would replace it");
        return Err(refusal(file, why).help(REPAIR_SOURCE_HELP));
    }
    Ok((real, text))
}

const REPAIR_SOURCE_HELP: &str = "Repair its source, and check that `root` in [cms] names the folder of the sources.";

pub(crate) fn ensure_not_output(file: &Path) -> StoreResult<()> {
    let Some(folder) = build_output::output_folder_of(file) else { return Ok(()) };
    Err(refusal(file, format!("is in {}, which is a generator's output", folder.display())).help(REPAIR_SOURCE_HELP))
}

/// Refuses a file that is dated by its birth time. A write replaces the file, which gives it a new one.
pub(crate) fn ensure_keeps_date(file: &Path, text: &str, build: Option<&CommandLine>) -> StoreResult<()> {
    let Some(generator) = birth_time::generator_dating(file, text, build) else { return Ok(()) };
    let why = format!("is dated by {generator} from the time that the file was made, which a write would reset");
    Err(refusal(file, why).help("Give it a `date` in its front matter."))
}

fn is_outside_sources(file: &Path, real: &Path, root: Option<&Path>, text: &str) -> bool {
    let folder = real.parent().unwrap_or(real);
    let generators = GeneratorKind::all_at(folder);
    let is_at_top = !generators.is_empty() || folder.join(".git").exists();
    let stem = real.file_stem().unwrap_or_default().to_string_lossy();
    let is_for_repository = stem.eq_ignore_ascii_case("readme") || REPOSITORY_DOCUMENTS.contains(&&*stem);

    if let Some(root) = root
        && !root.canonicalize().is_ok_and(|root| real.starts_with(root))
    {
        // A link in the root makes its target a source, unless that has a life of its own.
        let absolute = |path| std::path::absolute(path).unwrap_or_default();
        let climbs = |rest: &Path| rest.components().any(|part| part == std::path::Component::ParentDir);
        let is_linked = absolute(file).strip_prefix(absolute(root)).is_ok_and(|rest| !climbs(rest));
        return !is_linked || is_at_top || is_for_repository;
    }
    let is_addressed = FrontMatter::of(text).is_ok_and(|matter| matter.get("permalink").is_some());
    let is_unread = !generators.is_empty() && generators.iter().all(|(generator, _)| !generator.reads_top);
    is_at_top && is_for_repository && !is_addressed || is_unread && root.is_some()
}
