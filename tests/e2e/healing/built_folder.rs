//! Sweeps and repairs of a built folder, with real generators and no server.

use std::process::Command;

use crate::support::command::Project;
use crate::support::ledger::{LedgerCommands, statuses};

const BUILD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/generators/build");
const FILES: &str = "[cms]\nkind = 'files'";
const MKDOCS: &str = "site_name: x\nsite_url: https://docs.invalid/manual/\nexclude_docs: _*\n\
    markdown_extensions:\n  - pymdownx.snippets:\n      base_path: docs\n";

fn project_with(files: &[(&str, &str)], settings: &str) -> Project {
    let project = Project::new();
    for (name, text) in files {
        project.write(name, text);
    }
    let site = "url = 'https://docs.invalid/manual/'\nmode = 'heal'\nrender.mode = 'never'\ncrawl.external = false";
    project.write("sitemend.toml", format!("{site}\n{settings}"));
    project
}

fn shell(project: &Project, script: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(project.root()).env("GIT_CONFIG_GLOBAL", "/dev/null");
    for role in ["AUTHOR", "COMMITTER"] {
        shell.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "test@example.test");
    }
    let done = shell.output().unwrap();
    assert!(done.status.success(), "{script}: {done:?}");
    String::from_utf8(done.stdout).unwrap()
}

/// Builds the project into `site` with the generator, and sweeps that.
fn swept(generator: &str, root: &str, files: &[(&str, &str)], settings: &str) -> Project {
    let cms = format!("{FILES}\nroot = '{root}'\nbuild = ['{BUILD}', '{generator}', '.', 'site']");
    let project = project_with(files, &format!("{cms}\n{settings}"));
    shell(&project, &format!("'{BUILD}' {generator} . site"));
    project.json(&["sweep", "site"]);
    project
}

fn run(project: &Project, args: &[&str]) -> Vec<String> {
    statuses(&project.json(&[args, &["--built", "site"]].concat()))
}

#[test]
fn mkdocs_links_keep_their_style_also_in_an_included_file() {
    let files = [
        ("mkdocs.yml", MKDOCS),
        ("docs/index.md", "# Home\n\n[Steep](guide/brew.md#steep_time) it.\n\n--8<-- \"_tip.md\"\n"),
        ("docs/more.md", "# More\n\n--8<-- \"_tip.md\"\n"),
        ("docs/_tip.md", "A tip on [boiling](intro.md#boil).\n"),
        ("docs/guide/brew.md", "# Brew\n\n## Steep time\n\nSee [one](../intro.md) and [two](../../intro/).\n"),
        ("docs/guide/start.md", "# Start\n\n## Boil\n"),
    ];
    let project = swept("mkdocs", "docs", &files, "[redirects]\n'intro.md' = 'docs/guide/start.md'");
    let healed = ["/manual/", "/manual/guide/brew/", "/manual/more/"].map(|page| format!("healed dead-link: {page}"));
    assert_eq!(statuses(&project.json(&["heal", "site/"])), healed);
    assert!(project.read("docs/index.md").contains("[Steep](guide/brew.md#steep-time)"));
    assert_eq!(project.read("docs/_tip.md"), "A tip on [boiling](guide/start.md#boil).\n");
    assert!(project.read("docs/guide/brew.md").contains("[one](start.md) and [two](../start/)"));

    let snippet = project.run(&["redirects", "--write", "--built", "site"]).exits(1).stdout;
    assert!(snippet.ends_with("redirect_maps:\n        \"intro.md\": \"guide/start.md\"\n"), "{snippet}");
    project.run(&["undo", "--run", "2", "--built", "site"]).exits(0);
    files.iter().for_each(|(name, text)| assert_eq!(project.read(name), *text));
}

#[test]
fn a_relative_link_that_leads_elsewhere_from_each_including_page_is_held() {
    let (including, tip) = ("# Page\n\n--8<-- \"_tip.md\"\n", "See [the rest](rest.md).\n");
    let files = [
        ("mkdocs.yml", MKDOCS),
        ("docs/index.md", including),
        ("docs/a/index.md", including),
        ("docs/a/rest.md", "# Rest\n"),
        ("docs/_tip.md", tip),
    ];
    let project = swept("mkdocs", "docs", &files, "");
    let fix = ["bugs", "fix", "--built", "site", "--target", "/manual/rest.md", "--to"];
    project.run(&[&fix[..], &["a/none.md"]].concat()).refuses(&["a/none.md", "no page's source"]);
    let held = project.run(&[&fix[..], &["a/rest.md"]].concat()).exits(1).stdout;
    assert!(held.contains("several pages include this file"), "{held}");
    assert_eq!(project.read("docs/_tip.md"), tip);
}

#[test]
fn an_mdbook_link_is_fixed_by_source_path_and_its_redirect_is_built() {
    let book = "[book]\ntitle = 'x' # Kept.\n\n[output.html]\nsite-url = '/manual/'\nprint.enable = false\n";
    let files = [
        ("book.toml", book),
        ("src/SUMMARY.md", "- [Home](home.md)\n- [Use](use/brew.md)\n- [Start](start.md)\n"),
        ("src/home.md", "# Home\n"),
        ("src/use/brew.md", "# Brew\n\nSee [this](./intro.md).\n"),
        ("src/start.md", "# Start\n"),
    ];
    let project = swept("mdbook", "src", &files, "");
    let fixed = run(&project, &["bugs", "fix", "--target", "/manual/use/intro.html", "--to", "src/start.md"]);
    assert_eq!(fixed, ["healed dead-link: /manual/use/brew.html"]);
    assert_eq!(project.read("src/use/brew.md"), "# Brew\n\nSee [this](../start.md).\n");

    assert_eq!(run(&project, &["redirects", "--write"]), ["healed redirect-table: /manual/"]);
    let table = "\n[output.html.redirect]\n\"/use/intro.html\" = \"../start.html\"\n";
    assert_eq!(project.read("book.toml"), format!("{book}{table}"));
    assert!(project.read("site/use/intro.html").contains("../start.html"));
}

