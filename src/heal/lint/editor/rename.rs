//! The edits that `lint --fix` would make after a file or a heading was renamed, worked out beforehand.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use regex::regex;
use rustc_hash::FxHashMap;
use sitemend_base::wording::count;
use sitemend_page::edit::heading_ids::headings_of;
use sitemend_page::{Element, Page, Syntax};
use sitemend_stores::files::generators::{Projects, paths};
use sitemend_stores::files::{FormerFile, FormerFiles, SourceFormat};

use super::{EditedProject, top_of};
use crate::lint::former_state::{FormerState, RenamedId};
use crate::lint::session::LintSession;
use crate::lint::{UnsavedFiles, source_walk};

const UNMENDED_NAMED: usize = 5;
const SETTINGS_ENDINGS: [&str; 10] = ["css", "js", "json", "mjs", "mts", "py", "toml", "ts", "yaml", "yml"];

pub struct PlannedEdits {
    pub files: Vec<RewrittenFile>,
    /// What is left for a person, as sentences.
    pub notices: Vec<String>,
}

pub struct RewrittenFile {
    /// Where the file is before the rename.
    pub path: PathBuf,
    pub before: String,
    pub after: String,
}

impl EditedProject {
    /// Plans the edits for files or folders that are about to move, each from the first path to the second.
    pub fn edits_for_moves(&self, moves: &[(PathBuf, PathBuf)]) -> Result<PlannedEdits> {
        let (projects, mut after, mut former) = (self.unsaved.projects(), self.unsaved.clone(), FormerFiles::default());
        for (from, to) in moves {
            // No address changes with the folder that holds every page.
            let holds_all =
                |sources: &[PathBuf]| !sources.is_empty() && sources.iter().all(|one| one.starts_with(from));
            if projects.around(from).is_some_and(|project| !project.is_plain() && holds_all(&project.layout().sources))
            {
                let notice =
                    format!("No link changes. Give the generator's config the new name of {}.", from.display());
                return Ok(PlannedEdits { files: Vec::new(), notices: vec![notice] });
            }
            let files = if from.is_dir() { projects.files().files_below(from) } else { vec![from.clone()] };
            for path in files {
                let now = to.components().chain(path.strip_prefix(from)?.components()).collect::<PathBuf>();
                let text = SourceFormat::of(&path).and_then(|_| projects.files().text(&path)).unwrap_or_default();
                after.hide(path.clone());
                after.set(now.clone(), &text);
                former.added.push(now.clone());
                let (text, now, evidence) = (text.to_string(), Some(now), "renamed in the editor".into());
                former.files.push(FormerFile { path, text, now, evidence, is_proven: true });
            }
        }
        let (first, _) = moves.first().context("no file is renamed")?;
        let notice = notice_of_settings(&top_of(first, &projects), &projects, &former.files);
        let mut planned = self.plan(first, &projects, FormerState::new(former), after)?;
        planned.notices.extend(notice);
        Ok(planned)
    }

    /// Returns where the words of the heading at this offset are written, if there is one.
    pub fn heading_at(&self, file: &Path, offset: usize) -> Result<Option<Range<usize>>> {
        let page = self.unsaved.projects().of(file).parse(file, self.text(file)?.into());
        Ok(page.as_ref().and_then(|page| heading_at(page, offset)).map(words_of))
    }

    /// Plans the edits that give the heading at this offset other words, and keep the links to it working.
    pub fn edits_for_heading(&self, file: &Path, offset: usize, words: &str) -> Result<PlannedEdits> {
        ensure!(!words.trim().is_empty() && !words.contains(['\n', '\r']), "a heading needs some words, on one line");
        let (projects, text) = (self.unsaved.projects(), self.text(file)?);
        let project = projects.of(file);
        let page = project.parse(file, text.into()).context("the file cannot be read")?;
        let heading = heading_at(&page, offset).context("only a heading can be renamed; put the cursor in one")?;
        let (mut new_text, mut after) = (text.to_owned(), self.unsaved.clone());
        if page.syntax == Syntax::Rst {
            new_text = with_rules_for(text, words_of(heading), words.trim());
        } else {
            new_text.replace_range(words_of(heading), words.trim());
        }
        after.set(file.into(), &new_text);

        let (old_ids, new_ids) = (project.ids(file), after.projects().of(file).ids(file));
        let (lost, gained) = (Vec::from_iter(&old_ids.ids - &new_ids.ids), Vec::from_iter(&new_ids.ids - &old_ids.ids));
        // The ids of equal headings are numbered, so links would shift from one to another.
        let is_numbered =
            |id: &String| regex!(r"^(.+)[-_]\d+$").captures(id).is_some_and(|parts| new_ids.ids.contains(&parts[1]));
        let letters = |words: &str| String::from_iter(words.chars().filter(|c| c.is_alphanumeric())).to_lowercase();
        let both = [letters(&heading.text()), letters(words)];
        let mut others = headings_of(&page).filter(|other| other.span() != heading.span());
        ensure!(
            !(lost.iter().chain(&gained).any(is_numbered)
                && others.any(|other| both.contains(&letters(&other.text())))),
            "another heading of this file has the same words, so links could change places; give one of them its own id first"
        );
        let (path, now) = (file.to_path_buf(), Some(file.into()));
        let files = vec![FormerFile { path, text: text.into(), now, evidence: String::new(), is_proven: true }];
        let mut before = FormerState::new(FormerFiles { files, ..FormerFiles::default() });
        if let ([old], [new]) = (&lost[..], &gained[..]) {
            before.renamed_id = Some(RenamedId { file: file.into(), old: old.clone(), new: new.clone() });
        }
        let mut planned = self.plan(file, &projects, before, after)?;
        let own = planned.files.iter().position(|one| one.path == file).map(|index| planned.files.remove(index).after);
        planned.files.push(RewrittenFile { path: file.into(), before: text.into(), after: own.unwrap_or(new_text) });
        Ok(planned)
    }

