//! Checks the pages that a generator's config names, and names the menus that a move may have broken.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use sitemend_base::url_passwords::mask;
use sitemend_base::wording::shorten;
use sitemend_page::edit::Edit;
use sitemend_rules::findings::Occurrence;
use sitemend_stores::files::FormerFile;
use sitemend_stores::files::generators::menus::values_in;
use sitemend_stores::files::generators::{Project, Projects};

use super::draft_selection::from_working_folder;
use super::former_state::{FormerState, PresentTarget};
use super::git_memory::GitMemory;

const MAX_MENU_NOTICES: usize = 50;

/// Returns the site's config, and its entries that name no file. With `only_new`, older defects are left out.
pub(super) fn dead_entries(
    site: &Project,
    projects: &Projects,
    git: &GitMemory,
    only_new: bool,
) -> Option<(PathBuf, Vec<Occurrence>)> {
    let navigation = site.navigation()?;
    let (text, mut found) = (projects.files().text(&navigation.config)?, Vec::new());
    let mut lines = LineCounter::default();
    for entry in navigation.entries.iter().filter(|entry| !projects.files().is_file(&entry.target)) {
        let follow = |state: &FormerState| {
            Some(state.follow(&entry.target)).filter(|traced| traced.now != PresentTarget::File(entry.target.clone()))
        };
        let traced = follow(git.before_changes()).or_else(|| (!only_new).then(|| follow(git.history())).flatten());
        if traced.is_none() && (only_new || entry.may_be_supplied) {
            continue;
        }
        let (name, (line, column)) = (shown(&entry.target), lines.position(&text, entry.span.start));
        let excerpt = shorten(&mask(&text[entry.span.clone()]), 200).into_owned();
        let (message, fix) = ("there is no such file".into(), Some("correct the path, or remove the entry".into()));
        let mut dead = Occurrence {
            key: name.clone(),
            target: Some(name),
            line,
            column,
            excerpt,
            message,
            fix,
            ..Occurrence::default()
        };
        if let Some(traced) = traced
            && let PresentTarget::File(file) = &traced.now
        {
            match navigation.spell(file).filter(|_| traced.is_proven) {
                Some(new) => {
                    dead.edits.push(Edit { span: entry.span.clone(), text: new.clone() });
                    (dead.fix, dead.hint) = (Some(new), Some(traced.evidence));
                }
                None => dead.hint = Some(format!("it may be {} now: {}", shown(file), traced.evidence)),
            }
        }
        found.push(dead);
    }
    Some((navigation.config, found))
}

/// Words a notice for each place in a menu that names a page which the changes move or delete.
pub(super) fn menu_notices(sites: &[Arc<Project>], projects: &Projects, before: &FormerState) -> Vec<String> {
    let mut notices = Vec::new();
    for site in sites.iter().filter(|site| site.navigation().is_none()) {
        let mut gone = FxHashMap::<String, &FormerFile>::default();
        for file in before.files().filter(|file| file.now.as_ref() != Some(&file.path) && site.reads(&file.path)) {
            let kept = file.now.as_ref().map(|now| site.menu_names(now)).unwrap_or_default();
            let names = before.projects.of(&file.path).menu_names(&file.path).into_iter();
            gone.extend(names.filter(|name| !kept.contains(name)).map(|name| (name, file)));
        }
        if gone.is_empty() {
            continue;
        }
        for menu in site.menu_files(projects.files()) {
            let (text, mut lines) = (projects.files().text(&menu).unwrap_or_default(), LineCounter::default());
            for (at, name) in values_in(&text) {
                let Some(file) = gone.get(name) else { continue };
                let (line, column) = lines.position(&text, at);
                let fate = file.now.as_deref().map_or("was deleted".into(), |now| format!("is {} now", shown(now)));
                notices.push(format!("check {}:{line}:{column} by hand: it names {name}, which {fate}", shown(&menu)));
            }
        }
    }
    if notices.len() > MAX_MENU_NOTICES {
        let more = notices.split_off(MAX_MENU_NOTICES).len();
        notices.push(format!("{more} more places in menus name a page that has moved"));
    }
    notices
}

fn shown(file: &Path) -> String {
    from_working_folder(file).display().to_string()
}

/// Turns rising offsets in one text into lines and columns.
#[derive(Default)]
struct LineCounter {
    offset: usize,
    line: u32,
    column: u32,
}

impl LineCounter {
    fn position(&mut self, text: &str, offset: usize) -> (u32, u32) {
        for character in text[self.offset..offset].chars() {
            (self.line, self.column) =
                if character == '\n' { (self.line + 1, 0) } else { (self.line, self.column + 1) };
        }
        self.offset = offset;
        (self.line + 1, self.column + 1)
    }
}
