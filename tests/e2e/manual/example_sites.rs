//! The sites on which the manual's commands are run. Each is real, is on loopback, and has a few planted defects.

use std::any::Any;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::support::blog::Blog;
use crate::support::command::Project;
use crate::support::ghost::Ghost;
use crate::support::in_repository;
use crate::support::nginx::Nginx;
use crate::support::wordpress::WordPress;

pub(super) struct ExampleSite {
    /// The reader's working directory.
    pub folder: PathBuf,
    /// Pairs a text that the manual has with the text that stands for it here.
    pub stand_ins: Vec<(&'static str, String)>,
    /// Shell commands that finish the site before a page's commands run.
    pub setup: String,
    /// Settings that keep the reader's config from leaving loopback.
    pub hidden_settings: &'static str,
    /// Further alternatives of the pattern for output that may differ from the page, each after a `|`.
    pub varying: &'static str,
    _servers: Box<dyn Any>,
}

impl ExampleSite {
    pub(super) fn start(name: &str) -> Self {
        match name {
            "blog" => blog(),
            "mkdocs" => mkdocs(),
            "wordpress" => wordpress(),
            "ghost" => ghost(),
            _ => panic!("there is no example site `{name}`"),
        }
    }

    fn new(folder: PathBuf, url: &str, servers: impl Any) -> Self {
        let origin = url.trim_end_matches('/');
        let in_variables = origin.trim_start_matches("http://").replace(['.', ':'], "_").to_uppercase();
        let stand_ins = vec![("https://example.com", origin.to_owned()), ("EXAMPLE_COM", in_variables)];
        Self { folder, stand_ins, setup: String::new(), hidden_settings: "", varying: "", _servers: Box::new(servers) }
    }
}

/// Starts a Markdown blog that has a config with the `files` store, in `heal` mode.
fn blog() -> ExampleSite {
    let blog = Blog::new();
    blog.configure_as_default("")
        .post("night", "# At night\n\nRead [my tripod guide](/2019/tripod-guide/) first.\n")
        .post("lisbon", "# Lisbon\n\nThe cafÃ© opens at six.\n\nBuy film in [the shop](/old-shop/).\n")
        .post("lenses", "# Lenses\n\nAll are in [the shop](/old-shop/). [Write to us](/contact/).\n")
        .post("tripod-guide", "# Choosing a tripod\n\nThree legs are enough, but the head matters more.\n")
        .post("store", "# The store\n\nA roll of film costs 9 USD.\n")
        .post("contact", "# Contact\n\nOur old form is still here.\n")
        .post("get-in-touch", "# Get in touch\n\nWe answer within a day.\n")
        .post("search", "# Search\n\n<form action=/results/><input id=q name=q><button class=go>Go</button></form>\n")
        .post("results", "# Results\n\n<p class=total>2 results</p>\n\n- Tripods\n- Tripod heads\n");
    let (folder, origin) = (blog.root().to_owned(), blog.server.origin.clone());
    ExampleSite::new(folder, &origin, blog)
}

const INSTALL_PAGE: &str = "# Install\n\nUnpack the archive, and put the program on your path.\n\n\
    ## Steps\n\nThere are three steps, and none of them needs an administrator.\n";

/// Starts a MkDocs project with no config of sitemend's. Its last commit renamed a page. nginx serves its build.
fn mkdocs() -> ExampleSite {
    let project = Project::new();
    let nginx = Nginx::serve(&project.path("notes/site"));
    let origin = nginx.origin.clone();
    // The stock themes link to other hosts.
    let config = format!("site_name: Notes\nsite_url: {origin}/\ntheme: {{ name: null, custom_dir: theme }}\n");
    let menu = "{% for item in nav %}<a href='{{ item.url | url }}'>{{ item.title }}</a> {% endfor %}";
    let theme = format!(
        "<!doctype html><meta charset=utf-8><title>Notes</title><nav>{menu}</nav><main>{{{{ page.content }}}}</main>"
    );
    let build = in_repository("tests/generators/build");
    project
        .write("bin/mkdocs", format!("#!/bin/sh\nexec '{}' mkdocs . site\n", build.display()))
        .write("notes/mkdocs.yml", config)
        .write("notes/theme/main.html", theme)
        .write("notes/.gitignore", "site\n")
        .write(
            "notes/docs/index.md",
            "# Notes\n\nFirst [install it](install.md#steps).\n\nThen read [the answers](faq.md).\n",
        )
        .write("notes/docs/faq.md", "# Answers\n\nWe meet at the cafÃ©.\n")
        .write("notes/docs/install.md", INSTALL_PAGE);
    std::fs::set_permissions(project.path("bin/mkdocs"), std::fs::Permissions::from_mode(0o755)).unwrap();
    // The first build installs MkDocs, which the reader's shell has no network for.
    let built = Command::new(project.path("bin/mkdocs")).current_dir(project.path("notes")).output().unwrap();
    assert!(built.status.success(), "{built:?}");
    let (tools, remote) = (project.path("bin"), project.path("remote.git"));

    let mut site = ExampleSite::new(project.path("notes"), &origin, (nginx, project));
    site.stand_ins.push(("git@github.com:example/docs.git", remote.display().to_string()));
    site.setup = format!(
        "PATH='{}':$PATH && git init -q -b main && git add . && git commit -qm 'Write the notes' \
         && git mv docs/install.md docs/setup.md && git commit -qm 'Rename a page' \
         && git clone -q --bare . ../remote.git && mkdocs build",
        tools.display()
    );
    site
}

/// Starts a WordPress on which a page has got a new slug, with no record of the old one.
fn wordpress() -> ExampleSite {
    let (wordpress, project) = (WordPress::start(), Project::new());
    let url = wordpress.url.clone();
    let page = json!({ "post_type": "page", "post_name": "presents", "post_title": "Gift vouchers",
        "post_content": "<p>A voucher is good for a year.</p>" });
    let id = wordpress.insert(page).id;
    let link = format!(r#"<a href="{url}gift-vouchers/" data-type="page" data-id="{id}">a voucher</a>"#);
    wordpress.post("birthdays", &format!("<p>Give {link}.</p>"));
    wordpress.insert(json!({ "post_type": "page", "post_name": "visit", "post_title": "Visit",
        "post_content": "<p>The cafÃ© opens at six.</p>" }));
    let password = wordpress.password("editor").to_owned();

    let mut site = ExampleSite::new(project.root().to_owned(), &url, (wordpress, project));
    site.stand_ins.push(("abcd efgh ijkl mnop qrst uvwx", password));
    // These depend on the versions of WordPress and of its theme.
    site.varying = r#"|:\d+:\d+|data-id="\d+"|\d+ pages, .*"#;
    site.hidden_settings = "crawl.external = false\nrender.mode = 'never'";
    site
}

fn ghost() -> ExampleSite {
    let (ghost, project) = (Ghost::start(), Project::new());
    let (url, key) = (ghost.url.clone(), ghost.key().to_owned());
    let post = json!({ "title": "Lisbon", "status": "published", "html": "<p>The cafÃ© opens at six.</p>" });
    ghost.admin("POST", "posts/?source=html", json!({ "posts": [post] }));

    let mut site = ExampleSite::new(project.root().to_owned(), &url, (ghost, project));
    site.stand_ins.push(("ID:SECRET", key));
    site.hidden_settings = "crawl.external = false\nrender.mode = 'never'";
    site
}
