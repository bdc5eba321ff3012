//! One source file: its text, and the way back from text to the same kind of bytes.
//!
//! A write keeps every byte outside the repair, the BOM, line ends, encoding, permissions, owner and extended
//! attributes. A symbolic link stays a link, and its target is repaired. A file is UTF-8 unless a BOM or, in HTML, a
//! `<meta>` says otherwise.
//!
//! These are held:
//!
//! - a file that is not valid in its encoding, or whose encoding cannot hold the repair
//! - front matter that does not parse
//! - other formats, such as AsciiDoc and templates
//! - a file with other hard links, or whose owner this user cannot keep

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use sitemend_base::document::{DocumentBody, DocumentId};
use sitemend_page::front_matter::{self, FrontMatter};
use sitemend_page::{Syntax, charset};

use super::MAX_BYTES;
use super::atomic_replace::{DisplacedFile, replace};
use crate::{DocumentRole, StoreError, StoreResult, StoredDocument, content_hash};

pub(super) const BY_HAND: &str = "Repair it by hand.";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SourceFormat {
    Markdown,
    Mdx,
    Rst,
    Html,
    /// The file makes a page, and so owns an address, but sitemend cannot edit it.
    Other,
}

impl SourceFormat {
    pub fn of(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_lowercase().as_str() {
            "md" | "markdown" | "mdown" | "mkd" | "mkdn" => Self::Markdown,
            "mdx" => Self::Mdx,
            "rst" => Self::Rst,
            "html" | "htm" | "xhtml" => Self::Html,
            "adoc" | "asciidoc" | "org" | "textile" | "ipynb" | "rmd" | "qmd" | "mdoc" | "astro" | "njk" | "liquid"
            | "hbs" | "ejs" | "pug" | "webc" | "jsx" | "tsx" | "vue" | "svelte" | "php" => Self::Other,
            _ => return None,
        })
    }

    /// Returns the syntax to parse such a file in, if sitemend reads it.
    pub fn syntax(self) -> Option<Syntax> {
        match self {
            Self::Markdown => Some(Syntax::Markdown),
            Self::Mdx => Some(Syntax::Mdx),
            Self::Rst => Some(Syntax::Rst),
            Self::Html => Some(Syntax::Html),
            Self::Other => None,
        }
    }
}

/// A source file's text, with what is needed to write it back in the same encoding.
pub struct SourceFile {
    /// The file's path, with every link on the way resolved.
    pub path: PathBuf,
    pub version: String,
    text: String,
    format: SourceFormat,
    encoding: &'static Encoding,
    bom: Vec<u8>,
    front_matter: Result<FrontMatter, String>,
    mode: u32,
}

impl SourceFile {
    pub fn load(path: &Path) -> StoreResult<Self> {
        let format = SourceFormat::of(path).filter(|format| *format != SourceFormat::Other);
        Self::open(path, format.ok_or_else(|| refusal(path, "is neither Markdown nor HTML").help(BY_HAND))?)
    }

    pub fn open(path: &Path, format: SourceFormat) -> StoreResult<Self> {
        let mut bytes = Vec::new();
        let opened = path.canonicalize().and_then(|real| {
            let file = File::open(&real)?;
            (&file).take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
            Ok((real, file.metadata()?.mode()))
        });
        let (real, mode) = opened.map_err(|error| match error.kind() {
            ErrorKind::NotFound => refusal(path, "does not exist"),
            ErrorKind::PermissionDenied => refusal(path, "may not be read by this user"),
            _ => StoreError::unavailable(format!("cannot read {}: {error}", path.display())),
        })?;
        Ok(Self { path: real, mode, ..Self::decode(path, format, &bytes)? })
    }

    /// Decodes a file's bytes. Refuses those that could not be written back exactly.
    pub fn decode(name: &Path, format: SourceFormat, bytes: &[u8]) -> StoreResult<Self> {
        if bytes.len() as u64 > MAX_BYTES {
            let why = format!("is larger than {} MB", MAX_BYTES >> 20);
            return Err(refusal(name, why).help("Split it, or leave it out."));
        }
        let decoded =
            if format == SourceFormat::Html { charset::decode_html_file(bytes) } else { charset::decode_plain(bytes) };
        let (text, encoding) = (decoded.text, decoded.encoding);
        let bom = bytes[..Encoding::for_bom(bytes).map_or(0, |(_, length)| length)].to_vec();
        if encoding != UTF_8 && bom.is_empty() && !bytes.is_ascii() && std::str::from_utf8(bytes).is_ok() {
            let why = format!("is in UTF-8, but declares {}", encoding.name());
            return Err(refusal(name, why).help("Correct its <meta charset>."));
        }
        let (version, front_matter) = (content_hash(bytes), FrontMatter::of(&text));
        let source = Self { path: name.into(), version, text, format, encoding, bom, front_matter, mode: 0 };
        if decoded.malformed || source.encode(&source.text).is_none_or(|again| again != bytes) {
            return Err(refusal(name, format!("is not valid {}", encoding.name())).help("Save it as UTF-8."));
        }
        Ok(source)
    }

