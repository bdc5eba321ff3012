//! The pages and headings that a link which is being typed could lead to, spelt as the site's generator wants them.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use regex::regex;
use sitemend_page::Notation;
use sitemend_stores::files::generators::{NewTarget, WrittenLink, paths};

use super::{EditedProject, top_of};
use crate::lint::source_walk;

/// No address that anyone types is longer.
const MAX_TYPED_BYTES: usize = 2_000;

#[derive(Default)]
pub struct LinkCompletions {
    /// What has been typed, and is to be replaced.
    pub span: Range<usize>,
    pub are_ids: bool,
    pub texts: Vec<String>,
}

impl EditedProject {
    /// Returns no texts unless the offset is in the address of a link.
    pub fn completions(&self, file: &Path, offset: usize) -> Result<LinkCompletions> {
        let text = self.text(file)?;
        let before =
            text.get(text.ceil_char_boundary(offset.saturating_sub(MAX_TYPED_BYTES))..offset).unwrap_or_default();
        let in_link = regex!(
            r#"(?m)(?:\]\(<?|^ {0,3}\[[^\]^][^\]]*\]: *)(?<markdown>[^\s()<>]*)\z|\b(?:href|to)=["'](?<html>[^\s"'<>]*)\z"#
        );
        let Some(found) = in_link.captures(before) else { return Ok(LinkCompletions::default()) };
        let is_markdown = found.name("markdown").is_some();
        let written = |text| WrittenLink { is_markdown, ..WrittenLink::notated(text, Notation::Address) };
        let typed = found.name("markdown").or(found.name("html")).map_or("", |typed| typed.as_str());
        let projects = self.unsaved.projects();
        let project = projects.of(file);

        if let Some((path, fragment)) = typed.split_once('#') {
            let resolution = project.resolve(file, &written(path));
            let target = if path.is_empty() { Some(file) } else { resolution.file() };
            let ids = target.map(|target| projects.of(target).ids(target)).unwrap_or_default();
            let texts = ids.ids.iter().cloned().collect();
            return Ok(LinkCompletions { span: offset - fragment.len()..offset, are_ids: true, texts });
        }
        if written(typed).is_absolute() {
            return Ok(LinkCompletions::default());
        }
        let pages = match project.has_addresses() {
            true => project.site().entries().map(|(page, _)| page.to_path_buf()).collect(),
            false => Vec::from_iter(source_walk::drafts_in(&top_of(file, &projects), &projects).into_iter().flatten()),
        };
        // A link that names the source comes first, since the generator checks that itself.
        let styles: &[&str] = if typed.starts_with('/') { &["/page/", "/page.md"] } else { &["page.md", "page/"] };
        let spell = |page: &Path| {
            styles.iter().find_map(|style| project.spell(file, &written(style), NewTarget::File(page), None))
        };
        let mut texts = Vec::from_iter(
            pages.iter().map(|page| paths::absolute(page)).filter(|page| page != file).filter_map(|page| spell(&page)),
        );
        texts.sort();
        Ok(LinkCompletions { span: offset - typed.len()..offset, are_ids: false, texts })
    }
}
