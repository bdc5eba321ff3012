//! Works out from an undo record's two texts which links it removed, and the change that brings one of them back.
//! Records of version 0.1.0 have nothing but those texts. No I/O.

use std::collections::BTreeMap;
use std::path::Path;

use sitemend_base::address::is_within_domain;
use sitemend_base::document::DocumentBody;
use sitemend_base::site::SiteScope;
use sitemend_config::Config;
use sitemend_config::cms::{CmsConfig, RestSyntax};
use sitemend_ledger::{ManualOverride, RemovedLink, UndoRecord};
use sitemend_page::edit::{self, Edit};
use sitemend_page::{Link, LinkKind, Page, Syntax};
use url::{Position, Url};

use crate::addresses::configured_redirect;
use crate::document_change::text::TextChange;
use crate::source_parsing::{is_template, syntax_of};
use crate::write_gate::link_edits::{LinkEdit, link_edits};

const ARCHIVE_HOST: &str = "archive.org";

/// Lists the addresses whose links the write removed, or led to an archive's copy.
pub(crate) fn removed_links(config: &Config, record: &UndoRecord) -> Vec<RemovedLink> {
    let mut found = BTreeMap::new();
    for (before, after) in pages_of(config, record) {
        for edit in link_edits(Some(&before), &after) {
            let (old, copy) = match edit {
                LinkEdit::Removed(old) => (old, None),
                LinkEdit::Changed { old, new } if is_archived_copy(config, &old.address(), &new.address()) => {
                    (old, Some(new.address()))
                }
                _ => continue,
            };
            if old.link.kind == LinkKind::Anchor && old.is_literal() {
                found.insert(old.address(), copy);
            }
        }
    }
    let describe = |(address, copy)| {
        let order = record.bug.link_occurrence(&address).and_then(|tracked| tracked.order.as_ref());
        let is_by_person = matches!(order, Some(ManualOverride::Unlink | ManualOverride::Retarget(_)));
        RemovedLink { address, copy, is_by_person, asked: record.write.at }
    };
    found.into_iter().map(describe).collect()
}

/// Whether a link that went from `old` to `new` was given the archive's copy, and not a new address.
fn is_archived_copy(config: &Config, old: &Url, new: &Url) -> bool {
    let site = SiteScope::around(config.url());
    let archive = config.heal.archive_api.as_ref().and_then(|api| api.0.host_str()).unwrap_or(ARCHIVE_HOST);
    let is_in_archive =
        new.host_str().is_some_and(|host| is_within_domain(host, archive) || is_within_domain(host, ARCHIVE_HOST));
    // The config may have named another archive when the link was changed.
    let names_the_original =
        old.host_str().is_some_and(|host| new[Position::BeforePath..].contains(&format!("://{host}")));
    (is_in_archive || names_the_original)
        && !site.is_own_host(new)
        && !site.is_own_host(old)
        && old != new
        && configured_redirect(config, old).is_none()
}

/// A text without the links that a write removed, and for each of some of those the edits that bring it back.
pub(crate) struct UnlinkedText {
    pub text: String,
    pub links: Vec<Vec<Edit>>,
}

/// Returns the edits that bring back the links to `address` that the write removed, and no other link.
/// `respell` gives the address to write, if that is not to be the link's old one.
pub(crate) fn restoring_edits(
    config: &Config,
    record: &UndoRecord,
    address: &Url,
    respell: impl Fn(&Page, &Link) -> Option<String>,
) -> Result<Vec<UnlinkedText>, String> {
    let mut texts = Vec::new();
    for (before, after) in pages_of(config, record) {
        // Whether each removed link is wanted, by its element.
        let (mut removed, mut respellings) = (BTreeMap::new(), Vec::new());
        for edit in link_edits(Some(&before), &after) {
            let LinkEdit::Removed(old) = edit else { continue };
            removed.insert(old.link.element, old.address() == *address);
            if let Some(new) = respell(&before, old.link).filter(|_| old.address() == *address) {
                respellings.push(edit::retarget(&before, old.link, &new)?);
            }
        }
        let (text, _) = edit::apply(&before.source, respellings.iter().map(Vec::as_slice));
        let linked = Page::stored(before.url.clone(), text, before.syntax).map_err(|why| why.to_string())?;
        let unlinks = linked
            .links
            .iter()
            .filter_map(|link| Some((*removed.get(&link.element)?, unlinking(&linked, link, &after))));
        texts.push(reversals(&linked.source, unlinks.collect()).ok_or("the links that were removed overlap")?);
    }
    Ok(texts)
}

