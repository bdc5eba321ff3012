//! A TOML file that a person wrote, and messages that point at its mistakes.

use std::io::Read;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::{Context, Error, Result, anyhow, bail};
use regex::{Captures, Regex, regex};
use serde::de::DeserializeOwned;

use crate::error::UserError;
use crate::wording::nearest;

const MAX_BYTES: u64 = 8 << 20;

pub struct TomlFile {
    name: String,
    text: String,
}

impl TomlFile {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {name}"))?;
        if bytes.len() as u64 > MAX_BYTES {
            bail!("{name} is larger than {} MB; is it the right file?", MAX_BYTES >> 20);
        }
        // A byte order mark overrides the encoding, as Windows editors save UTF-16 with one.
        let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            let line = text.split('\u{fffd}').next().unwrap_or_default().split('\n').count();
            let help = "Save the file as UTF-8.";
            bail!(UserError::new(format!("{name}:{line}: this line is not valid {}", encoding.name()), help));
        }
        Ok(Self::new(name, text))
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            let (problem, help) = explain(error.message());
            let span = error.span().map(|span| self.narrow(span, &problem));
            let help = help.or_else(|| Some(pasted_character_help(self.text.get(span.as_ref()?.start..)?)?.into()));
            self.error_at(span, &problem, help.as_deref())
        })
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.text[..offset].split('\n').count()
    }

    /// Finds where `value` first stands in quotes, outside a comment.
    pub fn find_string(&self, value: &str) -> Option<Range<usize>> {
        let quoted = Regex::new(&format!(r#"(?m)^[^#\n]*?["']({})["']"#, regex::escape(value))).ok()?;
        Some(quoted.captures(&self.text)?.get(1)?.range())
    }

    /// Narrows an error's span to the unknown key, because serde blames a whole tagged table for it.
    fn narrow(&self, span: Range<usize>, problem: &str) -> Range<usize> {
        let key = problem.strip_prefix("unknown key `").and_then(|rest| rest.strip_suffix('`'));
        key.and_then(|key| {
            let line = Regex::new(&format!(r"(?m)(?:^|[{{,])\s*({})\s*=", regex::escape(key))).ok()?;
            let found = line.captures(self.text.get(span.start..)?)?.get(1)?;
            Some(span.start + found.start()..span.start + found.end())
        })
        .filter(|_| self.text.get(span.clone()).map(|text| text.trim_matches(['"', '\''])) != key)
        .unwrap_or(span)
    }

    /// Makes an error that shows the file, the line and a caret under `span`.
    pub fn error_at(&self, span: Option<Range<usize>>, problem: &str, help: Option<&str>) -> Error {
        let Some(span) = span.filter(|span| self.text.get(span.clone()).is_some()) else {
            return anyhow!("{}: {problem}{}", self.name, help.map(|help| format!("\n{help}")).unwrap_or_default());
        };
        let start = self.text[..span.start].rfind('\n').map_or(0, |at| at + 1);
        let end = self.text[span.start..].find(['\r', '\n']).map_or(self.text.len(), |at| span.start + at);
        let line = masked(&self.text[start..end], &self.text[..start]);
        let caret = span.start - start..span.end.min(end) - start;
        let snippet = Snippet::source(line.as_str())
            .path(self.name.as_str())
            .line_start(self.line_at(start))
            .annotation(AnnotationKind::Primary.span(caret));
        let mut report = Level::ERROR.no_name().primary_title(problem).element(snippet);
        if let Some(help) = help {
            report = report.element(Level::HELP.message(help));
        }
        anyhow!("{}", Renderer::plain().render(&[report]))
    }
}

/// Returns the message of an error within a value, without the place that the outer error will have.
pub fn message_of(error: toml::de::Error) -> String {
    error.message().into()
}

/// Turns serde's list of every valid name into the one that was probably meant.
fn explain(message: &str) -> (String, Option<String>) {
    if let Some((given, expected)) =
        message.strip_prefix("invalid type: ").and_then(|rest| rest.rsplit_once(", expected "))
    {
        return wrong_type(given, expected);
    }
    let (kind, rest) = match (message.strip_prefix("unknown field "), message.strip_prefix("unknown variant ")) {
        (Some(rest), _) => ("key", rest),
        (_, Some(rest)) => ("value", rest),
        _ => {
            // serde carries a setting's `UserError` only as text, with the help on its second line.
            let message = message.replace("missing field", "missing key");
            return match message.split_once('\n') {
                Some((problem, help)) => (problem.into(), Some(help.into())),
                None => (message, None),
            };
        }
    };
    let mut names = rest.split('`').skip(1).step_by(2);
    let given = names.next().unwrap_or_default();
    let valid: Vec<&str> = names.collect();
    let help = match nearest(given, valid.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("the valid ones here are: {}", valid.join(", ")),
    };
    (format!("unknown {kind} `{given}`"), Some(help))
}

/// Words a type error in TOML's terms, and without the value, which may be a secret.
fn wrong_type(given: &str, expected: &str) -> (String, Option<String>) {
    let given = match given.split(' ').next() {
        Some("string") => "a text",
        Some("integer" | "floating") => "a number",
        Some("boolean") => "true or false",
        Some("sequence") => "a list",
        Some("map") => "a table",
        _ => "this value",
    };
    let is_table = expected == "a map" || expected.starts_with("struct ");
    let (expected, help) = match expected {
        _ if is_table => ("a table", Some("write it like { key = value }")),
        "a sequence" if given == "a table" => ("a list", Some("a section that can repeat has two brackets: [[name]]")),
        "a sequence" => ("a list", Some("put it in brackets")),
        "a string" => ("a text", Some("put it in quotes")),
        "a boolean" => ("true or false", Some("write it without quotes")),
        other => (other, None),
    };
    (format!("expected {expected}, but found {given}"), help.map(String::from))
}

/// Explains the curly quotes and special spaces that pasted text brings, which are hard to see.
fn pasted_character_help(from_mistake: &str) -> Option<&'static str> {
    match from_mistake.chars().next()? {
        '“' | '”' | '„' | '‘' | '’' => Some("these are curly quotes; type straight ones"),
        c if !c.is_ascii() && (c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}')) => {
            Some("this is a special kind of space; type an ordinary one")
        }
        _ => None,
    }
}

/// Hides what may be a secret on a line that is about to be shown, keeping every offset.
fn masked(line: &str, before: &str) -> String {
    let sensitive = regex!(
        r"(?i)pas+w|\bpass\b|pwd|secret|token|key|header|cookie|auth|proxy|database|hook|slack|discord|heartbeat|://[^/\s]*@"
    );
    let value = regex!(r#"(=\s*)("[^"]*"?|'[^']*'?|[^\s{\[][^,}]*)"#);
    let table = before.lines().rev().find(|line| line.trim_start().starts_with('[')).unwrap_or_default();
    if !sensitive.is_match(line) && !sensitive.is_match(table) {
        return line.into();
    }
    value.replace_all(line, |found: &Captures| format!("{}{}", &found[1], "*".repeat(found[2].len()))).into()
}
