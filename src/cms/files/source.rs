//! One source file: its text, and the way back from text to the same kind of bytes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use super::front_matter::FrontMatter;
use super::mdx;
use crate::cms::{CmsError, Document, DocumentId, version_of};
use crate::page::{Syntax, charset};

pub const MAX_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Markdown,
    Mdx,
    Html,
    /// It makes a page, and so owns an address, but sitemend cannot edit it.
    Other,
}

impl Format {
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

pub struct Source {
    /// With every link on the way resolved.
    pub path: PathBuf,
    pub version: String,
    text: String,
    format: Format,
    encoding: &'static Encoding,
    bom: Vec<u8>,
    matter: FrontMatter,
    mode: u32,
}

impl Source {
    /// Refuses a file that could not be written back exactly.
    pub fn load(path: &Path) -> Result<Self, CmsError> {
        let refuse = |why: &str| CmsError::Refused(format!("{} {why}", path.display()));
        let format = Format::of(path).filter(|format| *format != Format::Other);
        let format = format.ok_or_else(|| refuse("is neither Markdown nor HTML\nRepair it by hand."))?;
        let mut bytes = Vec::new();
        let opened = path.canonicalize().and_then(|real| {
            let file = File::open(&real)?;
            (&file).take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
            Ok((real, file.metadata()?.mode()))
        });
        let (real, mode) = opened.map_err(|error| match error.kind() {
            ErrorKind::NotFound => refuse("no longer exists"),
            ErrorKind::PermissionDenied => refuse("may not be read by this user"),
            _ => CmsError::Unavailable(format!("cannot read {}: {error}", path.display())),
        })?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(refuse(&format!("is larger than {} MB\nRepair it by hand.", MAX_BYTES >> 20)));
        }
        let decoded =
            if format == Format::Html { charset::decode_html_file(&bytes) } else { charset::decode_plain(&bytes) };
        let matter = FrontMatter::of(&decoded.text)
            .map_err(|error| refuse(&format!("has front matter that does not parse: {error}\nCorrect it.")))?;
        let bom = bytes[..Encoding::for_bom(&bytes).map_or(0, |(_, length)| length)].to_vec();
        let (version, text, encoding) = (version_of(&bytes), decoded.text, decoded.encoding);
        let source = Self { path: real, version, text, format, encoding, bom, matter, mode };
        if decoded.malformed || source.encode(&source.text).is_none_or(|again| again != bytes) {
            return Err(refuse(&format!("is not valid {}\nSave it as UTF-8.", encoding.name())));
        }
        Ok(source)
    }

    /// The file's bytes with `text` in place of its own.
    pub fn with_text(&self, text: &str) -> Result<Vec<u8>, CmsError> {
        let refuse = |why: &str| CmsError::Refused(format!("{} {why}", self.path.display()));
        self.ensure_editable()?;
        if self.format == Format::Mdx && mdx::scripts(text) != mdx::scripts(&self.text) {
            return Err(refuse("is MDX, and the repair would change its JavaScript\nRepair it by hand."));
        }
        if let Err(error) = FrontMatter::of(text) {
            return Err(refuse(&format!("would be left with broken front matter: {error}\nRepair it by hand.")));
        }
        self.encode(text).ok_or_else(|| {
            refuse(&format!("is in {}, which cannot hold the repaired text\nSave it as UTF-8.", self.encoding.name()))
        })
    }

    pub fn ensure_editable(&self) -> Result<(), CmsError> {
        let why = match self.format {
            _ if self.matter.is_draft() => "is a draft, and only published pages are repaired",
            Format::Mdx if mdx::scripts(&self.text).is_none() => {
                "is MDX that sitemend cannot parse\nRepair it by hand."
            }
            _ => return Ok(()),
        };
        Err(CmsError::Refused(format!("{} {why}", self.path.display())))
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

    pub fn into_document(self, id: DocumentId, edit_at: String) -> Document {
        let mut untouchable = BTreeMap::from([
            ("status".into(), if self.matter.is_draft() { "draft" } else { "published" }.into()),
            ("permissions".into(), format!("{:o}", self.mode & 0o7777)),
            (
                "encoding".into(),
                format!("{}{}", self.encoding.name(), if self.bom.is_empty() { "" } else { " with BOM" }),
            ),
        ]);
        for key in ["date", "slug", "url", "permalink"] {
            untouchable.extend(self.matter.get(key).map(|value| (key.into(), value.into())));
        }
        let syntax = if self.format == Format::Html { Syntax::Html } else { Syntax::Markdown };
        let published = self.matter.published();
        Document { id, version: self.version, body: self.text, syntax, untouchable, edit_at, published }
    }
}
