//! No circle of imports between the modules of a crate. A module may use what its parent defines.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::{self, Visit};

/// From the crate's root.
type ItemPath = Vec<String>;

/// The imports of one crate, without those of its tests.
#[derive(Default)]
struct Imports {
    modules: BTreeSet<ItemPath>,
    /// Where each name that a `use` brings into a module comes from.
    aliases: BTreeMap<ItemPath, ItemPath>,
    /// Each module, with a path that it names.
    paths: BTreeSet<(ItemPath, ItemPath)>,
    current: ItemPath,
}

impl Imports {
    fn read(&mut self, file: &Path, folder: &Path) {
        let source = syn::parse_file(&std::fs::read_to_string(file).unwrap()).unwrap();
        self.modules.insert(self.current.clone());
        self.visit_file(&source);
        for item in &source.items {
            let syn::Item::Mod(module) = item else { continue };
            if module.content.is_none() && module.ident != "tests" {
                let folder = folder.join(module.ident.to_string());
                let flat = folder.with_extension("rs");
                self.current.push(module.ident.to_string());
                self.read(&if flat.exists() { flat } else { folder.join("mod.rs") }, &folder);
                self.current.pop();
            }
        }
    }

    /// Notes a path as it is written in the current module, and returns it from the crate's root.
    fn add(&mut self, written: &[String]) -> ItemPath {
        let mut path = self.current.clone();
        for segment in written {
            match segment.as_str() {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "self" => {}
                name => path.push(name.into()),
            }
        }
        self.paths.insert((self.current.clone(), path.clone()));
        path
    }

    fn add_use(&mut self, prefix: &[String], tree: &syn::UseTree) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        let (path, alias) = match tree {
            syn::UseTree::Path(path) => return self.add_use(&with(&path.ident), &path.tree),
            syn::UseTree::Group(group) => return group.items.iter().for_each(|tree| self.add_use(prefix, tree)),
            syn::UseTree::Glob(_) => return drop(self.add(prefix)),
            syn::UseTree::Name(name) => (self.add(&with(&name.ident)), None),
            syn::UseTree::Rename(rename) => (self.add(&with(&rename.ident)), Some(rename.rename.to_string())),
        };
        let name = alias.or(path.last().cloned());
        self.aliases.insert(self.current.iter().cloned().chain(name).collect(), path);
    }

    /// Returns the module that defines what `path` names, through any re-exports.
    fn home_of(&self, path: &[String]) -> ItemPath {
        let length = (0..=path.len()).rfind(|length| self.modules.contains(&path[..*length])).unwrap();
        match path.get(..=length).and_then(|name| self.aliases.get(name).filter(|origin| !origin.starts_with(name))) {
            Some(origin) => self.home_of(&[origin, &path[length + 1..]].concat()),
            None => path[..length].to_vec(),
        }
    }

    /// Returns each import that is part of a circle between sibling modules.
    fn circles(&self) -> Vec<String> {
        let mut edges: BTreeMap<(String, String), String> = BTreeMap::new();
        for (module, path) in &self.paths {
            let home = self.home_of(path);
            if let Some(depth) = module.iter().zip(&home).position(|(one, other)| one != other) {
                let example = format!("{} uses {}", module.join("::"), path.join("::"));
                edges.insert((module[..=depth].join("::"), home[..=depth].join("::")), example);
            }
        }
        let reaches = |start: &String, goal: &String| {
            let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
            while let Some(module) = pending.pop() {
                let next = edges.keys().filter(|(from, _)| from == module).map(|(_, to)| to);
                pending.extend(next.filter(|to| seen.insert(*to)));
            }
            seen.contains(goal)
        };
        edges.iter().filter(|((from, to), _)| reaches(to, from)).map(|(_, example)| example.clone()).collect()
    }
}

impl Visit<'_> for Imports {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add(&Vec::from_iter(path.segments.iter().map(|segment| segment.ident.to_string())));
        visit::visit_path(self, path);
    }

    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if module.ident != "tests" {
            self.current.push(module.ident.to_string());
            visit::visit_item_mod(self, module);
            self.current.pop();
        }
    }
}

fn circles_in(root: &Path) -> Vec<String> {
    let mut imports = Imports::default();
    imports.read(root, root.parent().unwrap());
    imports.circles()
}

#[test]
fn no_crate_has_a_circle_of_modules() {
    let libraries = std::fs::read_dir("src").unwrap().map(|entry| entry.unwrap().path().join("lib.rs"));
    let roots: Vec<_> = libraries.filter(|root| root.exists()).chain(["src/main.rs".into()]).collect();
    assert!(roots.len() > 1);
    let mut found = String::new();
    for root in roots {
        for import in circles_in(&root) {
            found += &format!("{}: {import}\n", root.parent().unwrap().display());
        }
    }
    assert!(found.is_empty(), "these imports form circles:\n{found}");
}

#[test]
fn a_circle_is_found_through_a_re_export() {
    let folder = tempfile::tempdir().unwrap();
    for (name, source) in [
        ("lib.rs", "mod a; mod b; mod c; pub use a::First; struct Shared;"),
        ("a.rs", "pub struct First(super::b::Second, crate::c::Third);"),
        ("b.rs", "use crate::First; pub struct Second;"),
        ("c.rs", "pub struct Third(crate::Shared); mod tests { use crate::a::First; }"),
    ] {
        std::fs::write(folder.path().join(name), source).unwrap();
    }
    assert_eq!(circles_in(&folder.path().join("lib.rs")), ["a uses b::Second", "b uses First"]);
}