    /// Takes text that is Unicode already, whatever a `<meta charset>` in it says.
    pub fn from_text(name: &Path, format: SourceFormat, whole: &str) -> Self {
        let text = whole.strip_prefix('\u{feff}').unwrap_or(whole);
        let (bom, front_matter) = (whole[..whole.len() - text.len()].into(), FrontMatter::of(text));
        let (path, version) = (name.into(), content_hash(whole));
        Self { path, version, text: text.into(), format, encoding: UTF_8, bom, front_matter, mode: 0 }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Returns the file's bytes with `text` in place of its own.
    pub fn encoded(&self, text: &str) -> StoreResult<Vec<u8>> {
        if let (Ok(_), Err(error)) = (&self.front_matter, FrontMatter::of(text)) {
            return Err(refusal(&self.path, format!("would be left with broken front matter: {error}")).help(BY_HAND));
        }
        self.encode(text).ok_or_else(|| {
            let why = format!("is in {}, which cannot hold the repaired text", self.encoding.name());
            refusal(&self.path, why).help("Save it as UTF-8.")
        })
    }

    /// Replaces the file's text, unless the file has changed since it was opened. Returns the new version.
    pub fn save(&self, text: &str) -> StoreResult<String> {
        Ok(self.save_and_watch(text)?.0)
    }

    /// Saves, and also returns the old file if an editor may still write to it.
    pub(super) fn save_and_watch(&self, text: &str) -> StoreResult<(String, Option<DisplacedFile>)> {
        let bytes = self.encoded(text)?;
        Ok((content_hash(&bytes), replace(&self.path, &self.version, &bytes)?))
    }

    /// Refuses a file that the healer may not edit.
    pub(super) fn ensure_editable(&self) -> StoreResult<()> {
        let broken = |error| refusal(&self.path, format!("has front matter that does not parse: {error}"));
        if self.front_matter.as_ref().map_err(|error| broken(error).help("Correct it."))?.is_draft() {
            return Err(refusal(&self.path, "is a draft, and only published pages are repaired"));
        }
        Ok(())
    }

    fn encode(&self, text: &str) -> Option<Vec<u8>> {
        let mut bytes = self.bom.clone();
        // encoding_rs writes no UTF-16.
        if self.encoding == UTF_16LE {
            bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
        } else if self.encoding == UTF_16BE {
            bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes));
        } else {
            let (encoded, _, lossy) = self.encoding.encode(text);
            bytes.extend_from_slice(&(!lossy).then_some(encoded)?);
        }
        Some(bytes)
    }

    /// Returns what a write must leave as it is.
    pub fn untouchable(&self) -> BTreeMap<String, String> {
        let none = FrontMatter::default();
        let matter = self.front_matter.as_ref().unwrap_or(&none);
        let bom = if self.bom.is_empty() { "" } else { " with BOM" };
        let mut untouchable = BTreeMap::from([
            ("status".into(), if matter.is_draft() { "draft" } else { "published" }.into()),
            ("permissions".into(), format!("{:o}", self.mode & 0o7777)),
            ("encoding".into(), format!("{}{bom}", self.encoding.name())),
        ]);
        for key in ["date", "slug", "url", "permalink"] {
            untouchable.extend(matter.get(key).map(|value| (key.into(), value.into())));
        }
        untouchable
    }

    pub fn syntax(&self) -> Syntax {
        self.format.syntax().unwrap_or(Syntax::Markdown)
    }

    pub(super) fn into_document(self, id: DocumentId, edit_at: String) -> StoredDocument {
        let (untouchable, syntax) = (self.untouchable(), self.syntax());
        let (body, published) = (DocumentBody::Text(self.text), self.front_matter.unwrap_or_default().published());
        StoredDocument {
            id,
            version: self.version,
            body,
            syntax,
            role: DocumentRole::Body,
            untouchable,
            edit_at,
            published,
            origin: None,
        }
    }
}

/// Reads the start of a text file, as much as front matter may have. It is empty if the file cannot be read.
pub(crate) fn read_start(path: &Path) -> String {
    let mut start = Vec::new();
    if path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(front_matter::MAX_BYTES as u64).read_to_end(&mut start));
    }
    charset::decode_plain(&start).text
}

pub(super) fn refusal(path: &Path, why: impl Display) -> StoreError {
    StoreError::refused(format!("{} {why}", path.display()))
}
