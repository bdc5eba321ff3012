//! One source file: its text, and the way back from text to the same kind of bytes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use sitemend_base::document::{DocumentBody, DocumentId};
use sitemend_page::{Page, Syntax, charset};
use url::Url;

use super::atomic_replace::{DisplacedFile, replace};
use super::front_matter::{self, FrontMatter};
use crate::{StoreError, StoredDocument, content_hash};

pub const MAX_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SourceFormat {
    Markdown,
    Mdx,
    Html,
    /// It makes a page, and so owns an address, but sitemend cannot edit it.
    Other,
}

impl SourceFormat {
    pub fn of(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_lowercase().as_str() {
            "md" | "markdown" | "mdown" | "mkd" | "mkdn" => Self::Markdown,
            "mdx" => Self::Mdx,
            "html" | "htm" | "xhtml" => Self::Html,
            "adoc" | "asciidoc" | "rst" | "org" | "textile" | "ipynb" | "rmd" | "qmd" | "mdoc" | "astro" | "njk"
            | "liquid" | "hbs" | "ejs" | "pug" | "webc" | "jsx" | "tsx" | "vue" | "svelte" | "php" => Self::Other,
            _ => return None,
        })
    }
}

pub struct SourceFile {
    /// With every link on the way resolved.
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
    pub fn load(path: &Path) -> Result<Self, StoreError> {
        let format = SourceFormat::of(path).filter(|format| *format != SourceFormat::Other);
        Self::open(path, format.ok_or_else(|| refusal(path, "is neither Markdown nor HTML\nRepair it by hand."))?)
    }

    pub fn open(path: &Path, format: SourceFormat) -> Result<Self, StoreError> {
        let mut bytes = Vec::new();
        let opened = path.canonicalize().and_then(|real| {
            let file = File::open(&real)?;
            (&file).take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
            Ok((real, file.metadata()?.mode()))
        });
        let (real, mode) = opened.map_err(|error| match error.kind() {
            ErrorKind::NotFound => refusal(path, "does not exist"),
            ErrorKind::PermissionDenied => refusal(path, "may not be read by this user"),
            _ => StoreError::Unavailable(format!("cannot read {}: {error}", path.display())),
        })?;
        Ok(Self { path: real, mode, ..Self::decode(path, format, &bytes)? })
    }

    /// Refuses what could not be written back exactly.
    pub fn decode(name: &Path, format: SourceFormat, bytes: &[u8]) -> Result<Self, StoreError> {
        let refuse = |why: String| refusal(name, &why);
        if bytes.len() as u64 > MAX_BYTES {
            return Err(refuse(format!("is larger than {} MB\nSplit it, or leave it out.", MAX_BYTES >> 20)));
        }
        let decoded =
            if format == SourceFormat::Html { charset::decode_html_file(bytes) } else { charset::decode_plain(bytes) };
        let (text, encoding) = (decoded.text, decoded.encoding);
        let bom = bytes[..Encoding::for_bom(bytes).map_or(0, |(_, length)| length)].to_vec();
        if encoding != UTF_8 && bom.is_empty() && !bytes.is_ascii() && std::str::from_utf8(bytes).is_ok() {
            return Err(refuse(format!("is in UTF-8, but declares {}\nCorrect its <meta charset>.", encoding.name())));
        }
        let front_matter = FrontMatter::of(&text);
        let source = Self {
            path: name.into(),
            version: content_hash(bytes),
            text,
            format,
            encoding,
            bom,
            front_matter,
            mode: 0,
        };
        if decoded.malformed || source.encode(&source.text).is_none_or(|again| again != bytes) {
            return Err(refuse(format!("is not valid {}\nSave it as UTF-8.", encoding.name())));
        }
        Ok(source)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The file's bytes with `text` in place of its own.
    pub fn encoded(&self, text: &str) -> Result<Vec<u8>, StoreError> {
        if let (Ok(_), Err(error)) = (&self.front_matter, FrontMatter::of(text)) {
            let why = format!("would be left with broken front matter: {error}\nRepair it by hand.");
            return Err(refusal(&self.path, &why));
        }
        self.encode(text).ok_or_else(|| {
            let why = format!("is in {}, which cannot hold the repaired text\nSave it as UTF-8.", self.encoding.name());
            refusal(&self.path, &why)
        })
    }

    /// Replaces the file's text, unless the file has changed since it was opened. Gives the new version.
    pub fn save(&self, text: &str) -> Result<String, StoreError> {
        Ok(self.save_and_watch(text)?.0)
    }

    /// [`Self::save`], for a caller that can hold on to the old file for a while.
    pub(super) fn save_and_watch(&self, text: &str) -> Result<(String, Option<DisplacedFile>), StoreError> {
        let bytes = self.encoded(text)?;
        Ok((content_hash(&bytes), replace(&self.path, &self.version, &bytes)?))
    }

    /// Whether the healer may edit it. `site` is any address of the site.
    pub(super) fn ensure_editable(&self, site: &Url) -> Result<(), StoreError> {
        let check_mdx = || Page::stored(site.clone(), self.text.clone(), Syntax::Markdown)?.check_mdx();
        let why = match &self.front_matter {
            Err(error) => format!("has front matter that does not parse: {error}\nCorrect it."),
            Ok(matter) if matter.is_draft() => "is a draft, and only published pages are repaired".into(),
            Ok(_) => match (self.format == SourceFormat::Mdx).then(check_mdx) {
                Some(Err(error)) => format!("is MDX, and {error}\nRepair it by hand."),
                _ => return Ok(()),
            },
        };
        Err(refusal(&self.path, &why))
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

    /// What a write must leave as it is.
    pub fn untouchable(&self) -> BTreeMap<String, String> {
        let none = FrontMatter::default();
        let matter = self.front_matter.as_ref().unwrap_or(&none);
        let mut untouchable = BTreeMap::from([
            ("status".into(), if matter.is_draft() { "draft" } else { "published" }.into()),
            ("permissions".into(), format!("{:o}", self.mode & 0o7777)),
            (
                "encoding".into(),
                format!("{}{}", self.encoding.name(), if self.bom.is_empty() { "" } else { " with BOM" }),
            ),
        ]);
        for key in ["date", "slug", "url", "permalink"] {
            untouchable.extend(matter.get(key).map(|value| (key.into(), value.into())));
        }
        untouchable
    }

    pub(super) fn into_document(self, id: DocumentId, edit_at: String) -> StoredDocument {
        let untouchable = self.untouchable();
        let syntax = if self.format == SourceFormat::Html { Syntax::Html } else { Syntax::Markdown };
        let published = self.front_matter.unwrap_or_default().published();
        StoredDocument {
            id,
            version: self.version,
            body: DocumentBody::Text(self.text),
            syntax,
            untouchable,
            edit_at,
            published,
        }
    }
}

/// The start of a text file, as much as front matter may have. It is empty if the file cannot be read.
pub(super) fn read_start(path: &Path) -> String {
    let mut start = Vec::new();
    if path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(front_matter::MAX_BYTES as u64).read_to_end(&mut start));
    }
    charset::decode_plain(&start).text
}

pub(super) fn refusal(path: &Path, why: &str) -> StoreError {
    StoreError::Refused(format!("{} {why}", path.display()))
}
