//! The list of generators, and how a folder is recognised as the top of one's project.

use std::path::{Path, PathBuf};

use super::generator::GeneratorKind;
use super::{astro, docusaurus, eleventy, hugo, jekyll, mdbook, mkdocs, sphinx, vitepress};

/// The generators whose sources and build command are known.
pub const GENERATORS: &[GeneratorKind] = &[
    hugo::KIND,
    jekyll::KIND,
    eleventy::KIND,
    astro::KIND,
    docusaurus::KIND,
    vitepress::KIND,
    mkdocs::KIND,
    mdbook::KIND,
    sphinx::KIND,
];

/// The generators of which only the config file and the output are known.
const OTHER_GENERATORS: &[GeneratorKind] = &[
    GeneratorKind::named("Pelican", &["pelicanconf.py"], &["output"]),
    GeneratorKind::named("Gatsby", &["gatsby-config.js", "gatsby-config.ts", "gatsby-config.mjs"], &["public"]),
    GeneratorKind::named("Hexo", &["scaffolds/post.md"], &["public"]),
    GeneratorKind { reads_heading_ids: true, ..GeneratorKind::named("Zola", &["zola.toml"], &["public"]) },
    GeneratorKind { reads_heading_ids: true, ..GeneratorKind::named("Quarto", &["_quarto.yml"], &["_site"]) },
    GeneratorKind::named("Lume", &["_config.ts", "_config.js"], &["_site"]),
];

impl GeneratorKind {
    /// Finds the generator whose project `folder` is the top of.
    pub fn of_project(folder: &Path) -> Option<&'static Self> {
        GENERATORS.iter().find(|generator| generator.config_in(folder).is_some())
    }

    /// Lists every generator that has a config in `folder`, with that file.
    pub fn all_at(folder: &Path) -> Vec<(&'static Self, PathBuf)> {
        let all = GENERATORS.iter().chain(OTHER_GENERATORS);
        all.filter_map(|generator| Some((generator, generator.config_in(folder)?))).collect()
    }

    pub(crate) fn all_markers() -> impl Iterator<Item = &'static str> {
        GENERATORS.iter().chain(OTHER_GENERATORS).flat_map(|generator| generator.markers).copied()
    }

    fn config_in(&self, folder: &Path) -> Option<PathBuf> {
        // Many programs name their config so. Hugo's and Zola's stands beside `content`.
        let counts = |name: &&&str| !name.starts_with("config") || folder.join("content").is_dir();
        let config = self.markers.iter().filter(counts).map(|name| folder.join(name)).find(|file| file.exists())?;
        // Hexo and Jupyter Book name theirs as Jekyll does.
        let is_of_another = || ["scaffolds", "source/_posts", "_toc.yml"].iter().any(|name| folder.join(name).exists());
        let names_source =
            || std::fs::read_to_string(&config).is_ok_and(|text| text.lines().any(|line| line.starts_with("source:")));
        if self.name == jekyll::KIND.name && is_of_another() && !names_source() { None } else { Some(config) }
    }
}
