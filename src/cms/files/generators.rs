//! The site generators whose project layout is known.

use std::path::Path;

pub struct Generator {
    /// As its `<meta name="generator">` has it.
    pub name: &'static str,
    /// A project holds one of these files.
    markers: &'static [&'static str],
    /// The folders whose layout is the site's, most specific first.
    pub sources: &'static [&'static str],
    /// The folders of a project that hold no page's source.
    pub others: &'static [&'static str],
    pub build: &'static [&'static str],
}

pub const GENERATORS: &[Generator] = &[
    Generator {
        name: "Hugo",
        markers: &["hugo.toml", "hugo.yaml", "hugo.yml", "hugo.json", "config.toml", "config.yaml", "config/_default"],
        sources: &["content", "static"],
        others: &["public", "resources", "themes", "layouts", "archetypes"],
        build: &["hugo"],
    },
    Generator {
        name: "Jekyll",
        markers: &["_config.yml", "_config.yaml", "_config.toml"],
        sources: &["_pages"],
        others: &["_site", "_layouts", "_includes", "vendor"],
        build: &["bundle", "exec", "jekyll", "build"],
    },
    Generator {
        name: "Eleventy",
        markers: &[".eleventy.js", "eleventy.config.js", "eleventy.config.mjs", "eleventy.config.cjs"],
        sources: &["src", "content"],
        others: &["_site", "dist", "_includes"],
        build: &["npx", "@11ty/eleventy"],
    },
    Generator {
        name: "Astro",
        markers: &["astro.config.mjs", "astro.config.js", "astro.config.ts", "astro.config.mts"],
        sources: &["src/pages", "src/content/docs", "src/content", "public"],
        others: &["dist"],
        build: &["npm", "run", "build"],
    },
    Generator {
        name: "Docusaurus",
        markers: &["docusaurus.config.js", "docusaurus.config.ts", "docusaurus.config.mjs"],
        sources: &["src/pages", "static"],
        others: &["build"],
        build: &["npm", "run", "build"],
    },
    Generator {
        name: "MkDocs",
        markers: &["mkdocs.yml", "mkdocs.yaml"],
        sources: &["docs"],
        others: &["site", "overrides", "venv"],
        build: &["mkdocs", "build"],
    },
];

impl Generator {
    /// The generator whose project `folder` is the top of.
    pub fn of_project(folder: &Path) -> Option<&'static Self> {
        GENERATORS.iter().find(|generator| generator.markers.iter().any(|name| folder.join(name).exists()))
    }
}
