//! What `--fix` must leave alone. The healer checks the published page after a repair; lint cannot, so it holds
//! every edit whose effect on the site it cannot foresee.

use std::collections::BTreeSet;

use anyhow::Result;
use sitemend_page::edit::{Edit, Repair};
use sitemend_page::title::{MAY_MOVE, Title};
use sitemend_page::{Page, Syntax, edit, headings};
use sitemend_rules::findings::Occurrence;

use super::draft::Draft;
use super::inbound::InboundLinks;
use super::links::Site;
use super::project;

/// The guard of one draft, as its text is in one round of edits.
pub struct Guard<'a> {
    site: &'a Site<'a>,
    inbound: &'a InboundLinks<'a>,
    draft: &'a Draft,
    page: &'a Page,
    /// A title that the address may come from. The rules cannot tell where the address is only a guess.
    title: Option<Title>,
    may_prefix_links: bool,
}

impl<'a> Guard<'a> {
    pub fn new(site: &'a Site, inbound: &'a InboundLinks, draft: &'a Draft, page: &'a Page) -> Self {
        let slug_is_ignored = || draft.named.as_deref().is_some_and(project::puts_titles_in_addresses);
        let title = Title::of(page).filter(|title| !draft.is_placed && (!title.has_slug() || slug_is_ignored()));
        let has_base_path =
            site.has_base_path().unwrap_or_else(|| draft.named.as_deref().is_some_and(project::may_have_base_path));
        Self { site, inbound, draft, page, title, may_prefix_links: has_base_path && page.syntax != Syntax::WordPress }
    }

    /// The edits to make for an occurrence that has some, or why they are held.
    pub fn admit(&self, found: &Occurrence) -> Result<Repair> {
        let is_in_title = |title: &Title| found.edits.iter().any(|edit| title.span.contains(&edit.span.start));
        if let Some(title) = self.title.as_ref().filter(|title| is_in_title(title)) {
            let despite_slug = "the generator's config makes addresses from `:title`, so the page may move";
            return Ok(Err(if title.has_slug() { despite_slug } else { MAY_MOVE }.into()));
        }
        let is_path = |address: &str| address.starts_with('/') && !address.starts_with("//");
        let becomes_path =
            found.target.is_some() && found.fix.as_deref().is_some_and(is_path) && !is_path(&found.written);
        if becomes_path && self.may_prefix_links {
            let why = "the site is under a path, which its generator may put before a link that starts with `/`";
            return Ok(Err(why.into()));
        }
        if !headings::are_touched(self.page, &found.edits) {
            return Ok(Ok(found.edits.clone()));
        }
        let after = self.draft.reread(edit::apply(&self.page.source, [found.edits.as_slice()]).0)?;
        let mut edits = found.edits.clone();
        for heading in headings::reworded(self.page, &after) {
            match self.keep_id(&heading) {
                Ok(kept) => edits.extend(kept),
                Err(why) => return Ok(Err(why)),
            }
        }
        Ok(Ok(edits))
    }

    /// The edit that writes the heading's id out, if a page links to that id.
    fn keep_id(&self, heading: &headings::RewordedHeading) -> Result<Option<Edit>, String> {
        let held = || format!("another page may link to the heading \"{}\" by its present text", heading.text);
        if self.inbound.name_heading(self.draft, &heading.text) {
            return Err(held());
        }
        let is_linked = |id: &&String| self.site.is_linked_to(self.draft, id) || self.inbound.name_id(self.draft, id);
        let linked: BTreeSet<&String> = heading.ids.iter().filter(is_linked).collect();
        let Some(id) = linked.first() else { return Ok(None) };
        let can_write_ids =
            headings::has_written_ids(self.page) || self.draft.named.as_deref().is_some_and(project::reads_heading_ids);
        let edit = (can_write_ids && linked.len() == 1).then(|| headings::write_id(self.page, heading, id)).flatten();
        edit.map(Some).ok_or_else(held)
    }
}
