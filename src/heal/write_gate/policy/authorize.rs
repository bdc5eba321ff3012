//! The examination of a proposed change, just before it is written.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use sitemend_audit::Site;
use sitemend_base::site::SiteScope;
use sitemend_base::wording::shorten;
use sitemend_ledger::edit_summary::{EditKind, EditSummary, ExpectedPage};
use sitemend_ledger::{Bug, TrackedOccurrence};
use sitemend_page::editable_content::EditableContent;
use sitemend_page::{Page, Syntax};
use sitemend_rules::dead_link::LinkRemedy;
use sitemend_rules::{RuleFacts, Slug};
use sitemend_stores::StoredDocument;
use sitemend_stores::files::{FileStore, SourceFormat};
use url::Url;

use super::WritePolicy;
use crate::addresses::{AddressRejection, ensure_answers_200, same_but_for_scheme};
use crate::document_change::DocumentChange;
use crate::write_gate::link_edits::LinkEdit;
use crate::write_gate::{ProposedRepair, link_edits, public_page_damage as public_check, require_store};
use crate::{HealError, RepairObstacle};

const TEMPLATE_EXTENSIONS: [&str; 24] = [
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
pub struct WritePermit {
    pub summary: Vec<EditSummary>,
    pub expected: Option<ExpectedPage>,
}

/// One file of a change, or its one document.
struct ParsedChange {
    name: String,
    before: Option<Page>,
    after: Page,
    is_page: bool,
}

impl WritePolicy<'_> {
    /// Stops a change that may not be written.
    pub async fn authorize(
        &mut self,
        bug: &Bug,
        read: &StoredDocument,
        repair: &ProposedRepair<'_>,
    ) -> Result<WritePermit, HealError> {
        let repaired = || repair.keys.iter().filter_map(|key| bug.occurrence(key));
        if let Some(obstacle) = repaired().find_map(|tracked| self.obstacle(bug, tracked)) {
            return Err(obstacle.into());
        }
        let (revisions, mut summary) = self.parse_changes(bug, read, repair).await?;
        let facts = RuleFacts::new(self.site.config.url().clone(), Some(self.site.clock.now()));
        let (mut all_links, mut removed) = (Vec::new(), repair.removed_when_built.to_vec());
        for ParsedChange { name, before, after, is_page } in &revisions {
            let (guards, links) =
                (self.guards(bug, &facts, repair.public)?, link_edits::link_edits(before.as_ref(), after));
            let checked = if *is_page {
                guards.check_page(before.as_ref(), after, &links)
            } else {
                guards.check_template(before.as_ref(), after, &links)
            };
            checked.map_err(|breach| HealError::Hold(format!("{breach}. Repair it by hand")))?;
            match before.as_ref().filter(|_| *is_page) {
                Some(before) => summary.extend(link_edits::summarize(before, after, &links)),
                None => summary.push(file_edited(name)),
            }
            all_links.extend(links);
        }
        let mut new_addresses = BTreeSet::new();
        for edit in &all_links {
            match *edit {
                LinkEdit::Removed(old) if old.is_literal() => removed.push(old.address()),
                // A template fills the address in, so it may be that of any link that is being repaired.
                LinkEdit::Removed(_) => removed.extend(repaired().filter_map(TrackedOccurrence::url)),
                LinkEdit::Changed { old, new } => {
                    let tracked = bug.link_occurrence(&old.address());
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
            let scope = SiteScope::of_store(self.site.config.url());
            new_addresses.retain(|address| !scope.contains_any_spelling(address));
        }
        let changes_links = !removed.is_empty() || !new_addresses.is_empty();
        // A known address was asked for a moment ago.
        for remedy in self.remedies.values() {
            if let Ok(LinkRemedy::Retarget(known)) = remedy {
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
        let survey = self.inventory()?;
        let expected = repair.public.map(|public| {
            public_check::expected_page(
                public,
                repair.is_rendered,
                own_source.map(|one| &one.after),
                &all_links,
                survey,
            )
        });
        Ok(WritePermit { summary, expected })
    }

    async fn ensure_removable(&mut self, bug: &Bug, address: &Url, read: &StoredDocument) -> Result<(), HealError> {
        let name = shorten(address.as_str(), 200);
        let not_dead = || HealError::Hold(format!("the link to {name} is not dead, and may not be removed"));
        let tracked = bug.link_occurrence(address).filter(|_| bug.rule == Slug::DeadLink).ok_or_else(not_dead)?;
        let kept = |why: String| format!("the link to {name} may not be removed: {why}");
        match self.remedy(bug, tracked, address, true, read).await?.ok_or_else(not_dead)? {
            Ok(LinkRemedy::Unlink) => Ok(()),
            Ok(LinkRemedy::Retarget(new)) => Err(HealError::Hold(kept(format!("it should lead to {new}")))),
            Ok(LinkRemedy::None) => Err(not_dead()),
            Err(RepairObstacle::Hold(why)) => Err(HealError::Hold(kept(why))),
            Err(RepairObstacle::Wait(why, until)) => Err(HealError::Wait { reason: kept(why), until }),
        }
    }

    /// The change's documents that can hold links, and a summary of its other files.
    async fn parse_changes(
        &self,
        bug: &Bug,
        read: &StoredDocument,
        repair: &ProposedRepair<'_>,
    ) -> Result<(Vec<ParsedChange>, Vec<EditSummary>), HealError> {
        let config = &self.site.config;
        let url = repair.public.map_or_else(|| bug.url(config.url()), |public| public.url.clone());
        let frame =
            repair.public.map(|public| EditableContent::of(public, config.rules.content.as_ref()).theme_wrappers());
        let parse = |url: &Url, text: &str, syntax| {
            let page = Page::stored(url.clone(), text.into(), syntax);
            let page = page.and_then(|page| page.wrapped_in(frame.as_deref().unwrap_or_default()));
            page.map_err(|why| {
                HealError::Hold(format!("the repaired text cannot be read: {why}. Repair the page by hand"))
            })
        };
        let (before, after) = match &repair.change {
            DocumentChange::Files { before, after } => (before, after),
            DocumentChange::Text(change) => {
                let (before, after) =
                    (Some(parse(&url, &change.before, read.syntax)?), parse(&url, &change.after, read.syntax)?);
                return Ok((
                    vec![ParsedChange { name: read.id.to_string(), before, after, is_page: true }],
                    Vec::new(),
                ));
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
            revisions.push(ParsedChange {
                before: old.map(|old| parse(address.unwrap_or(&url), old, syntax)).transpose()?,
                after: parse(address.unwrap_or(&url), text.as_deref().unwrap_or_default(), syntax)?,
                is_page: address.is_some() && !is_template(Path::new(name)),
                name: name.clone(),
            });
        }
        Ok((revisions, others))
    }

    async fn page_addresses(&self) -> Result<BTreeMap<String, Url>, HealError> {
        let Some(tree) = require_store(&self.store)?.project_tree().await? else { return Ok(BTreeMap::new()) };
        let root = tree.root.canonicalize().unwrap_or_else(|_| tree.root.clone());
        Ok(page_addresses(&tree.top, &root, self.site.config.url()).await)
    }
}

/// The page that each source file below `root` makes, by the file's path from `top`.
pub async fn page_addresses(top: &Path, root: &Path, site: &Url) -> BTreeMap<String, Url> {
    let files = FileStore::at(root.into(), site.clone());
    let found = tokio::task::spawn_blocking(move || files.addresses()).await.into_iter().flatten().flatten();
    found.filter_map(|(file, url)| Some((file.strip_prefix(top).ok()?.to_str()?.into(), url))).collect()
}

/// None for a file whose links sitemend cannot read. A template is read as the HTML that it mostly is.
pub fn syntax_of(file: &Path) -> Option<Syntax> {
    match SourceFormat::of(file) {
        Some(SourceFormat::Markdown | SourceFormat::Mdx) => Some(Syntax::Markdown),
        Some(SourceFormat::Html) => Some(Syntax::Html),
        _ => is_template(file).then_some(Syntax::Html),
    }
}

/// Its text is mostly code, even where it makes a page of its own.
pub fn is_template(file: &Path) -> bool {
    let ending = file.extension().and_then(|ending| ending.to_str()).unwrap_or_default();
    TEMPLATE_EXTENSIONS.iter().any(|template| ending.eq_ignore_ascii_case(template))
}

/// A destination is never invented: what cannot be shown to answer 200 does not go in.
pub async fn ensure_alive(site: &Site, addresses: &BTreeSet<Url>) -> Result<(), RepairObstacle> {
    for address in addresses {
        match ensure_answers_200(site, address).await {
            Ok(()) => {}
            Err(AddressRejection::Wrong(why)) => {
                return Err(RepairObstacle::Hold(format!("a new link must answer 200, and {why}")));
            }
            Err(AddressRejection::Unverified(why)) => return Err(RepairObstacle::Wait(why, None)),
        }
    }
    Ok(())
}

fn file_edited(name: &str) -> EditSummary {
    EditSummary { kind: EditKind::FileEdited, old: Some(name.into()), new: None }
}
