//! What no real build shows: recognition, plain Markdown, the style of a new link, and the state before a move.

use std::path::PathBuf;

use sitemend_page::Notation;

use super::{FragmentVerdict, NewTarget, Projects, Resolution, WrittenLink};

struct Checkout {
    top: tempfile::TempDir,
    projects: Projects,
}

impl Checkout {
    fn of(files: &[(&str, &str)]) -> Self {
        let top = tempfile::tempdir().unwrap();
        for (name, text) in files.iter().chain(&[(".git/HEAD", "")]) {
            let file = top.path().join(name);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, text).unwrap();
        }
        Self { top, projects: Projects::default() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.top.path().join(name)
    }

    fn verdict(&self, from: &str, link: &str) -> &'static str {
        let project = self.projects.of(&self.path(from));
        match project.resolve(&self.path(from), &WrittenLink::markdown(link)) {
            Resolution::File { file, fragment: Some(id) } => match project.check_fragment(&file, &id) {
                FragmentVerdict::Present => "alive",
                FragmentVerdict::Missing => "dead",
                FragmentVerdict::Unverified(_) => "unverified",
            },
            Resolution::Dead(_) => "dead",
            Resolution::Unverified(_) => "unverified",
            Resolution::Outside => "outside",
            _ => "alive",
        }
    }

    fn spell(&self, from: &str, old: WrittenLink, to: &str) -> Option<String> {
        let (from, to) = (self.path(from), self.path(to));
        self.projects.of(&from).spell(&from, &old, NewTarget::File(&to), old.fragment().as_deref())
    }
}

#[test]
fn a_file_belongs_to_the_generator_that_reads_it() {
    let checkout = Checkout::of(&[
        ("mkdocs.yml", "docs_dir: manual"),
        ("guide/book.toml", "[book]\nsrc = 'text'"),
        ("package/conf.py", "DEBUG = True"),
        ("site/hugo.toml", "languages.en.contentDir = 'content/en'"),
    ]);
    for (file, generator) in [
        ("manual/a.md", "MkDocs"),
        ("README.md", "GitHub"),
        ("docs/a.md", "GitHub"),
        ("guide/text/a.md", "mdBook"),
        ("guide/README.md", "GitHub"),
        ("package/README.md", "GitHub"),
        ("site/content/unused/a.md", "Hugo"),
    ] {
        assert_eq!(checkout.projects.of(&checkout.path(file)).kind.name, generator, "{file}");
    }
}

#[test]
fn plain_markdown_links_to_the_files_of_its_repository() {
    let checkout = Checkout::of(&[
        ("README.md", ""),
        ("docs/a b.md", "# Tea & *coffee*\n\n## Again\n\n## Again\n\n## हिन्दी\n\n<a name=old></a>\n"),
        ("main.rs", ""),
        (".gitmodules", "[submodule \"a\"]\n\tpath = vendor/a\n"),
    ]);
    for (link, verdict) in [
        ("docs/a%20b.md#tea--coffee", "alive"),
        ("/docs/a%20b.md#Again-1", "alive"),
        ("docs/a%20b.md#हिन्दी", "alive"),
        ("docs/a%20b.md?plain=1#old", "alive"),
        ("docs/", "alive"),
        ("docs/a%20b.md#again-2", "dead"),
        ("Docs/a%20b.md", "dead"),
        ("docs/lost.png", "dead"),
        ("main.rs#L3", "unverified"),
        ("docs/a%20b", "unverified"),
        ("../../issues", "unverified"),
        ("vendor/a/README.md", "unverified"),
        ("https://example.org/docs/", "outside"),
    ] {
        assert_eq!(checkout.verdict("README.md", link), verdict, "{link}");
    }
}

#[test]
fn what_a_build_may_add_is_unverified_unless_the_last_build_has_it() {
    let checkout = Checkout::of(&[
        ("mkdocs.yml", "plugins: [gen-files]"),
        ("docs/index.md", ""),
        ("site/api/index.html", ""),
        ("site/index.html", "<h2 id=made>"),
    ]);
    for (link, verdict) in [("api.md", "alive"), ("other.md", "unverified"), ("#made", "alive"), ("#not", "unverified")]
    {
        assert_eq!(checkout.verdict("docs/index.md", link), verdict, "{link}");
    }
}

#[test]
fn an_old_build_keeps_no_deleted_page_alive() {
    let checkout = Checkout::of(&[("mkdocs.yml", "site_name: a"), ("docs/index.md", ""), ("site/old/index.html", "")]);
    assert_eq!(checkout.verdict("docs/index.md", "old.md"), "dead");
}

#[test]
fn a_config_that_does_not_parse_makes_no_link_dead() {
    for (config, page) in [("mkdocs.yml", "docs/index.md"), ("hugo.toml", "content/a.md")] {
        assert_eq!(Checkout::of(&[(config, "a: [\n"), (page, "")]).verdict(page, "lost.md"), "unverified", "{config}");
    }
}

