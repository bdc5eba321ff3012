//! What is known of static site generators: their project layout, addresses, links, ids, output and dates.
//!
//! Start at [`Projects::of`], which recognises the [`Project`] of any file. A project answers from one [`Generator`],
//! which has a file of its own here and a line in `registry`. `routes` guesses addresses where no generator is known.
//!
//! A link is dead only if nothing in the build can supply its target. Otherwise it is unverified, with the reason.
//!
//! | the link leads to | verdict |
//! | --- | --- |
//! | a page, a static file, an alias or a redirect | alive |
//! | a missing page or file, a draft, or a name in the wrong letter case | dead |
//! | a path that lacks the site's base path | dead, with its correction |
//! | something that a theme, a plugin or a template may make | unverified |
//! | a missing id on a page that a shortcode, a directive or a plugin adds to | unverified |
//! | a path outside the site's base path | unverified |
//!
//! **Build first to have fewer unverified links.** If the generator's output is in its usual folder, what it holds
//! counts as alive. An old build never keeps a deleted page alive.
//!
//! Redirects in `_redirects`, `netlify.toml` and `vercel.json` count too. An address that matches a rule with a
//! wildcard is unverified. The links of an included file are resolved from the page that includes it.

mod astro;
pub(super) mod birth_time;
pub(super) mod build_output;
mod components;
mod computed_pages;
mod config_data;
mod docusaurus;
mod eleventy;
mod file_tree;
mod generator;
mod github;
mod host_redirects;
mod hugo;
mod includes;
mod jekyll;
mod links;
mod liquid;
mod mdbook;
pub mod menus;
mod mkdocs;
pub mod navigation;
mod node_projects;
pub mod page_ids;
pub mod paths;
mod project;
mod projects;
pub mod redirect_table;
mod registry;
pub(super) mod routes;
mod script_config;
mod script_tokens;
pub mod site_index;
mod sphinx;
#[cfg(test)]
mod tests;
mod vitepress;

use walkdir::DirEntry;

pub use self::file_tree::FileTree;
pub use self::generator::{Generator, GeneratorKind};
pub use self::links::{MissingTarget, NewTarget, Resolution, WrittenLink};
pub use self::page_ids::{FragmentVerdict, PageIds};
pub use self::project::Project;
pub use self::projects::Projects;
pub use self::registry::GENERATORS;
pub use self::site_index::{ProjectLayout, SiteIndex};

/// The folders, beside that of the pages, in which generators keep the files that they serve as they are.
pub const STATIC_FOLDERS: [&str; 3] = ["static", "public", "assets"];

/// Whether a walk for sources leaves the item out: it is hidden, holds packages, or is the `project`'s theme or output.
pub fn holds_no_source(item: &DirEntry, project: Option<&GeneratorKind>) -> bool {
    let name = item.file_name().to_string_lossy();
    let is_generated = project.is_some_and(|generator| generator.non_source_folders.contains(&&*name));
    name.starts_with('.') || name == "node_modules" || item.depth() == 1 && is_generated
}
