//! The rules that are embedded in the program: the built-in ones, and the optional pack.

use include_dir::{Dir, include_dir};
use sitemend_base::settings::toml_file::TomlFile;

use crate::rule_file::{Rule, RuleOrigin};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../rules");

/// A working rule, for a user to start their own from.
pub const SCAFFOLD: &str = include_str!("scaffold.toml");

pub fn all() -> Vec<Rule> {
    let pack = FILES.dirs().flat_map(Dir::files).map(|file| (file, RuleOrigin::Pack));
    let files = FILES.files().map(|file| (file, RuleOrigin::Builtin)).chain(pack);
    let mut rules = Vec::new();
    for (file, origin) in files {
        let name = file.path().file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
        let text = TomlFile::new(name, file.contents_utf8().unwrap_or_default());
        let rule = Rule::parse(name.parse().expect("a valid slug"), origin, &text);
        rules.push(rule.expect("a test loads every embedded rule"));
    }
    rules.sort_by(|a, b| a.slug.cmp(&b.slug));
    rules
}
