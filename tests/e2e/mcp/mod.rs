//! `sitemend mcp`, driven by PyPI's client. The daemon's route is tested with the daemon.

mod agent_as_fixer;
mod confinement;
mod messages;
mod reading;
mod wordpress;
mod writing;

use serde_json::Value;

use crate::support::blog::Blog;
use crate::support::command::Project;
use crate::support::ledger::LedgerCommands;

pub(crate) const ALLOW_ALL: &str =
    "[mcp]\nallow = ['edit_document', 'fix_link', 'accept_candidate', 'ignore_bug', 'sweep', 'undo']\n";
const WALKS: &str = "# Walks\n\nRead [the guide](/gone/) before you set out, and [about us](/about/) afterwards.\n";

/// Returns a swept blog on which the posts `a` and `b` have the same dead link.
fn blog(mode: &str, settings: &str) -> Blog {
    let blog = Blog::new();
    blog.post("a", WALKS).post("b", &WALKS.replace("Walks", "Rides")).configure_as_default(settings);
    blog.write("sitemend.toml", blog.read("sitemend.toml").replace("mode = 'heal'", &format!("mode = '{mode}'")));
    blog.sweep();
    blog
}

fn id_of(project: &Project, title: &str) -> Value {
    project.bug(title)["id"].clone()
}
