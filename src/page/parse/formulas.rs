//! Finds TeX formulas in a text. Their words are commands and names, and their brackets are no links.

use std::ops::Range;

use regex::regex;

use crate::span::{text_after, text_before};

/// The longest formula, in bytes.
pub(crate) const MAX_BYTES: usize = 8 << 10;
/// Each mark that opens nothing costs a search for its end, so only this many are tried.
const MAX_UNCLOSED: usize = 1000;

/// Finds the formulas in order, with their marks. `may_open` is asked about the last byte of each opening mark.
pub(crate) fn find(text: &str, may_open: impl Fn(usize) -> bool) -> Vec<Range<usize>> {
    let opening_mark = regex!(r"\$\$|\$(?:latex )?|\\\\?[(\[]|\\begin\{[a-zA-Z]+\*?\}|\[latex\]");
    let (mut found, mut at, mut unclosed) = (Vec::new(), 0, 0);
    while let Some(opener) = opening_mark.find_at(text, at).filter(|_| unclosed < MAX_UNCLOSED) {
        at = opener.end();
        if !may_open(at - 1) {
            continue;
        }
        match length(text_before(text, opener.start(), 500), opener.as_str(), text_after(text, at, MAX_BYTES)) {
            Some(length) => {
                at += length;
                found.push(opener.start()..at);
            }
            None => unclosed += 1,
        }
    }
    found
}

/// Returns how much of `rest` belongs to the formula that `opener` starts, if it starts one.
fn length(before: &str, opener: &str, rest: &str) -> Option<usize> {
    let paragraph_end = regex!(r"\n[ \t\r]*\n|\x0c");
    let link = regex!(r"\]\((?:[/#]|\.\.?/|https?:|[^)\s]*\.[a-z]{2,4}[)#])|<a href=");
    let math_sign = regex!(r"\\[a-zA-Z]|[=^_+]|\]\(");

    let closer = match opener {
        "[latex]" => "[/latex]".into(),
        "$latex " => "$".into(),
        _ if opener.starts_with("\\begin") => opener.replacen("begin", "end", 1),
        _ => opener.replace('(', ")").replace('[', "]"),
    };
    let is_escaped = |at: usize| closer == "$" && rest[..at].ends_with('\\');
    let (end, _) = rest.match_indices(&closer).find(|(at, _)| !is_escaped(*at))?;
    let (inner, after) = (&rest[..end], &rest[end + closer.len()..]);

    let word_before = before.rsplit(char::is_whitespace).next().unwrap_or_default();
    if word_before.contains("://") || word_before.ends_with('\\') {
        return None;
    }
    let is_alone_on_its_line = word_before.is_empty() && rest.trim_start_matches([' ', '\t']).starts_with(['\r', '\n']);
    let is_block = opener.starts_with("\\begin") || opener == "$$" && is_alone_on_its_line;
    let is_formula = match opener {
        _ if link.is_match(inner) => false,
        _ if is_block => true,
        _ if paragraph_end.is_match(inner) => false,
        // Pandoc's rule, which tells a formula from two prices.
        "$" => {
            let is_tight = !inner.is_empty() && inner.trim() == inner && !inner.contains('`');
            let is_price = inner.starts_with(|c: char| c.is_ascii_digit()) && !math_sign.is_match(inner);
            is_tight && !is_price && !after.starts_with(|c: char| c.is_ascii_digit())
        }
        // In Markdown, these are also how a plain bracket is escaped.
        _ if opener.starts_with('\\') => math_sign.is_match(inner),
        _ => true,
    };
    is_formula.then_some(end + closer.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_formula_is_found_in_each_notation() {
        for formula in [
            "$$g[n](t)$$",
            "$$\na\n\nb\n$$",
            r"$p \$ q$",
            "$2^n$",
            r"\(a_i\)",
            r"\\[ \sum x \\]",
            "\\begin{align*}\na\n\\end{align*}",
            "[latex]a[/latex]",
            "$latex a $",
        ] {
            let text = format!("So {formula} holds.");
            assert_eq!(find(&text, |_| true).iter().map(|span| &text[span.clone()]).collect::<Vec<_>>(), [formula]);
        }
    }

    #[test]
    fn prices_escapes_and_addresses_are_no_formulas() {
        for text in [
            "From $5 to $10, or US$5/US$6",
            "$5 here, and 6$ there",
            "Set $HOME and $PATH",
            "$a\n\nb$",
            r"\$a$ \(aside\) \[[1](/notes?a=1)\]",
            "$$ [Inn](/inn) $$",
            "https://example.com/?$top=1&$skip=2",
        ] {
            assert!(find(text, |_| true).is_empty(), "{text}");
        }
    }
}
