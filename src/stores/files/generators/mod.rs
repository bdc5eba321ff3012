//! What is known of static site generators: their project layout, addresses, output and dates.

pub(super) mod birth_time;
pub(super) mod build_output;
pub(super) mod routes;

use std::path::{Path, PathBuf};

use walkdir::DirEntry;

/// The folders, beside that of the pages, in which generators keep the files that they serve as they are.
pub const STATIC_FOLDERS: [&str; 3] = ["static", "public", "assets"];

/// Whether a walk for sources leaves the item out: it is hidden, holds packages, or is the `project`'s theme or output.
pub fn holds_no_source(item: &DirEntry, project: Option<&Generator>) -> bool {
    let name = item.file_name().to_string_lossy();
    let is_generated = project.is_some_and(|generator| generator.non_source_folders.contains(&&*name));
    name.starts_with('.') || name == "node_modules" || item.depth() == 1 && is_generated
}

pub struct Generator {
    /// The name, as its `<meta name="generator">` has it.
    pub name: &'static str,
    /// A project holds one of these files.
    markers: &'static [&'static str],
    /// The folders whose layout is the site's, most specific first.
    pub sources: &'static [&'static str],
    /// The folders of a project that hold no page's source.
    pub non_source_folders: &'static [&'static str],
    /// The folders that it builds into, unless its config says otherwise.
    pub outputs: &'static [&'static str],
    /// Whether a file at the top of a project can be a page.
    pub reads_top: bool,
    pub build: &'static [&'static str],
}

pub const GENERATORS: &[Generator] = &[
    Generator {
        name: "Hugo",
        markers: &["hugo.toml", "hugo.yaml", "hugo.yml", "hugo.json", "config.toml", "config.yaml", "config/_default"],
        sources: &["content", "static"],
        non_source_folders: &["public", "resources", "themes", "layouts", "archetypes"],
        outputs: &["public"],
        reads_top: false,
        build: &["hugo"],
    },
    Generator {
        name: "Jekyll",
        markers: &["_config.yml", "_config.yaml", "_config.toml"],
        sources: &["_pages"],
        non_source_folders: &["_site", "_layouts", "_includes", "vendor"],
        outputs: &["_site"],
        reads_top: true,
        build: &["bundle", "exec", "jekyll", "build"],
    },
    Generator {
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
    },
    Generator {
        name: "Astro",
        markers: &["astro.config.mjs", "astro.config.js", "astro.config.ts", "astro.config.mts"],
        sources: &["src/pages", "src/content/docs", "src/content", "public"],
        non_source_folders: &["dist"],
        outputs: &["dist"],
        reads_top: false,
        build: &["npm", "run", "build"],
    },
    Generator {
        name: "Docusaurus",
        markers: &["docusaurus.config.js", "docusaurus.config.ts", "docusaurus.config.mjs"],
        sources: &["src/pages", "static"],
        non_source_folders: &["build"],
        outputs: &["build"],
        reads_top: false,
        build: &["npm", "run", "build"],
    },
    Generator {
        name: "MkDocs",
        markers: &["mkdocs.yml", "mkdocs.yaml"],
        sources: &["docs"],
        non_source_folders: &["site", "overrides", "venv"],
        outputs: &["site"],
        reads_top: false,
        build: &["mkdocs", "build"],
    },
];

/// The generators of which only the config file and the output are known.
const OTHER_GENERATORS: &[Generator] = &[
    Generator::other("Sphinx", &["conf.py"], &["_build", "build"]),
    Generator::other("mdBook", &["book.toml"], &["book"]),
    Generator::other("Pelican", &["pelicanconf.py"], &["output"]),
    Generator::other("Gatsby", &["gatsby-config.js", "gatsby-config.ts", "gatsby-config.mjs"], &["public"]),
    Generator::other("Hexo", &["scaffolds/post.md"], &["public"]),
    Generator::other("Zola", &["zola.toml"], &["public"]),
    Generator::other("Quarto", &["_quarto.yml"], &["_site"]),
    Generator::other("Lume", &["_config.ts", "_config.js"], &["_site"]),
];

impl Generator {
    const fn other(name: &'static str, markers: &'static [&'static str], outputs: &'static [&'static str]) -> Self {
        Self { name, markers, sources: &[], non_source_folders: &[], outputs, reads_top: true, build: &[] }
    }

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
