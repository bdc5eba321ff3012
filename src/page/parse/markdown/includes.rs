//! The includes of mdBook, MkDocs and VitePress.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Regex, regex};

use super::extensions;
use super::masked_source::{MaskedKind, MaskedSource};
use crate::parse::written_link::WrittenLink;
use crate::span::{covers, lines, shift, trimmed};
use crate::{MarkdownFlavor, Notation};

pub(super) fn read(masked: &mut MaskedSource) {
    let links = find(masked);
    let is_text = |link: &&WrittenLink| link.notation != Notation::Include;
    masked.mask(links.iter().filter(is_text).map(|link| link.whole.clone()).collect(), MaskedKind::Syntax);
    links.into_iter().for_each(|link| masked.add_link(link));
}

fn find(masked: &MaskedSource) -> Vec<WrittenLink> {
    let text = masked.text.as_str();
    let code = LazyLock::new(|| extensions::code_spans(text));
    let mut links = Vec::new();
    let mut add = |flavor: MarkdownFlavor, runs_in_code: bool, found: Vec<WrittenLink>| {
        for mut link in found {
            // Where the generator is not known, one in code is more likely a sample.
            if covers(&code, link.whole.start) {
                if !runs_in_code || masked.dialect.flavor != flavor {
                    continue;
                }
                if link.notation == Notation::Include {
                    link.notation = Notation::CodeInclude;
                }
            }
            let is_file = !text[link.target.clone()].contains("://") && !masked.overlaps(&link.whole);
            links.extend(is_file.then_some(link));
        }
    };
    if masked.may_be(MarkdownFlavor::MdBook) && text.contains("{{") {
        let include = regex!(r"(\\?\{\{\s*#(?:include|rustdoc_include|playground)\s+([^\s:{}]+)[^{}\n]*\}\})");
        let mut found = matches(include, text, Notation::Include);
        found.retain(|link| !text[link.whole.clone()].starts_with('\\'));
        add(MarkdownFlavor::MdBook, true, found);
    }
    if masked.may_be(MarkdownFlavor::MkDocs) && text.contains("-8<-") {
        add(MarkdownFlavor::MkDocs, true, snippets(text));
    }
    if masked.may_be(MarkdownFlavor::Vue) && (text.contains("@include:") || text.contains("<<< ")) {
        let include = regex!(r"(<!--\s*@include:\s*([^\s#{}<>]+?)(?:[#{][^<>\n]*?)?\s*-->)");
        add(MarkdownFlavor::Vue, false, matches(include, text, Notation::Include));
        let snippet = regex!(r"(?m)^[ \t]*(<<< +([^\s#{\[]*[./][^\s#{\[]+)[^\r\n]*)");
        add(MarkdownFlavor::Vue, false, matches(snippet, text, Notation::CodeInclude));
    }
    links
}

/// Makes a link of each match, whose first group is the whole notation and whose second is the target.
fn matches(pattern: &Regex, text: &str, notation: Notation) -> Vec<WrittenLink> {
    let link = |found: regex::Captures| Some(WrittenLink::new(notation, found.get(1)?.range(), found.get(2)?.range()));
    pattern.captures_iter(text).filter_map(link).collect()
}

/// Finds `--8<-- "file"`, and the files between two lines of `--8<--`. A `;` before either turns it off.
fn snippets(text: &str) -> Vec<WrittenLink> {
    let (mut links, mut is_in_block) = (Vec::new(), false);
    let without_section = |path: Range<usize>| {
        let written = &text[path.clone()];
        path.start..written.find(':').filter(|_| !written.contains("://")).map_or(path.end, |at| path.start + at)
    };
    for line in lines(text, 0..text.len()).map(|line| trimmed(text, line)) {
        let path = match regex!(r#"^-+8<-+(?:\s+["']([^"']+)["'])?$"#).captures(&text[line.clone()]) {
            Some(found) => {
                is_in_block ^= found.get(1).is_none();
                found.get(1).map(|path| shift(path.range(), line.start))
            }
            None => Some(line.clone()).filter(|line| is_in_block && !text[line.clone()].contains(' ')),
        };
        let path = path.map(without_section).filter(|path| !path.is_empty() && !text[path.clone()].starts_with(';'));
        links.extend(path.map(|path| WrittenLink::new(Notation::Snippet, line, path)));
    }
    links
}
