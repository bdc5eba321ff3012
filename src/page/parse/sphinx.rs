//! The roles, directives and labels of Sphinx, which reStructuredText and MyST spell differently.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use super::written_link::WrittenLink;
use crate::Notation;
use crate::notation::LABEL_DEFINITION;
use crate::span::trimmed;
use crate::tree::TreeBuilder;

pub(crate) const UNKNOWN_DIRECTIVE: &str = "a directive that is not known";

/// What a directive's argument and body hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DirectiveKind {
    /// Both are prose.
    Admonition,
    /// The argument is a name, and the body is prose.
    Container,
    /// The argument is an image, and the body is its caption.
    Image,
    /// The argument is a file.
    Include(Notation),
    Toctree,
    /// The body is code, in the language that the argument names.
    Code,
    /// Neither is prose.
    Literal,
}

impl DirectiveKind {
    pub(crate) fn of(name: &str) -> Option<Self> {
        const ADMONITIONS: &str = "admonition attention caution danger error hint important note seealso tip warning \
            todo topic sidebar rubric centered dropdown card grid-item-card tab tab-item group-tab table list-table \
            margin epigraph highlights pull-quote toggle";
        const CONTAINERS: &str = "container div compound only ifconfig glossary hlist acks grid grid-item tabs tab-set \
            card-carousel versionadded versionchanged versionremoved deprecated deprecated-removed version-added \
            version-changed version-removed version-deprecated function class method attribute data exception property \
            module decorator classmethod staticmethod type option cmdoption envvar describe object confval rst-class \
            header footer line-block figure-md";
        const CODE: &str = "code code-block code-cell sourcecode code-tab doctest testcode testoutput ipython";
        const LITERAL: &str = "math raw mermaid graphviz digraph graph autosummary bibliography contents index meta \
            highlight currentmodule program default-domain default-role role sectnum title tabularcolumns unicode date \
            sectionauthor moduleauthor codeauthor testsetup testcleanup productionlist csv-table target-notes eval-rst \
            parsed-literal";
        let is_in = |list: &str| list.split(' ').any(|known| known.eq_ignore_ascii_case(name));
        let domain = name.split_once(':').map(|(domain, _)| domain);
        Some(match name {
            "image" | "figure" => Self::Image,
            "include" => Self::Include(Notation::Include),
            "literalinclude" => Self::Include(Notation::CodeInclude),
            "toctree" => Self::Toctree,
            _ if is_in(ADMONITIONS) => Self::Admonition,
            _ if is_in(CODE) => Self::Code,
            _ if is_in(LITERAL) => Self::Literal,
            _ if is_in(CONTAINERS) || name.starts_with("auto") => Self::Container,
            _ if matches!(domain, Some("py" | "c" | "cpp" | "js" | "rst" | "std" | "http")) => Self::Container,
            _ => return None,
        })
    }

    pub(crate) fn has_prose_body(self) -> bool {
        matches!(self, Self::Admonition | Self::Container | Self::Image)
    }

    /// Returns the link that the directive's argument is, if it is one.
    pub(crate) fn link(self, source: &str, whole: Range<usize>, argument: Range<usize>) -> Option<WrittenLink> {
        let written = &source[argument.clone()];
        let notation = match self {
            // `<isonum.txt>` comes with docutils, and Sphinx picks one of `logo.*`.
            _ if written.is_empty() || written.starts_with('<') || written.contains(['*', '{', '\\']) => return None,
            Self::Image => address_or(written, Notation::File),
            Self::Include(notation) => notation,
            _ => return None,
        };
        Some(WrittenLink { is_image: self == Self::Image, ..WrittenLink::new(notation, whole, argument) })
    }
}

fn address_or(target: &str, notation: Notation) -> Notation {
    let has_scheme = target.contains("://") || target.starts_with("mailto:") || target.starts_with("data:");
    if has_scheme || target.starts_with("//") { Notation::Address } else { notation }
}

/// Splits `title <target>`. Returns no title where the whole text is the target.
pub(crate) fn title_and_target(source: &str, text: Range<usize>) -> (Option<Range<usize>>, Range<usize>) {
    let text = trimmed(source, text);
    let open = source[text.clone()].strip_suffix('>').and_then(|rest| rest.rfind('<')).map(|at| text.start + at);
    match open.filter(|open| !source[..*open].ends_with('\\')) {
        Some(open) => (Some(trimmed(source, text.start..open)), trimmed(source, open + 1..text.end - 1)),
        None => (None, text),
    }
}

/// Returns the link that a role makes of its `content`, if it is one of those that name a source or a label.
pub(crate) fn role_link(source: &str, role: &str, whole: Range<usize>, content: Range<usize>) -> Option<WrittenLink> {
    let (_, target) = title_and_target(source, content.clone());
    let written = &source[target.clone()];
    let notation = match role.strip_prefix("std:").unwrap_or(role) {
        // A `!` asks for no link.
        _ if written.is_empty() || source[content].starts_with('!') || written.contains(['\\', '{']) => return None,
        "doc" => Notation::Document,
        "ref" | "numref" => Notation::Label,
        "download" => address_or(written, Notation::File),
        _ => return None,
    };
    Some(WrittenLink::new(notation, whole, target))
}

/// Returns the link that one line of a toctree's entries is.
pub(crate) fn toctree_link(source: &str, line: Range<usize>) -> Option<WrittenLink> {
    let (_, target) = title_and_target(source, line.clone());
    let written = &source[target.clone()];
    let notation = address_or(written, Notation::ToctreeEntry);
    let is_pattern = notation != Notation::Address && written.contains(['*', '?', '[', '{']);
    let is_generated = matches!(written, "" | "self" | "genindex" | "modindex" | "py-modindex" | "search");
    (!is_pattern && !is_generated).then(|| WrittenLink::new(notation, trimmed(source, line), target))
}

/// Splits a directive's option `:name: value`, and returns its name and where its value is.
pub(crate) fn option(source: &str, line: Range<usize>) -> Option<(&str, Range<usize>)> {
    let line = trimmed(source, line);
    let (name, value) = source[line.clone()].strip_prefix(':')?.split_once(':')?;
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_'));
    (is_name && (value.is_empty() || value.starts_with([' ', '\t'])))
        .then(|| (name, trimmed(source, line.end - value.len()..line.end)))
}

/// Returns a name as references match it: in lower case, with single spaces.
pub(crate) fn reference_name(written: &str) -> String {
    written.replace('\\', "").split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

/// Makes an id as docutils does.
pub(crate) fn id_of(name: &str) -> String {
    let plain = name.to_lowercase().replace('ß', "sz").replace('æ', "ae").replace('œ', "oe");
    let ascii: String = plain.replace('ø', "o").replace('ł', "l").nfkd().filter(char::is_ascii).collect();
    let words: Vec<&str> = ascii.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("-").trim_start_matches(|c: char| c.is_ascii_digit() || c == '-').into()
}

/// Defines the label whose name is written at `name`.
pub(crate) fn add_label(builder: &mut TreeBuilder, name: Range<usize>) {
    let label = reference_name(&builder.source[name.clone()]);
    builder.attribute(LABEL_DEFINITION, &label, Some(name.clone()));
    builder.attribute("id", &id_of(&label), None);
    builder.leaf("span", "", name);
}
