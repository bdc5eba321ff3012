//! Components in Markdown, as MDX and Vue have them: the files that they come from, and the ids that they may add.

use std::ops::Range;
use std::path::{Path, PathBuf};

use regex::{Captures, Regex, regex};
use rustc_hash::FxHashSet;
use sitemend_page::{Dialect, Page, Syntax};

use super::file_tree::FileTree;
use super::links::{Resolution, WrittenLink};
use super::page_ids::PageIds;

use super::site_index::SiteIndex;

/// The most files that are read for the ids of one page.
const MAX_PARTIALS: usize = 200;

/// Finds the file that an import names, given the importing file.
pub(super) type FindModule<'f> = &'f dyn Fn(&Path, &str) -> Option<PathBuf>;

/// Lists a pattern's matches in the source, but for those in code.
pub(super) fn outside_code<'p>(page: &'p Page, pattern: &Regex) -> Vec<Captures<'p>> {
    let mut code = page.elements_named(&["pre", "code"]).map(|element| element.span()).peekable();
    let mut is_code = |at: usize| {
        while code.next_if(|span: &Range<usize>| span.end <= at).is_some() {}
        code.peek().is_some_and(|span| span.contains(&at))
    };
    pattern.captures_iter(&page.source).filter(|found| !found.get(0).is_some_and(|all| is_code(all.start()))).collect()
}

/// Notes a doubt if the page uses a component that `is_known` does not vouch for.
pub(super) fn doubt_unknown(ids: &mut PageIds, page: &Page, is_known: impl Fn(&str) -> bool) {
    let tags = outside_code(page, regex!(r"<([A-Z][\w.]*|[a-z]+(?:-[a-z]+)+)[\s/>]"));
    if let Some(tag) = tags.iter().find(|tag| !is_known(&tag[1])) {
        ids.add_doubt(format!("the component {} may add it", &tag[1]));
    }
}

/// Lists the Markdown files that a file imports, each with the name of its component.
pub(super) fn partials(files: &FileTree, file: &Path, find: FindModule) -> Vec<(String, PathBuf)> {
    let text = files.text(file).unwrap_or_default();
    let imports = regex!(r#"(?m)^import\s+(\w+)[^'"\n]*\sfrom\s+['"]([^'"\n]+\.mdx?)['"]"#).captures_iter(&text);
    let found = imports.filter_map(|import| Some((import[1].into(), find(file, &import[2])?)));
    found.filter(|(_, partial)| files.is_file(partial)).collect()
}

/// Works out the ids of an MDX page and of the Markdown that it imports, which numbers its repeated ids by itself.
/// `plain` lists the components that add no id.
pub(super) fn ids_with_partials(
    files: &FileTree,
    (file, page): (&Path, &Page),
    (dialect, plain): (Dialect, &str),
    find: FindModule,
    ids_of: &dyn Fn(&Page) -> PageIds,
) -> PageIds {
    let mut ids = PageIds::default();
    let mut add = |file: &Path, page: &Page| {
        let (own, partials) = (ids_of(page), partials(files, file, find));
        ids.ids.extend(own.ids);
        ids.doubt = ids.doubt.take().or(own.doubt);
        let known: FxHashSet<&str> = plain.split(' ').chain(partials.iter().map(|(name, _)| &**name)).collect();
        doubt_unknown(&mut ids, page, |name| known.contains(name));
        Vec::from_iter(partials.iter().map(|(_, partial)| partial.clone()))
    };
    let (mut pending, mut seen, mut is_whole) = (add(file, page), FxHashSet::from_iter([file.to_path_buf()]), true);
    while let Some(partial) = pending.pop() {
        if !seen.insert(partial.clone()) {
            continue;
        }
        let text = files.text(&partial).filter(|_| seen.len() <= MAX_PARTIALS);
        match text.and_then(|text| Page::stored_in(page.url.clone(), text.to_string(), Syntax::Mdx, dialect).ok()) {
            Some(parsed) => pending.extend(add(&partial, &parsed)),
            None => is_whole = false,
        }
    }
    if !is_whole {
        ids.add_doubt("the page imports a file that could not be read");
    }
    ids
}

/// Resolves the import of `file`, which is `None` where only the bundler knows the alias.
pub(super) fn resolve_module(site: &SiteIndex, file: Option<PathBuf>, link: &WrittenLink) -> Resolution {
    let Some(file) = file else { return Resolution::Unverified("only the bundler knows this alias".into()) };
    if site.files.is_file(&file) { Resolution::to_file(file, link) } else { Resolution::missing_file(file) }
}
