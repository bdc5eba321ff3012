//! Splits JavaScript or TypeScript into tokens, nested by their brackets.

use regex::regex;

const MAX_NESTING: usize = 64;

#[derive(Debug, PartialEq)]
pub(super) enum ScriptToken {
    /// A name, a keyword or a number.
    Word(String),
    /// A string, without its quotes and escapes.
    Text(String),
    Mark(&'static str),
    /// An opening bracket, and all up to its closing one.
    Group(char, Vec<ScriptToken>),
    /// The end of a line that ends a statement without a semicolon.
    LineBreak,
    /// The source of a regular expression, without its flags.
    Pattern(String),
    /// A template with code in it.
    Computed,
    /// An operator that is none of the marks.
    Operator,
}

/// Longer ones come before those that they start with.
const MARKS: [&str; 20] =
    ["...", "===", "!==", "??=", "||=", "=>", "==", "!=", "<=", "+=", "=", ".", ",", ":", ";", "<", ">", "!", "?", "/"];

/// Returns `None` if a bracket, a string or a comment is left open.
pub(super) fn tokenize(mut text: &str) -> Option<Vec<ScriptToken>> {
    until(&mut text, None, 0)
}

fn until(rest: &mut &str, closer: Option<char>, nesting: usize) -> Option<Vec<ScriptToken>> {
    if nesting > MAX_NESTING {
        return None;
    }
    let mut tokens = Vec::new();
    loop {
        let is_on_new_line = skip_blanks(rest)?;
        let Some(first) = rest.chars().next() else { return closer.is_none().then_some(tokens) };
        let follows_a_value = match tokens.last() {
            Some(ScriptToken::Word(word)) => !matches!(word.as_str(), "return" | "default" | "as" | "satisfies"),
            None | Some(ScriptToken::Mark(_) | ScriptToken::Operator | ScriptToken::LineBreak) => false,
            Some(_) => true,
        };
        let token = if let Some(word) = regex!(r"^[\w$]+").find(rest) {
            *rest = &rest[word.end()..];
            if is_on_new_line && (follows_a_value || matches!(tokens.last(), Some(ScriptToken::Mark(">")))) {
                tokens.push(ScriptToken::LineBreak);
            }
            ScriptToken::Word(word.as_str().into())
        } else if first == '/' && !follows_a_value {
            let (whole, [source]) =
                regex!(r"^/((?:[^\\/\[\n]|\\.|\[(?:[^\\\]\n]|\\.)*\])+)/\w*").captures(rest)?.extract();
            *rest = &rest[whole.len()..];
            ScriptToken::Pattern(source.into())
        } else if let Some(mark) = MARKS.into_iter().find(|mark| rest.starts_with(mark)) {
            *rest = &rest[mark.len()..];
            ScriptToken::Mark(mark)
        } else {
            *rest = &rest[first.len_utf8()..];
            match first {
                '(' => ScriptToken::Group(first, until(rest, Some(')'), nesting + 1)?),
                '[' => ScriptToken::Group(first, until(rest, Some(']'), nesting + 1)?),
                '{' => ScriptToken::Group(first, until(rest, Some('}'), nesting + 1)?),
                ')' | ']' | '}' => return (closer == Some(first)).then_some(tokens),
                '"' | '\'' | '`' => string(rest, first, nesting)?,
                _ => ScriptToken::Operator,
            }
        };
        tokens.push(token);
    }
}

/// Skips white space and comments, and tells whether a line ended among them.
fn skip_blanks(rest: &mut &str) -> Option<bool> {
    let start = *rest;
    loop {
        *rest = rest.trim_start();
        if rest.starts_with("//") {
            *rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
        } else if let Some(comment) = rest.strip_prefix("/*") {
            *rest = comment.split_once("*/")?.1;
        } else {
            return Some(start[..start.len() - rest.len()].contains('\n'));
        }
    }
}

/// Reads a string from after its opening quote.
fn string(rest: &mut &str, quote: char, nesting: usize) -> Option<ScriptToken> {
    let (mut text, mut is_plain) = (String::new(), true);
    let next = |rest: &mut &str| rest.chars().next().inspect(|first| *rest = &rest[first.len_utf8()..]);
    loop {
        match next(rest)? {
            end if end == quote => {
                return Some(if is_plain { ScriptToken::Text(text) } else { ScriptToken::Computed });
            }
            '$' if quote == '`' && rest.starts_with('{') => {
                *rest = &rest[1..];
                until(rest, Some('}'), nesting + 1)?;
                is_plain = false;
            }
            '\\' => match next(rest)? {
                'n' => text.push('\n'),
                'r' => text.push('\r'),
                't' => text.push('\t'),
                'b' => text.push('\u{8}'),
                'f' => text.push('\u{c}'),
                'u' => match rest.get(..4).and_then(|hex| char::from_u32(u32::from_str_radix(hex, 16).ok()?)) {
                    Some(escaped) => {
                        text.push(escaped);
                        *rest = &rest[4..];
                    }
                    None => is_plain = false,
                },
                'x' | 'v' | '0'..='9' | '\n' | '\r' => is_plain = false,
                escaped => text.push(escaped),
            },
            other => text.push(other),
        }
    }
}
