//! Checks the files that a fixer has changed, before any program of the user's is run on them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use sitemend_config::secret_masking::patterns::find_added_secret;
use sitemend_page::Page;
use sitemend_stores::files::{SourceFile, SourceFormat};
use url::Url;

use super::one_document::{added_links, ensure_source_file_kept};
use crate::lanes::fixer::rejection::RoundFailureClass::{ContentDeleted, ForbiddenChange, NewFinding, SecretAdded};
use crate::lanes::fixer::rejection::RoundResult;
use crate::lanes::fixer::reproduction::FixerTask;
use crate::lanes::fixer::workspace::copy_differences::ChangedFile;
use crate::source_parsing::{is_template, syntax_of};

/// What the files show once they have passed.
#[derive(Default)]
pub(in crate::lanes::fixer) struct CheckedFiles {
    /// The bug's own document, if it changed.
    pub document: Option<Page>,
    /// The addresses that no changed file had before. They are yet to be requested.
    pub new_links: BTreeSet<Url>,
}

impl FixerTask<'_> {
    /// Checks each changed file. `addresses` has the page of each source file.
    pub(in crate::lanes::fixer) fn check_files(
        &self,
        changes: &[ChangedFile],
        addresses: &BTreeMap<String, Url>,
    ) -> RoundResult<CheckedFiles> {
        let mut checked = CheckedFiles::default();
        for changed in changes {
            let path = &*changed.path;
            let is_own = self.workspace.editable.document.as_deref() == Some(path);
            let address = if is_own { Some(&self.subject.url) } else { addresses.get(path) };
            let (before, after) = self.decode_change(changed, address.is_some(), is_own && changes.len() == 1)?;
            self.ensure_no_secret(path, before.as_deref().unwrap_or_default(), &after)?;
            let syntax = match &self.subject.document {
                Some(document) if is_own => Some(document.syntax),
                _ => syntax_of(Path::new(path)),
            };
            let is_page = address.is_some() && !is_template(Path::new(path));
            let size = |text: &str| text.split_whitespace().map(str::len).sum::<usize>();
            if (syntax.is_none() || !is_page) && size(&after) * 2 < before.as_deref().map_or(0, size) {
                return Err(ContentDeleted.because(format!("{path} lost more than half of its text")));
            }
            let Some(syntax) = syntax else { continue };
            let parse = |text: String| {
                let (frame, url) = (&self.subject.frame, address.unwrap_or(&self.subject.url));
                let page = match self.subject.document.as_ref().filter(|_| is_own) {
                    Some(document) => frame.parse_as(document, url, &text),
                    None => frame.parse(url, &text, syntax),
                };
                page.map_err(|why| NewFinding.because(format!("{path} cannot be read: {why}")))
            };
            let (before, after) = (before.map(parse).transpose()?, parse(after)?);
            let is_built = self.reproduced.trial_build.is_some();
            self.subject.check_markup(path, before.as_ref(), &after, is_page, is_built)?;
            checked.new_links.extend(added_links(before.as_ref(), &after));
            if is_own {
                checked.document = Some(after);
            }
        }
        Ok(checked)
    }

    /// Returns the file's text before and after. A lone document keeps its encoding, and any other file must be UTF-8.
    fn decode_change(
        &self,
        changed: &ChangedFile,
        is_page: bool,
        is_alone: bool,
    ) -> RoundResult<(Option<String>, String)> {
        let path = Path::new(&changed.path);
        let forbidden = |why: &str| ForbiddenChange.because(format!("{}: {why}", changed.path));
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
        ensure_source_file_kept(&changed.path, &before, &after)?;
        if !is_alone {
            plain()?;
        }
        Ok((Some(before.text().into()), after.text().into()))
    }

    fn ensure_no_secret(&self, path: &str, before: &str, after: &str) -> RoundResult<()> {
        let is_leaked = self.workspace.sandbox.is_secret_added(before, after);
        match find_added_secret(before, after).or(is_leaked.then_some("a value from its environment")) {
            Some(kind) => Err(SecretAdded.because(format!("{path} would publish what looks like {kind}"))),
            None => Ok(()),
        }
    }
}
