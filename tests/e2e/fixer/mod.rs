//! The command lane and `[[health]]`, through the binary, with real bubblewrap.

mod accepted_repairs;
mod hugo_templates;
mod probably_gone;
mod rejected_repairs;
mod sandbox;

use std::os::unix::fs::PermissionsExt;

use crate::support::blog::Blog;
use crate::support::command::Project;
use crate::support::ledger::{LedgerCommands, notes};

const BUG: &str = "dead-link: /a/";
const BROKEN: &str = "# Walks\n\nRead [the guide](/gone/) before you set out.\n";
const REPAIR: &str = "sed -i s,/gone/,/about/, \"$SITEMEND_DOCUMENT\"";
const LANE: &str = "[[lane]]\nname = 'command'\n[fixer]\ncommand = ['./fix.sh']\n";

fn script(project: &Project, name: &str, lines: &str) {
    project.write(name, format!("#!/bin/sh\n{lines}\n"));
    std::fs::set_permissions(project.path(name), PermissionsExt::from_mode(0o755)).unwrap();
}

/// Returns a swept blog with one bug. `settings` follow the keys of `[fixer]`.
fn blog(fixer: &str, settings: &str) -> Blog {
    let blog = Blog::new();
    blog.post("a", BROKEN).configure("heal", &format!("{LANE}verify = ['./check.sh']\n{settings}"));
    script(&blog, "fix.sh", fixer);
    script(&blog, "check.sh", "test -s content/a.md");
    assert_eq!(blog.sweep(), [1, 0, 0]);
    blog
}

fn history(project: &Project, title: &str) -> String {
    notes(&project.bug(title)).join("\n")
}

#[track_caller]
fn assert_heals(project: &Project, title: &str) {
    assert_eq!(project.heal(), [format!("healed {title}")], "{}", history(project, title));
}
