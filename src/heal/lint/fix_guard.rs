//! What `--fix` must leave alone. The healer checks the published page after a repair; lint cannot, so it holds
//! every edit whose effect on the site it cannot foresee.
//!
//! These edits are held:
//!
//! | held | why | to let it through |
//! | --- | --- | --- |
//! | every edit, but for a link to a moved file, to a file outside `[cms] root` (without one, outside the folders that Hugo, MkDocs, Docusaurus or Astro reads), or to a README or changelog at the top of the project | It is read elsewhere too. Its absolute links to the site are no finding. | Give a single draft its `--url`. |
//! | every edit to a generator's output | The next build would replace it. | Lint the source. |
//! | every edit to a page that Eleventy or Hexo dates by its file's birth time | Saving it would change its date. | Give it a `date`. |
//! | a front-matter `title` that the address may come from | The page would move. A change of capitals is made. | Give it a `slug`, `url` or `permalink`, unless the generator's config makes addresses from `:title`. It is also repaired if `--url` or the last sweep shows an address without the title's words. |
//! | text in a header of `Key: value` lines without fences, as Pelican has | The address may come from it. | Edit it by hand. |
//! | a heading whose generated id a page links to | The link would miss it. Links are known from the last sweep and from the project's source files. | Give it an `{#id}`. |
//! | a link that would start with `/`, on a site under a path such as `/manual/` | VitePress, Docusaurus and others put that path before it again. Without a config, the generator's own config tells. | Write a relative link. |
//!
//! sitemend writes the old id itself (`## Mirrorless bodies {#mirror-less-bodies}`) where that is sure to work: in a
//! file that has an `{#id}` already, and in a project of Hugo, Docusaurus, VitePress, mdBook, Zola or Quarto.

use std::collections::BTreeSet;

use anyhow::Result;
use sitemend_page::edit::{Edit, EditResult};
use sitemend_page::title::{FrontMatterTitle, MAY_MOVE};
use sitemend_page::{Page, Syntax, edit, heading_ids};
use sitemend_rules::findings::Occurrence;

use super::draft::Draft;
use super::generator_config::{may_have_base_path, puts_titles_in_addresses, reads_heading_ids};
use super::inbound_links::InboundLinks;
use super::offline_site::OfflineSite;

/// The guard of one draft, as its text is in one round of edits.
pub(super) struct FixGuard<'a> {
    site: &'a OfflineSite<'a>,
    inbound: &'a InboundLinks<'a>,
    draft: &'a Draft,
    page: &'a Page,
    /// A title that the address may come from. The rules cannot tell where the address is only a guess.
    title: Option<FrontMatterTitle>,
    may_prefix_links: bool,
}

impl<'a> FixGuard<'a> {
    pub(super) fn new(site: &'a OfflineSite, inbound: &'a InboundLinks, draft: &'a Draft, page: &'a Page) -> Self {
        let file = draft.named_path.as_deref();
        let may_move_page = |title: &FrontMatterTitle| !title.has_slug() || file.is_some_and(puts_titles_in_addresses);
        let title = FrontMatterTitle::of(page).filter(|title| !draft.has_certain_url && may_move_page(title));
        let has_base_path = site.has_base_path().unwrap_or_else(|| file.is_some_and(may_have_base_path));
        Self { site, inbound, draft, page, title, may_prefix_links: has_base_path && page.syntax != Syntax::WordPress }
    }

    /// Returns the edits to make for an occurrence that has some, or why they are held.
    pub(crate) fn admit(&self, found: &Occurrence) -> Result<EditResult> {
        let is_in_title =
            |title: &FrontMatterTitle| found.edits.iter().any(|edit| title.span.contains(&edit.span.start));
        if let Some(title) = self.title.as_ref().filter(|title| is_in_title(title)) {
            let despite_slug = "the generator's config makes addresses from `:title`, so the page may move";
            return Ok(Err(if title.has_slug() { despite_slug } else { MAY_MOVE }.into()));
        }
        let is_path = |address: &str| address.starts_with('/') && !address.starts_with("//");
        let becomes_path =
            found.target.is_some() && found.fix.as_deref().is_some_and(is_path) && !is_path(&found.source_text);
        if becomes_path && self.may_prefix_links {
            let why = "the site is under a path, which its generator may put before a link that starts with `/`";
            return Ok(Err(why.into()));
        }
        if !heading_ids::are_touched(self.page, &found.edits) {
            return Ok(Ok(found.edits.clone()));
        }
        let after = self.draft.with_text(edit::apply(&self.page.source, [found.edits.as_slice()]).0)?;
        let mut edits = found.edits.clone();
        for heading in heading_ids::reworded(self.page, &after) {
            match self.keep_id(&heading) {
                Ok(kept) => edits.extend(kept),
                Err(why) => return Ok(Err(why)),
            }
        }
        Ok(Ok(edits))
    }

    /// Returns the edit that writes the heading's id out, if a page links to that id, or why that cannot be done.
    fn keep_id(&self, heading: &heading_ids::RewordedHeading) -> Result<Option<Edit>, String> {
        let held = || format!("another page may link to the heading \"{}\" by its present text", heading.text);
        if self.inbound.link_to_heading(self.draft, &heading.text) {
            return Err(held());
        }
        let is_linked =
            |id: &&String| self.site.is_linked_to(self.draft, id) || self.inbound.link_to_id(self.draft, id);
        let linked: BTreeSet<&String> = heading.ids.iter().filter(is_linked).collect();
        let Some(id) = linked.first() else { return Ok(None) };
        let can_write_ids =
            heading_ids::has_written_ids(self.page) || self.draft.named_path.as_deref().is_some_and(reads_heading_ids);
        if !can_write_ids || linked.len() > 1 {
            return Err(held());
        }
        heading_ids::write_id(self.page, heading, id).map(Some).ok_or_else(held)
    }
}
