//! Reads reStructuredText, with as much structure as it takes to find links and ids and to tell prose from literals.
//!
//! Lines become a flat list of [`blocks`], in one pass that no nesting makes slower. Once all of the document's targets
//! are known, [`inline`] reads the text of each block.
//!
//! These are links and ids:
//!
//! | kind | examples |
//! | --- | --- |
//! | addresses | `` `text <https://example.org/>`_ ``, bare addresses, `name_` with `.. _name: address`, anonymous targets, `raw:: html` |
//! | documents and labels | `:doc:`, `:ref:`, `:numref:`, the entries of a `toctree` |
//! | files | `:download:`, `image`, `figure`, `include`, `literalinclude` |
//! | ids | section titles, `.. _label:`, a directive's `:name:`, `` _`inline targets` `` |
//!
//! A `` `name`_ `` that nothing defines is a finding of `dead-link`, unless the file includes another. Literals, code,
//! comments and the text of roles are not prose. Roles that name an object, such as `:func:`, are not checked, and
//! neither are patterns such as `api/*` in a `toctree`.

mod blocks;
mod inline;
mod targets;
#[cfg(test)]
mod tests;

use std::ops::Range;

use self::blocks::RstBlock;
use self::inline::InlineReader;
use self::targets::RstTargets;
use super::{html, sphinx};
use crate::tree::TreeBuilder;
use crate::{Dialect, UnreadablePage};

const MAX_BYTES: usize = 8 << 20;

/// Reads `range` of the builder's source.
pub(crate) fn read(builder: &mut TreeBuilder, range: Range<usize>, dialect: Dialect) -> Result<(), UnreadablePage> {
    if range.len() > MAX_BYTES {
        return Err(UnreadablePage(format!("it is more than {} MB of reStructuredText", MAX_BYTES >> 20)));
    }
    let source = builder.source;
    let blocks = blocks::find(source, range.clone());
    let targets = RstTargets::of(source, range, &blocks);
    let reports_undefined = !dialect.has_outside_definitions && !targets.has_includes;
    let mut reader = InlineReader { builder, targets, reports_undefined };
    for block in blocks {
        match block {
            RstBlock::Title { level, text, whole } => {
                let name = ["h1", "h2", "h3", "h4", "h5", "h6"][level.min(5)];
                let id = sphinx::id_of(&targets::title_name(source, text.clone()));
                reader.builder.attribute("id", &id, None);
                reader.element(name, whole, text);
            }
            RstBlock::Paragraph(text) => reader.element("p", text.clone(), text),
            RstBlock::Table { whole, cells } => reader.table(whole, cells),
            RstBlock::Literal { text, language } => {
                reader.builder.open("pre", text.start..text.start);
                if !language.is_empty() {
                    reader.builder.attribute("class", &format!("language-{}", &source[language]), None);
                }
                reader.builder.leaf("code", &source[text.clone()], text.clone());
                reader.builder.close("pre", text.end..text.end);
            }
            RstBlock::Html(html) => html::feed(reader.builder, html)?,
            RstBlock::Link(link) => link.add_to(reader.builder),
            RstBlock::Label(name) => sphinx::add_label(reader.builder, name),
            RstBlock::Target { .. } => {}
            RstBlock::Comment(comment) => reader.builder.comment(comment),
            RstBlock::Unknown(directive) => reader.builder.skip(directive, sphinx::UNKNOWN_DIRECTIVE),
        }
    }
    Ok(())
}
