//! Turns the `--help` of every command into one page.

use super::{anchor, page_start};
use crate::support::command::{CommandOutput, Project};

/// clap indents an option's description by this much, and the option itself by less.
const DESCRIPTION_INDENT: &str = "          ";

pub(super) fn generate() -> String {
    let mut page = page_start("Commands", "the doc comments in `src/cli`");
    add_command(&mut page, &[], &[]);
    page
}

/// Adds a command and those below it. `inherited` has the groups of options that a command above it has shown.
fn add_command(page: &mut String, words: &[&str], inherited: &[&str]) {
    let mut command = Project::new().command(&[words, &["--help"]].concat());
    let help = CommandOutput::from(command.current_dir("/").env("COLUMNS", "100000").output().unwrap()).exits(0).stdout;
    let (about, rest) = help.split_once("\nUsage: ").unwrap();
    let (usage, groups) = rest.split_once("\n\n").unwrap();
    let name = [&["sitemend"], words].concat().join(" ");
    if !words.is_empty() {
        *page += &format!("\n{} `{name}`\n", "#".repeat(words.len() + 1));
    }
    *page += &format!("\n{}\n\n```text\n{}\n```\n", as_sentences(about), usage.replace("\n       ", "\n"));

    let mut shown = inherited.to_vec();
    let mut subcommands = Vec::new();
    for (heading, lines) in split_groups(groups) {
        let Some(heading) = heading.strip_suffix(':') else {
            *page += &format!("\n{heading}\n");
            continue;
        };
        if heading == "Commands" {
            *page += "\n| command | does |\n| --- | --- |\n";
            for (word, summary) in lines.iter().filter_map(|line| line.trim().split_once(' ')) {
                if word != "help" {
                    *page += &format!("| [`{word}`](#{}) | {} |\n", anchor(&format!("{name} {word}")), summary.trim());
                    subcommands.push(word);
                }
            }
        } else if ["Arguments", "Options"].contains(&heading) {
            *page += &option_list(&lines);
        } else if !shown.contains(&heading) {
            *page += &format!("\n**{heading}**, which the commands below take too:\n{}", option_list(&lines));
            shown.push(heading);
        }
    }
    for word in subcommands {
        add_command(page, &[words, &[word]].concat(), &shown);
    }
}

/// Splits help at each line that is not indented.
fn split_groups(help: &str) -> Vec<(&str, Vec<&str>)> {
    let mut groups: Vec<(&str, Vec<&str>)> = Vec::new();
    for line in help.lines().filter(|line| !line.trim().is_empty()) {
        match groups.last_mut() {
            Some((_, lines)) if line.starts_with(' ') => lines.push(line),
            _ => groups.push((line, Vec::new())),
        }
    }
    groups
}

fn option_list(lines: &[&str]) -> String {
    let mut options: Vec<(&str, Vec<&str>)> = Vec::new();
    for line in lines {
        match line.strip_prefix(DESCRIPTION_INDENT) {
            Some(paragraph) => options.last_mut().unwrap().1.push(paragraph),
            None => options.push((line.trim(), Vec::new())),
        }
    }
    let mut list = String::new();
    for (option, paragraphs) in options.iter().filter(|(option, _)| !option.ends_with("--help")) {
        list += &format!("\n- `{option}`");
        for (index, paragraph) in paragraphs.iter().enumerate() {
            let separator = match index {
                0 => ": ",
                _ if paragraph.starts_with("- ") => "\n  ",
                _ => "\n\n  ",
            };
            list += &format!("{separator}{}", paragraph.trim_end());
        }
        list += "\n";
    }
    list
}

/// Gives a command's first line the full stop that clap's summaries go without.
fn as_sentences(about: &str) -> String {
    let (summary, rest) = about.split_once('\n').unwrap_or((about, ""));
    format!("{}.\n{rest}", summary.trim_end_matches('.')).trim_end().to_owned()
}
