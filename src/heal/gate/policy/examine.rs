//! The examination of a proposed change, just before it is written.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use sitemend_audit::Site;
use sitemend_base::wording::shorten;
use sitemend_ledger::edit_summary::{EditKind, EditSummary, ExpectedPage};
use sitemend_ledger::{Bug, Tracked};
use sitemend_page::content::Content;
use sitemend_page::{Page, Syntax};
use sitemend_rules::dead_link::Remedy;
use sitemend_rules::{Facts, Slug};
use sitemend_stores::Document;
use sitemend_stores::files::{Files, Format};
use url::Url;

use super::Policy;
use crate::addresses::{NotKnown, answers_200, is_own, same_but_for_scheme};
use crate::document_change::DocumentChange;
use crate::gate::edits::LinkEdit;
use crate::gate::{Repair, edits, public_check, require};
use crate::{Obstacle, Stop};

const TEMPLATES: [&str; 24] = [
    "astro",
    "cshtml",
    "ejs",
    "erb",
    "gohtml",
    "handlebars",
    "hbs",
    "j2",
    "jinja",
    "jinja2",
    "jsx",
    "liquid",
    "mustache",
    "njk",
    "nunjucks",
    "php",
    "svelte",
    "tera",
    "tmpl",
    "tpl",
    "tsx",
    "twig",
    "vue",
    "webc",
];

/// A change that may be written.
#[derive(Default)]
pub struct Permit {
    pub summary: Vec<EditSummary>,
    pub expected: Option<ExpectedPage>,
}

/// One file of a change, or its one document.
struct Revision {
    name: String,
    before: Option<Page>,
    after: Page,
    is_page: bool,
}

impl Policy<'_> {
    /// Stops a change that may not be written.
    pub async fn examine(&mut self, bug: &Bug, read: &Document, repair: &Repair<'_>) -> Result<Permit, Stop> {
        let repaired = || repair.keys.iter().filter_map(|key| bug.tracked(key));
        if let Some(obstacle) = repaired().find_map(|tracked| self.obstacle(bug, tracked)) {
            return Err(obstacle.into());
        }
        let (revisions, mut summary) = self.revisions(bug, read, repair).await?;
        let facts = Facts::new(self.site.config.url().clone(), Some(self.site.clock.now()));
        let (mut all_links, mut removed) = (Vec::new(), repair.removed_when_built.to_vec());
        for Revision { name, before, after, is_page } in &revisions {
            let (guards, links) = (self.guards(bug, &facts, repair.public)?, edits::link_edits(before.as_ref(), after));
            let checked = if *is_page {
                guards.check_page(before.as_ref(), after, &links)
            } else {
                guards.check_template(before.as_ref(), after, &links)
            };
            checked.map_err(|breach| Stop::Hold(format!("{breach}. Repair it by hand")))?;
            match before.as_ref().filter(|_| *is_page) {
                Some(before) => summary.extend(edits::summarize(before, after, &links)),
                None => summary.push(file_edited(name)),
            }
            all_links.extend(links);
        }
        let mut new_addresses = BTreeSet::new();
        for edit in &all_links {
            match *edit {
                LinkEdit::Removed(old) if old.is_literal() => removed.push(old.address()),
                // A template fills the address in, so it may be that of any link that is being repaired.
                LinkEdit::Removed(_) => removed.extend(repaired().filter_map(Tracked::url)),
                LinkEdit::Changed { old, new } => {
                    let tracked = bug.tracked_link(&old.address());
                    if let Some(obstacle) = tracked.and_then(|tracked| self.obstacle(bug, tracked)) {
                        return Err(obstacle.into());
                    }
                    let is_same = same_but_for_scheme(&old.address(), &new.address());
                    new_addresses.extend((new.is_literal() && !is_same).then(|| new.address()));
                }
                LinkEdit::Added(new) => new_addresses.extend(new.is_literal().then(|| new.address())),
            }
        }
        for address in &removed {
            self.ensure_removable(bug, address, read).await?;
        }
        // Files that change together may make a page or an id. The look at the public page judges those links.
        if matches!(repair.change, DocumentChange::Files { .. }) {
            new_addresses.retain(|address| !is_own(self.site.config.url(), address));
        }
        let changes_links = !removed.is_empty() || !new_addresses.is_empty();
        // A known address was asked for a moment ago.
        for remedy in self.remedies.values() {
            if let Ok(Remedy::Retarget(known)) = remedy {
                new_addresses.remove(known);
            }
        }
        ensure_alive(self.site, &new_addresses).await?;
        if changes_links {
            self.ensure_healthy().await?;
        }
        if summary.is_empty() {
            summary.push(file_edited(&read.id.to_string()));
        }
        let own_source = revisions.iter().find(|one| repair.public.is_some_and(|public| public.url == one.after.url));
        let survey = self.survey()?;
        let expected = repair.public.map(|public| {
            public_check::expect(public, repair.is_rendered, own_source.map(|one| &one.after), &all_links, survey)
        });
        Ok(Permit { summary, expected })
    }

    async fn ensure_removable(&mut self, bug: &Bug, address: &Url, read: &Document) -> Result<(), Stop> {
        let name = shorten(address.as_str(), 200);
        let not_dead = || Stop::Hold(format!("the link to {name} is not dead, and may not be removed"));
        let tracked = bug.tracked_link(address).filter(|_| bug.rule == Slug::DeadLink).ok_or_else(not_dead)?;
        let kept = |why: String| format!("the link to {name} may not be removed: {why}");
        match self.remedy(bug, tracked, address, true, read).await?.ok_or_else(not_dead)? {
            Ok(Remedy::Unlink) => Ok(()),
            Ok(Remedy::Retarget(new)) => Err(Stop::Hold(kept(format!("it should lead to {new}")))),
            Ok(Remedy::None) => Err(not_dead()),
            Err(Obstacle::Hold(why)) => Err(Stop::Hold(kept(why))),
            Err(Obstacle::Wait(why, until)) => Err(Stop::Wait { reason: kept(why), until }),
        }
    }

    /// The change's documents that can hold links, and a summary of its other files.
    async fn revisions(
        &self,
        bug: &Bug,
        read: &Document,
        repair: &Repair<'_>,
    ) -> Result<(Vec<Revision>, Vec<EditSummary>), Stop> {
        let config = &self.site.config;
        let url = repair.public.map_or_else(|| bug.url(config.url()), |public| public.url.clone());
        let frame = repair.public.map(|public| Content::of(public, config.rules.content.as_ref()).frame());
        let parse = |url: &Url, text: &str, syntax| {
            let page = Page::stored(url.clone(), text.into(), syntax);
            let page = page.and_then(|page| page.within(frame.as_deref().unwrap_or_default()));
            page.map_err(|why| Stop::Hold(format!("the repaired text cannot be read: {why}. Repair the page by hand")))
        };
        let (before, after) = match &repair.change {
            DocumentChange::Files { before, after } => (before, after),
            DocumentChange::Text(change) => {
                let (before, after) =
                    (Some(parse(&url, &change.before, read.syntax)?), parse(&url, &change.after, read.syntax)?);
                return Ok((vec![Revision { name: read.id.to_string(), before, after, is_page: true }], Vec::new()));
            }
        };
        let addresses = self.page_addresses().await?;
        let (mut revisions, mut others) = (Vec::new(), Vec::new());
        for (name, text) in after {
            let Some(syntax) = syntax_of(Path::new(name)) else {
                others.push(file_edited(name));
                continue;
            };
            let address = addresses.get(name);
            let old = before.get(name).and_then(Option::as_deref);
            revisions.push(Revision {
                before: old.map(|old| parse(address.unwrap_or(&url), old, syntax)).transpose()?,
                after: parse(address.unwrap_or(&url), text.as_deref().unwrap_or_default(), syntax)?,
                is_page: address.is_some() && !is_template(Path::new(name)),
                name: name.clone(),
            });
        }
        Ok((revisions, others))
    }

    async fn page_addresses(&self) -> Result<BTreeMap<String, Url>, Stop> {
        let Some(tree) = require(&self.store)?.tree().await? else { return Ok(BTreeMap::new()) };
        let root = tree.root.canonicalize().unwrap_or_else(|_| tree.root.clone());
        Ok(page_addresses(&tree.top, &root, self.site.config.url()).await)
    }
}