#[test]
fn a_sphinx_role_stays_a_role() {
    let files = [
        ("conf.py", "exclude_patterns = ['site']\nhtml_sidebars = {'**': []}\n"),
        ("index.rst", "Home\n====\n\nRead :doc:`the steps <old>` now.\n"),
        ("old.rst", ":orphan:\n\nOld\n===\n"),
        ("guide/new.rst", ":orphan:\n\nNew\n===\n"),
    ];
    let project = swept("sphinx", ".", &files, "");
    assert_eq!(run(&project, &["replace", "old.rst", "guide/new.rst"]), ["healed link-replacement: /manual/"]);
    assert_eq!(project.read("index.rst"), "Home\n====\n\nRead :doc:`the steps <guide/new>` now.\n");
}

const HUGO: [(&str, &str); 7] = [
    ("config.toml", "baseURL = 'https://docs.invalid/manual/'\ndisableKinds = ['taxonomy', 'term', 'RSS']\n"),
    ("layouts/_default/single.html", "<!doctype html><title>{{ .Title }}</title><main>{{ .Content }}</main>"),
    ("layouts/_default/list.html", "<!doctype html><title>{{ .Title }}</title><main>A list.</main>"),
    ("content/a.md", "---\ntitle: A\n---\nSee [this]({{< relref \"/b.md\" >}}) and [that](/manual/old/).\n"),
    ("content/b.md", "---\ntitle: B\n---\nThe second.\n"),
    ("content/old.md", "---\r\ntitle: C # Kept.\r\n---\r\nThe third, which is going to move.\r\n"),
    (".gitignore", "public\n.hugo_build.lock\n"),
];

/// Makes a Hugo project whose last commit has moved `old.md` to `c.md`.
fn hugo_project(cms: &str) -> Project {
    let project = project_with(&HUGO, &format!("heal.after-write = ['touch', 'purged']\n{cms}\nroot = 'content'"));
    shell(&project, "git init -qb main; git add .; git commit -qm Start; git mv content/old.md content/c.md");
    shell(&project, "git commit -qm Move; hugo --quiet");
    project
}

#[test]
fn a_hugo_ref_stays_a_ref_and_the_live_site_is_left_alone() {
    let project = hugo_project(FILES);
    project.json(&["sweep", "public"]);
    project.run(&["replace", "b.md", "content/c.md", "--built", "public"]).exits(0);
    assert_eq!(project.read("content/a.md"), HUGO[3].1.replace("/b.md", "/c.md"));
    assert!(project.read("public/a/index.html").contains("href=\"/manual/c/\""));
    assert!(project.rows("bug").is_empty() && !project.path("purged").exists());
}

#[test]
fn hugo_aliases_are_written_once_after_approval_and_can_be_undone() {
    let project = hugo_project(FILES);
    project.write("sitemend.toml", project.read("sitemend.toml").replace("'heal'", "'review'"));
    let run = |args: &[&str]| statuses(&project.json(&[args, &["--built", "public"]].concat()));
    project.json(&["sweep", "public"]);
    run(&["redirects", "--write", "--dry-run"]);
    assert_eq!(run(&["redirects", "--write"]), ["review redirect-table: /manual/"]);
    assert_eq!(project.read("content/c.md"), HUGO[5].1);

    let bug = project.json(&["bugs", "--rule", "redirect-table", "--built", "public"])["bugs"][0]["id"].to_string();
    run(&["bugs", "approve", &bug]);
    assert_eq!(run(&["heal", &bug]), ["healed redirect-table: /manual/"]);
    assert!(run(&["redirects", "--write"]).is_empty());
    assert_eq!(project.read("content/c.md"), HUGO[5].1.replace("Kept.", "Kept.\r\naliases:\r\n  - \"/old/\""));
    assert!(project.read("public/old/index.html").contains("/manual/c/"));

    run(&["undo", &bug]);
    assert_eq!(project.read("content/c.md"), HUGO[5].1);
}

#[test]
fn the_git_store_builds_its_branch_and_commits_the_evidence() {
    let project = hugo_project("[cms]\nkind = 'git'\nremote = 'remote.git'");
    shell(&project, "rm -r public; git clone -q --bare . remote.git");
    project.run(&["sweep", "../public"]).refuses(&["not in the repository"]);
    project.run(&["sweep", "public"]).exits(1);
    assert_eq!(statuses(&project.json(&["heal", "public/"])), ["healed dead-link: /manual/a/"]);
    let renaming = shell(&project, "git rev-parse --short=7 HEAD");
    assert_eq!(
        shell(&project, "git -C remote.git log -1 --format=format:%B"),
        format!(
            "Repair dead-link: /manual/a/\n\n1 link repointed:\n\n- /manual/old/ -> /manual/c/\n  \
             evidence: renamed in commit {renaming}"
        )
    );
}

#[test]
fn a_built_folder_is_refused_where_it_has_no_meaning() {
    let project = project_with(&[], "[cms]\nkind = 'wordpress'\nuser = 'u'\npassword = { env = 'A' }");
    project.run(&["sweep", "site"]).refuses(&["`files` or `git`"]);
    project.run(&["heal", "a/", "--built", "b"]).refuses(&["more than one built folder"]);
    project.run(&["doctor", "--built", "site"]).refuses(&["--built is for"]);
}