#[test]
fn the_host_may_redirect_an_address() {
    let rules = "/old /a/ 301\n/shop/* https://example.org/:splat\n/* /404.html 404\n";
    let checkout = Checkout::of(&[("hugo.toml", ""), ("content/a.md", ""), ("static/_redirects", rules)]);
    for (link, verdict) in [("/old/", "alive"), ("/shop/tea/", "unverified"), ("/lost/", "dead")] {
        assert_eq!(checkout.verdict("content/a.md", link), verdict, "{link}");
    }
}

#[test]
fn a_new_link_keeps_the_style_of_the_old_one() {
    let checkout = Checkout::of(&[
        ("m/mkdocs.yml", "site_url: https://example.org/tea/"),
        ("m/docs/a/from.md", ""),
        ("m/docs/b/new one.md", ""),
        ("b/book.toml", ""),
        ("b/src/SUMMARY.md", "[a](from.md)\n[b](b/README.md)"),
        ("b/src/from.md", ""),
        ("b/src/b/README.md", ""),
        ("h/hugo.toml", ""),
        ("h/content/a/from.md", ""),
        ("h/content/b/new.md", "---\nslug: other\n---\n"),
        ("s/conf.py", "extensions = ['myst_parser']"),
        ("s/a/from.md", ""),
        ("s/b/new.rst", ""),
    ]);
    let (markdown, notated) = (WrittenLink::markdown, WrittenLink::notated);
    let mkdocs = ("m/docs/a/from.md", "m/docs/b/new one.md");
    let (hugo, sphinx) = (("h/content/a/from.md", "h/content/b/new.md"), ("s/a/from.md", "s/b/new.rst"));
    for ((from, to), old, new) in [
        (mkdocs, markdown("old.md?a=1#b"), "../b/new%20one.md?a=1#b"),
        (mkdocs, markdown("../old/"), "../../b/new%20one/"),
        (mkdocs, markdown("/tea/old"), "/tea/b/new%20one"),
        (mkdocs, markdown("https://example.org/tea/old/"), "https://example.org/tea/b/new%20one/"),
        (("b/src/from.md", "b/src/b/README.md"), markdown("./old.md"), "./b/index.md"),
        (("b/src/from.md", "b/src/b/README.md"), markdown("old.html"), "b/index.html"),
        (("b/src/SUMMARY.md", "b/src/b/README.md"), markdown("old.md"), "b/README.md"),
        (hugo, markdown("/old/"), "/b/other/"),
        (hugo, notated("/a/old.md#b", Notation::HugoRef), "/b/new.md#b"),
        (hugo, notated("../old", Notation::HugoRef), "../b/new"),
        (hugo, notated("old.md", Notation::HugoRef), "new.md"),
        (sphinx, notated("/old", Notation::Document), "/b/new"),
        (sphinx, markdown("old.md"), "../b/new.rst"),
        (("README.md", "s/b/new.rst"), markdown("./old.md"), "./s/b/new.rst"),
    ] {
        assert_eq!(checkout.spell(from, old, to).as_deref(), Some(new), "{} in {from}", old.text);
    }
    assert_eq!(checkout.spell(mkdocs.0, markdown("old.md"), "m/docs/absent.md"), None);
}

#[test]
fn links_resolve_as_they_did_before_a_move() {
    let checkout = Checkout::of(&[("mkdocs.yml", "site_name: a"), ("docs/index.md", ""), ("docs/new/a.md", "# Tea")]);
    checkout.projects.files().assume_moved_back(&checkout.path("docs/new/a.md"), &checkout.path("docs/old/a.md"));
    assert_eq!(checkout.verdict("docs/index.md", "old/a.md#tea"), "alive");
    assert_eq!(checkout.verdict("docs/index.md", "new/a.md"), "dead");
}

#[test]
fn a_file_that_is_shown_as_code_lends_the_page_no_link() {
    let page = "````md\n```\n{{#include code.md}}\n````\n\n{{#include prose.md}}\n";
    let checkout = Checkout::of(&[("book.toml", ""), ("src/a.md", page), ("src/code.md", ""), ("src/prose.md", "")]);
    let page = checkout.path("src/a.md");
    assert_eq!(checkout.projects.of(&page).includes(&page), [checkout.path("src/prose.md")]);
}

#[test]
fn files_that_include_each_other_end_in_doubt() {
    let twice = "{{#include a.md}}\n".repeat(50);
    let checkout = Checkout::of(&[("book.toml", ""), ("src/SUMMARY.md", "[a](a.md)"), ("src/a.md", &twice)]);
    assert_eq!(checkout.verdict("src/a.md", "#any"), "unverified");
}