/// The page that each source file below `root` makes, by the file's path from `top`.
pub async fn page_addresses(top: &Path, root: &Path, site: &Url) -> BTreeMap<String, Url> {
    let files = Files::at(root.into(), site.clone());
    let found = tokio::task::spawn_blocking(move || files.addresses()).await.into_iter().flatten().flatten();
    found.filter_map(|(file, url)| Some((file.strip_prefix(top).ok()?.to_str()?.into(), url))).collect()
}

/// None for a file whose links sitemend cannot read. A template is read as the HTML that it mostly is.
pub fn syntax_of(file: &Path) -> Option<Syntax> {
    match Format::of(file) {
        Some(Format::Markdown | Format::Mdx) => Some(Syntax::Markdown),
        Some(Format::Html) => Some(Syntax::Html),
        _ => is_template(file).then_some(Syntax::Html),
    }
}

/// Its text is mostly code, even where it makes a page of its own.
pub fn is_template(file: &Path) -> bool {
    let ending = file.extension().and_then(|ending| ending.to_str()).unwrap_or_default();
    TEMPLATES.iter().any(|template| ending.eq_ignore_ascii_case(template))
}

/// A destination is never invented: what cannot be shown to answer 200 does not go in.
pub async fn ensure_alive(site: &Site, addresses: &BTreeSet<Url>) -> Result<(), Obstacle> {
    for address in addresses {
        match answers_200(site, address).await {
            Ok(()) => {}
            Err(NotKnown::Wrong(why)) => return Err(Obstacle::Hold(format!("a new link must answer 200, and {why}"))),
            Err(NotKnown::Unverified(why)) => return Err(Obstacle::Wait(why, None)),
        }
    }
    Ok(())
}

fn file_edited(name: &str) -> EditSummary {
    EditSummary { kind: EditKind::FileEdited, old: Some(name.into()), new: None }
}
