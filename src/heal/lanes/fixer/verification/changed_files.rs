//! Judges the changed files themselves, before any program of the user's is asked.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use sitemend_page::Page;
use sitemend_rules::Slug;
use sitemend_stores::files::{SourceFile, SourceFormat};
use sitemend_stores::secrets;
use url::Url;

use super::FixerTask;
use super::content_loss::{self, RepairedDefects};
use crate::lanes::fixer::rejection::{FixerRejection, RoundFailureClass};
use crate::lanes::fixer::workspace::scratch_copies::ChangedFile;
use crate::write_gate::link_edits::{PageLink, link_edits};
use crate::write_gate::policy::{is_template, syntax_of};

/// What the files show once they have passed.
#[derive(Default)]
pub struct CheckedFiles {
    /// The bug's own document, if it changed.
    pub document: Option<Page>,
    /// Addresses that no changed file had before. They are yet to be asked for.
    pub new_links: BTreeSet<Url>,
}

impl FixerTask<'_> {
    /// `addresses` has the page of each source file.
    pub fn check_files(
        &self,
        changes: &[ChangedFile],
        addresses: &BTreeMap<String, Url>,
    ) -> Result<CheckedFiles, FixerRejection> {
        let mut examined = CheckedFiles::default();
        for changed in changes {
            let path = &*changed.path;
            let is_own = self.workspace.scope.document.as_deref() == Some(path);
            let address = if is_own { Some(&self.url) } else { addresses.get(path) };
            let (before, after) = self.decode_change(changed, address.is_some(), is_own && changes.len() == 1)?;
            self.ensure_no_secret(path, before.as_deref().unwrap_or_default(), &after)?;
            let syntax = match &self.document {
                Some(document) if is_own => Some(document.syntax),
                _ => syntax_of(Path::new(path)),
            };
            let is_page = address.is_some() && !is_template(Path::new(path));
            let size = |text: &str| text.split_whitespace().map(str::len).sum::<usize>();
            if (syntax.is_none() || !is_page) && size(&after) * 2 < before.as_deref().map_or(0, size) {
                return Err(
                    RoundFailureClass::ContentDeleted.because(format!("{path} lost more than half of its text"))
                );
            }
            let Some(syntax) = syntax else { continue };
            let parse = |text: String| {
                let page = Page::stored(address.unwrap_or(&self.url).clone(), text, syntax);
                let page = page.and_then(|page| page.wrapped_in(&self.frame));
                page.map_err(|why| RoundFailureClass::NewFinding.because(format!("{path} cannot be read: {why}")))
            };
            let (before, after) = (before.map(parse).transpose()?, parse(after)?);
            self.check_markup(path, before.as_ref(), &after, is_page)?;
            let known = before.as_ref().map(content_loss::link_addresses).unwrap_or_default();
            let links = PageLink::all(&after).filter(|link| link.is_literal()).map(PageLink::address);
            examined.new_links.extend(links.filter(|link| !known.contains(link)));
            examined.document = is_own.then_some(after).or(examined.document);
        }
        Ok(examined)
    }

    /// A lone document keeps its encoding. Any other file must be UTF-8.
    fn decode_change(
        &self,
        changed: &ChangedFile,
        is_page: bool,
        is_alone: bool,
    ) -> Result<(Option<String>, String), FixerRejection> {
        let path = Path::new(&changed.path);
        let forbidden = |why: &str| RoundFailureClass::ForbiddenChange.because(format!("{}: {why}", changed.path));
        let utf8 = |bytes: &[u8]| {
            let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
            text.map(String::from).ok_or_else(|| forbidden("only UTF-8 text may be changed"))
        };
        let plain = || Ok((changed.before.as_deref().map(utf8).transpose()?, utf8(&changed.after)?));
        let format = SourceFormat::of(path)
            .filter(|format| is_page && self.workspace.source_root.is_some() && *format != SourceFormat::Other);
        let (Some(format), Some(before)) = (format, &changed.before) else { return plain() };
        let decode =
            |bytes: &[u8]| SourceFile::decode(path, format, bytes).map_err(|error| forbidden(&error.to_string()));
        let (before, after) = (decode(before)?, decode(&changed.after)?);
        if after.text().trim().is_empty() {
            return Err(RoundFailureClass::ContentDeleted.because(format!("{} is empty", changed.path)));
        }
        let (was, is) = (before.untouchable(), after.untouchable());
        if let Some(name) = was.keys().chain(is.keys()).find(|name| was.get(*name) != is.get(*name)) {
            return Err(forbidden(&format!("its {name} may not be changed")));
        }
        if ["---", "+++"].iter().any(|fence| before.text().starts_with(fence) && !after.text().starts_with(fence)) {
            return Err(RoundFailureClass::ContentDeleted.because(format!("{} lost its front matter", changed.path)));
        }
        before.encoded(after.text()).map_err(|error| forbidden(&error.to_string()))?;
        if !is_alone {
            plain()?;
        }
        Ok((Some(before.text().into()), after.text().into()))
    }

    fn ensure_no_secret(&self, path: &str, before: &str, after: &str) -> Result<(), FixerRejection> {
        let sandbox = &self.workspace.sandbox;
        let leaks = sandbox.has_secret(before).zip(sandbox.has_secret(after)).any(|(had, has)| has && !had);
        match secrets::find_added_secret(before, after).or(leaks.then_some("a value from its environment")) {
            Some(kind) => {
                Err(RoundFailureClass::SecretAdded.because(format!("{path} would publish what looks like {kind}")))
            }
            None => Ok(()),
        }
    }

    /// A template is no page: its text is mostly code, and only the built site says what it shows.
    fn check_markup(
        &self,
        path: &str,
        before: Option<&Page>,
        after: &Page,
        is_page: bool,
    ) -> Result<(), FixerRejection> {
        let (rule, links) = (&self.bug.rule, link_edits(before, after));
        let is_about_links = matches!(rule, Slug::DeadLink | Slug::AbsoluteSelfLink);
        if let Some(before) = before.filter(|_| is_page || is_about_links && self.trial_build.is_none()) {
            let occurrences = &self.site.rules.check_rule(rule, before, &self.facts).occurrences;
            content_loss::ensure_content_kept(
                path,
                before,
                after,
                &RepairedDefects { rule, occurrences, extra_deletable_words: self.settings.may_delete },
            )?;
        }
        let guards = self.guards();
        let checked = if is_page {
            guards.check_page(before, after, &links)
        } else {
            guards.check_template(before, after, &links)
        };
        checked.map_err(|breach| FixerRejection::for_violation(path, breach))
    }
}