/// Returns the edits that removed the link. `after` is what the write left.
fn unlinking(page: &Page, link: &Link, after: &Page) -> Vec<Edit> {
    let anchor = page.element(link.element);
    // An earlier version, or a fixer, may have removed a link that this one would not.
    let tags = [anchor.start_tag(), anchor.inner_span().end..anchor.span().end];
    let mut edits =
        edit::unlink(page, link).unwrap_or_else(|_| tags.map(|span| Edit { span, text: String::new() }).into());
    let is_kept_definition = |edit: &Edit| {
        edit.span.contains(&link.span.start)
            && !anchor.span().contains(&link.span.start)
            && after.source.contains(&page.source[edit.span.clone()])
    };
    edits.retain(|edit| !is_kept_definition(edit));
    edits.sort_by_key(|edit| edit.span.start);
    edits
}

/// Makes all the `unlinks` in `text`, and returns for each wanted one the edits that reverse it alone.
fn reversals(text: &str, mut unlinks: Vec<(bool, Vec<Edit>)>) -> Option<UnlinkedText> {
    // Markdown links that share a definition are removed, and come back, together.
    unlinks.sort_by_key(|(_, edits)| edits.first().map(|first| first.span.start));
    unlinks.dedup();
    let all: BTreeMap<usize, &Edit> =
        unlinks.iter().flat_map(|(_, edits)| edits).map(|edit| (edit.span.start, edit)).collect();
    if all.is_empty() {
        return Some(UnlinkedText { text: text.into(), links: Vec::new() });
    }
    let unlinked = TextChange::new(text, all.values().copied().cloned().collect())?.after;
    let (mut places, mut removed) = (BTreeMap::new(), 0);
    for (start, edit) in &all {
        places.insert(*start, start - removed);
        removed += edit.span.len();
    }
    let reverse = |edit: &Edit| {
        let at = places[&edit.span.start];
        Edit { span: at..at, text: text[edit.span.clone()].into() }
    };
    let wanted = unlinks.iter().filter(|(is_wanted, _)| *is_wanted);
    Some(UnlinkedText { text: unlinked, links: wanted.map(|(_, edits)| edits.iter().map(reverse).collect()).collect() })
}

/// Parses each text of the record that is a page, as it was before the write and after it.
pub(crate) fn pages_of(config: &Config, record: &UndoRecord) -> Vec<(Page, Page)> {
    let url = record.bug.url(config.url());
    let parse = |name: &str, before: &String, after: &String| {
        let syntax = stored_syntax(config, Path::new(name))?;
        let [before, after] = [before, after].map(|text| Page::stored(url.clone(), text.clone(), syntax).ok());
        before.zip(after)
    };
    match (&record.before, &record.after) {
        (DocumentBody::Text(before), DocumentBody::Text(after)) => {
            parse(&record.write.document.to_string(), before, after).into_iter().collect()
        }
        (DocumentBody::Files(before), DocumentBody::Files(after)) => {
            let files = before.iter().zip(after.values()).filter(|((name, _), _)| !is_template(Path::new(name)));
            files.filter_map(|((name, before), after)| parse(name, before.as_ref()?, after.as_ref()?)).collect()
        }
        _ => Vec::new(),
    }
}

fn stored_syntax(config: &Config, document: &Path) -> Option<Syntax> {
    match config.cms.as_ref()? {
        CmsConfig::WordPress(_) => Some(Syntax::WordPress),
        CmsConfig::Ghost(_) => Some(Syntax::Lexical),
        CmsConfig::Files(_) | CmsConfig::Git(_) => syntax_of(document),
        CmsConfig::Rest(api) => Some(match api.read.syntax {
            RestSyntax::Html => Syntax::Html,
            RestSyntax::Markdown => Syntax::Markdown,
        }),
    }
}
