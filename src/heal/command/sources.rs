//! Judges the changed files themselves, before any program of the user's is asked.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use sitemend_page::Page;
use sitemend_rules::Slug;
use sitemend_stores::files::{Format, Source};
use sitemend_stores::secrets;
use url::Url;

use super::content::{self, Defects};
use super::failure::{Class, Rejection};
use super::proof::Case;
use super::scratch::Changed;
use crate::gate::edits::{PageLink, link_edits};
use crate::gate::policy::{is_template, syntax_of};

/// What the files show once they have passed.
#[derive(Default)]
pub struct Examined {
    /// The bug's own document, if it changed.
    pub own: Option<Page>,
    /// Addresses that no changed file had before. They are yet to be asked for.
    pub new_links: BTreeSet<Url>,
}

impl Case<'_> {
    /// `addresses` has the page of each source file.
    pub fn examine(&self, changes: &[Changed], addresses: &BTreeMap<String, Url>) -> Result<Examined, Rejection> {
        let mut examined = Examined::default();
        for changed in changes {
            let path = &*changed.path;
            let is_own = self.bench.scope.own.as_deref() == Some(path);
            let address = if is_own { Some(&self.url) } else { addresses.get(path) };
            let (before, after) = self.texts(changed, address.is_some(), is_own && changes.len() == 1)?;
            self.ensure_no_secret(path, before.as_deref().unwrap_or_default(), &after)?;
            let syntax = match &self.document {
                Some(document) if is_own => Some(document.syntax),
                _ => syntax_of(Path::new(path)),
            };
            let is_page = address.is_some() && !is_template(Path::new(path));
            let size = |text: &str| text.split_whitespace().map(str::len).sum::<usize>();
            if (syntax.is_none() || !is_page) && size(&after) * 2 < before.as_deref().map_or(0, size) {
                return Err(Class::ContentDeleted.because(format!("{path} lost more than half of its text")));
            }
            let Some(syntax) = syntax else { continue };
            let parse = |text: String| {
                let page = Page::stored(address.unwrap_or(&self.url).clone(), text, syntax);
                let page = page.and_then(|page| page.within(&self.frame));
                page.map_err(|why| Class::NewFinding.because(format!("{path} cannot be read: {why}")))
            };
            let (before, after) = (before.map(parse).transpose()?, parse(after)?);
            self.compare(path, before.as_ref(), &after, is_page)?;
            let known = before.as_ref().map(content::addresses).unwrap_or_default();
            let links = PageLink::all(&after).filter(|link| link.is_literal()).map(PageLink::address);
            examined.new_links.extend(links.filter(|link| !known.contains(link)));
            examined.own = is_own.then_some(after).or(examined.own);
        }
        Ok(examined)
    }

    /// A lone document keeps its encoding. Any other file must be UTF-8.
    fn texts(&self, changed: &Changed, is_page: bool, is_alone: bool) -> Result<(Option<String>, String), Rejection> {
        let path = Path::new(&changed.path);
        let forbidden = |why: &str| Class::ForbiddenChange.because(format!("{}: {why}", changed.path));
        let utf8 = |bytes: &[u8]| {
            let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
            text.map(String::from).ok_or_else(|| forbidden("only UTF-8 text may be changed"))
        };
        let plain = || Ok((changed.before.as_deref().map(utf8).transpose()?, utf8(&changed.after)?));
        let format = Format::of(path).filter(|format| is_page && self.bench.root.is_some() && *format != Format::Other);
        let (Some(format), Some(before)) = (format, &changed.before) else { return plain() };
        let decode = |bytes: &[u8]| Source::decode(path, format, bytes).map_err(|error| forbidden(&error.to_string()));
        let (before, after) = (decode(before)?, decode(&changed.after)?);
        if after.text().trim().is_empty() {
            return Err(Class::ContentDeleted.because(format!("{} is empty", changed.path)));
        }
        let (was, is) = (before.untouchable(), after.untouchable());
        if let Some(name) = was.keys().chain(is.keys()).find(|name| was.get(*name) != is.get(*name)) {
            return Err(forbidden(&format!("its {name} may not be changed")));
        }
        if ["---", "+++"].iter().any(|fence| before.text().starts_with(fence) && !after.text().starts_with(fence)) {
            return Err(Class::ContentDeleted.because(format!("{} lost its front matter", changed.path)));
        }
        before.encoded(after.text()).map_err(|error| forbidden(&error.to_string()))?;
        if !is_alone {
            plain()?;
        }
        Ok((Some(before.text().into()), after.text().into()))
    }

    fn ensure_no_secret(&self, path: &str, before: &str, after: &str) -> Result<(), Rejection> {
        let sandbox = &self.bench.sandbox;
        let leaks = sandbox.has_secret(before).zip(sandbox.has_secret(after)).any(|(had, has)| has && !had);
        match secrets::added(before, after).or(leaks.then_some("a value from its environment")) {
            Some(kind) => Err(Class::SecretAdded.because(format!("{path} would publish what looks like {kind}"))),
            None => Ok(()),
        }
    }

    /// A template is no page: its text is mostly code, and only the built site says what it shows.
    fn compare(&self, path: &str, before: Option<&Page>, after: &Page, is_page: bool) -> Result<(), Rejection> {
        let (rule, links) = (&self.bug.rule, link_edits(before, after));
        let is_about_links = matches!(rule, Slug::DeadLink | Slug::AbsoluteSelfLink);
        if let Some(before) = before.filter(|_| is_page || is_about_links && self.built.is_none()) {
            let occurrences = &self.site.rules.judge_by(rule, before, &self.facts).occurrences;
            content::ensure_kept(path, before, after, &Defects { rule, occurrences, spare: self.settings.may_delete })?;
        }
        let guards = self.guards();
        let checked = if is_page {
            guards.check_page(before, after, &links)
        } else {
            guards.check_template(before, after, &links)
        };
        checked.map_err(|breach| Rejection::for_breach(path, breach))
    }
}