    fn plan(
        &self,
        near: &Path,
        projects: &Arc<Projects>,
        before: FormerState,
        after: UnsavedFiles,
    ) -> Result<PlannedEdits> {
        let mut files = Vec::from_iter(source_walk::drafts_in(&top_of(near, projects), projects).into_iter().flatten());
        // A new file may not be on the disk yet.
        files.extend(self.unsaved.paths().filter(|path| !path.exists()).cloned());
        let moves = Vec::from_iter(before.files().filter_map(|file| Some((file.path.clone(), file.now.clone()?))));
        let (new_paths, old_paths): (FxHashMap<_, _>, FxHashMap<_, _>) =
            moves.iter().map(|(old, new)| ((old, new), (new, old))).unzip();
        for file in &mut files {
            *file = new_paths.get(&*file).map_or(&*file, |new| new).clone();
        }
        let mut session = LintSession::of_planned_change(&self.config, self.has_config, files, before, after)?;
        let changes = session.fix(false);
        let report = session.report();
        let places = report
            .findings
            .iter()
            .flat_map(|finding| finding.occurrences.iter().map(|found| format!("{}:{}", finding.page, found.line)));
        let unmended = Vec::from_iter(places);
        let mut notices = report.notices.clone();
        if !unmended.is_empty() {
            let (links, first) =
                (count(unmended.len(), "link"), unmended[..unmended.len().min(UNMENDED_NAMED)].join(", "));
            notices.insert(0, format!("{links} could not be mended. Look at {first}."));
        }
        let without_bom = |text: &str| text.trim_start_matches('\u{feff}').to_owned();
        let files = changes.into_iter().map(|change| {
            let now = paths::absolute(Path::new(&change.name));
            let path = old_paths.get(&now).map_or(now.clone(), |old| (*old).clone());
            RewrittenFile { path, before: without_bom(&change.before), after: without_bom(&change.after) }
        });
        Ok(PlannedEdits { files: files.collect(), notices })
    }
}

/// Rewords a heading of reStructuredText, which is none unless the lines above and below are as long as its words.
fn with_rules_for(text: &str, span: Range<usize>, words: &str) -> String {
    let line_start = text[..span.start].rfind('\n').map_or(0, |at| at + 1);
    // A wide character takes two columns, and a longer line does no harm.
    let width = span.start - line_start + words.chars().map(|c| if c > '\u{10ff}' { 2 } else { 1 }).sum::<usize>();
    let lengthen = |found: &regex::Captures| {
        format!("{}{}{}", &found[1], found[2][..1].repeat(width.max(found[2].len())), &found[3])
    };
    let above = regex!(r"((?:^|\n\r?\n))([[:punct:]]{2,})(\r?\n[ \t]*)$").replace(&text[..span.start], lengthen);
    let below = regex!(r"^([ \t]*\r?\n)([[:punct:]]+)()").replace(&text[span.end..], lengthen);
    format!("{above}{words}{below}")
}

/// Says which settings and style sheets name a file that moves. Their addresses are not links that `lint` can mend.
fn notice_of_settings(top: &Path, projects: &Projects, moved: &[FormerFile]) -> Option<String> {
    let names = Vec::from_iter(
        moved
            .iter()
            .filter(|file| {
                SourceFormat::of(&file.path).and_then(SourceFormat::syntax).is_none_or(|syntax| syntax == Syntax::Css)
            })
            .filter_map(|file| file.path.file_name()?.to_str()),
    );
    let is_settings =
        |path: &PathBuf| path.extension().is_some_and(|ending| SETTINGS_ENDINGS.iter().any(|known| ending == *known));
    let names_one =
        |path: &PathBuf| projects.files().text(path).is_some_and(|text| names.iter().any(|name| text.contains(name)));
    let files = if names.is_empty() { Vec::new() } else { projects.files().files_below(top) };
    let naming = files.into_iter().filter(is_settings).filter(names_one).take(UNMENDED_NAMED);
    let naming = Vec::from_iter(naming.map(|path| path.strip_prefix(top).unwrap_or(&path).display().to_string()));
    (!naming.is_empty()).then(|| format!("These name a file that moves, and may need a change: {}.", naming.join(", ")))
}

fn heading_at(page: &Page, offset: usize) -> Option<Element<'_>> {
    headings_of(page).find(|heading| (heading.span().start..=words_of(*heading).end).contains(&offset))
}

/// Returns where a heading's words are written, without its marks and attributes.
fn words_of(heading: Element) -> Range<usize> {
    let (mut span, source) = (heading.span(), &heading.page().source);
    if heading.page().syntax == Syntax::Rst {
        let overline = regex!(r"^[[:punct:]]{2,}[ \t]*\r?\n").find(&source[span.clone()]);
        span.start += overline.map_or(0, |line| line.end());
    } else if source[span.clone()].starts_with('<') {
        return heading.inner_span();
    }
    let line = source[span.clone()].lines().next().unwrap_or_default();
    let words = regex!(r"^[ \t]*(?:#{1,6}[ \t]+)?(.*?)(?:[ \t]*\{[^{}]*\})?(?:[ \t]+#+)?[ \t]*$").captures(line);
    words
        .and_then(|parts| parts.get(1))
        .map_or(span.clone(), |words| span.start + words.start()..span.start + words.end())
}
