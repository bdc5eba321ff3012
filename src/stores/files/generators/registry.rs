//! The list of generators, and how a folder is recognised as the top of one's project.

use std::path::{Path, PathBuf};

use super::generator::GeneratorKind;
use super::{hugo, mdbook, mkdocs, sphinx};

/// The generators whose sources and build command are known.
pub const GENERATORS: &[GeneratorKind] =
    &[hugo::KIND, JEKYLL, ELEVENTY, ASTRO, DOCUSAURUS, mkdocs::KIND, mdbook::KIND, sphinx::KIND];

const JEKYLL: GeneratorKind = GeneratorKind {
    name: "Jekyll",
    markers: &["_config.yml", "_config.yaml", "_config.toml"],
    sources: &["_pages"],
    non_source_folders: &["_site", "_layouts", "_includes", "vendor"],
    outputs: &["_site"],
    reads_top: true,
    build: &["bundle", "exec", "jekyll", "build"],
    reads_heading_ids: false,
    open: None,
};

const ELEVENTY: GeneratorKind = GeneratorKind {
    name: "Eleventy",
    markers: &[
        ".eleventy.js",
        "eleventy.config.js",
        "eleventy.config.mjs",
        "eleventy.config.cjs",
        "eleventy.config.ts",
    ],
    sources: &["src", "content"],
    non_source_folders: &["_site", "dist", "_includes"],
    outputs: &["_site", "dist"],
    reads_top: true,
    build: &["npx", "@11ty/eleventy"],
    reads_heading_ids: false,
    open: None,
};

const ASTRO: GeneratorKind = GeneratorKind {
    name: "Astro",
    markers: &["astro.config.mjs", "astro.config.js", "astro.config.ts", "astro.config.mts"],
    sources: &["src/pages", "src/content/docs", "src/content", "public"],
    non_source_folders: &["dist"],
    outputs: &["dist"],
    reads_top: false,
    build: &["npm", "run", "build"],
    reads_heading_ids: false,
    open: None,
};

const DOCUSAURUS: GeneratorKind = GeneratorKind {
    name: "Docusaurus",
    markers: &["docusaurus.config.js", "docusaurus.config.ts", "docusaurus.config.mjs"],
    sources: &["src/pages", "static"],
    non_source_folders: &["build"],
    outputs: &["build"],
    reads_top: false,
    build: &["npm", "run", "build"],
    reads_heading_ids: true,
    open: None,
};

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
        self.markers.iter().filter(counts).map(|name| folder.join(name)).find(|file| file.exists())
    }
}
