//! Parses every command that the manual shows. `tests/e2e/manual` runs those that can be run.

use clap::Parser;
use pulldown_cmark::{CodeBlockKind, Event, Tag, TagEnd};
use regex::Regex;

use super::Cli;

/// Returns the lines of a page's shell and YAML blocks. Of a `console` block, it returns only the commands.
fn command_lines(page: &str) -> Vec<String> {
    let (mut lines, mut language) = (Vec::new(), String::new());
    for event in pulldown_cmark::Parser::new(page) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))) => language = name.into_string(),
            Event::End(TagEnd::CodeBlock) => language.clear(),
            Event::Text(text) if language == "sh" || language == "yaml" => {
                lines.extend(text.replace("\\\n", "").lines().map(String::from));
            }
            Event::Text(text) if language == "console" => {
                lines.extend(text.lines().filter_map(|line| line.strip_prefix("$ ")).map(String::from));
            }
            _ => {}
        }
    }
    lines
}

#[test]
fn every_command_in_the_manual_parses() {
    // A command starts a line, or follows an operator, a variable or a YAML key. An operator or a comment ends it.
    let command = Regex::new(r"(?:^|&& |exec |=\S+ |- |: )(sitemend .*?)(?: [|>&#].*)?$").unwrap();
    let (mut count, mut failures) = (0, Vec::new());
    let top = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = ["README.md", "docs"].into_iter().flat_map(|name| walkdir::WalkDir::new(top.join(name)));
    for path in files.map(|entry| entry.unwrap().into_path()) {
        if path.extension().is_none_or(|extension| extension != "md") {
            continue;
        }
        for line in command_lines(&std::fs::read_to_string(&path).unwrap()) {
            let Some(found) = command.captures(&line) else { continue };
            count += 1;
            match Cli::try_parse_from(shlex::split(&found[1]).unwrap()) {
                Err(error) if error.use_stderr() => failures.push(format!("{}: {line}\n{error}", path.display())),
                _ => {}
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(count > 100, "only {count} commands were found");
}
