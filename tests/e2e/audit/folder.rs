//! `audit DIR`: a built site, with no server.

use super::{occurrences, unverified};
use crate::support::command::{CommandOutput, Project};
use crate::support::host::ScriptedHost;

const BASE: &str = "https://example.com/";

fn audit(project: &Project, args: &[&str]) -> CommandOutput {
    project.run(&[&["audit", "public", "--format", "json", "--render", "never"], args].concat())
}

fn found(ran: &CommandOutput) -> Vec<String> {
    occurrences(&ran.json()).iter().map(|one| one.replace(BASE, "/")).collect()
}

fn links(addresses: &str) -> String {
    addresses.split_whitespace().map(|address| format!("<nav><a href='{address}'>link</a></nav>")).collect()
}

#[test]
fn links_resolve_to_files_as_on_a_static_host() {
    let project = Project::new();
    let alive = "/ index.html docs docs/ docs/index.html#a about about.html?x=1 caf%C3%A9%20100%25.html /old/about https://example.com/about";
    project
        .write("public/index.html", links(&format!("{alive} About.html about/ empty/ docs/#b /old/none")))
        .write("public/docs/index.html", format!("<p id=a>{}", links("../about none")))
        .write("public/about.html", "<p>Cr\u{e8}me, with no charset named.")
        .write("public/caf\u{e9} 100%.html", "<p>Here.")
        .write("public/empty/notes.txt", "")
        .write("public/_redirects", "/old/* /:splat 301")
        .write("public/unlinked.htm", "<img src=lost.png>");
    let ran = audit(&project, &["--url", BASE, "--no-external"]).exits(1);
    let on_index = ["/About.html", "/about/", "/docs/#b", "/empty/", "/old/none"].map(|to| format!("dead-link / {to}"));
    assert_eq!(found(&ran)[..5], on_index);
    assert_eq!(found(&ran)[5..], ["dead-link /docs/ /docs/none", "dead-link /unlinked.htm /lost.png"]);
    assert_eq!(ran.json()["summary"]["pages"], 5);
    assert_eq!(ran.json()["summary"]["complete"], true);
}

#[test]
fn nothing_outside_the_folder_is_read() {
    let project = Project::new();
    project.write("outside.html", links("/from-outside")).write("public/in.html", "<p>Inside.");
    project.write(
        "public/index.html",
        links("../outside.html ..%2Foutside.html %2e%2e/outside.html leak.html alias.html"),
    );
    std::os::unix::fs::symlink("../outside.html", project.path("public/leak.html")).unwrap();
    std::os::unix::fs::symlink("in.html", project.path("public/alias.html")).unwrap();
    let ran = audit(&project, &["--url", BASE, "--no-external"]).exits(1);
    assert_eq!(found(&ran), ["dead-link / /..%2Foutside.html", "dead-link / /outside.html"]);
    assert_eq!(unverified(&ran.json()), [format!("{BASE}leak.html")].into());
}

#[test]
fn what_lies_beside_the_base_is_asked_of_its_server() {
    let (project, host) = (Project::new(), ScriptedHost::start("'/neighbour' = ''\n'/project/a' = ''"));
    project.write("public/index.html", links("/neighbour /style.css a"));
    let ran = audit(&project, &["--url", &host.url("/project")]).exits(1);
    assert_eq!(found(&ran), ["/project/a", "/style.css"].map(|path| format!("dead-link /project/ {}", host.url(path))));
    assert!(host.requests("/project*").is_empty() && host.requests("/robots.txt").is_empty());
}

#[test]
fn a_folder_needs_no_address_and_no_robots_txt_binds_it() {
    let project = Project::new();
    project.write("public/a.html", links("/b")).write("public/robots.txt", "User-agent: *\nDisallow: /");
    assert_eq!(audit(&project, &["--no-external"]).exits(1).findings(), ["dead-link /a.html"]);
}

#[test]
fn a_folder_s_scripts_run_from_its_files() {
    let project = Project::new();
    project.write("public/index.html", "<div id=app></div><script src='app.js?v=2'></script>");
    project.write("public/app.js", "app.innerHTML = '<p>Walks: <a href=/lost>one</a>'");
    let ran = project.run(&["audit", "public", "--url", BASE, "--no-external", "--format", "json"]).exits(1);
    assert_eq!(found(&ran), ["dead-link / /lost"]);
}

#[test]
fn a_folder_that_is_no_site_is_refused() {
    let project = Project::new();
    audit(&project, &[]).refuses(&["cannot open the folder public"]);
    project.write("public/post.md", "# Not built");
    audit(&project, &[]).refuses(&["no HTML file", "Build the site"]);
    project.run(&["audit", "public/post.md"]).refuses(&["not a folder", "lint"]);
}

#[test]
fn a_root_link_that_forgets_the_base_path_gets_its_correction() {
    let project = Project::new();
    let meant = "/ /shop/ /blog/ https://example.com/brew/ /manual/brew/";
    project.write("public/index.html", links(&format!("/brew/?a=1#tea /logo.png {meant}")));
    project
        .write("public/brew/index.html", "<p id=tea>Tea.")
        .write("public/blog/index.html", "<p>News.")
        .write("public/logo.png", "");
    let report = audit(&project, &["--url", "https://example.com/manual/", "--no-external", "--exclude", "/blog/"])
        .exits(1)
        .json();
    let fixes = report["findings"][0]["occurrences"].as_array().unwrap().iter().map(|found| &found["fix"]);
    assert_eq!(Vec::from_iter(fixes), ["/manual/brew/?a=1#tea", "/manual/logo.png"]);
}

#[test]
fn a_root_link_that_the_host_answers_does_not_lack_the_base_path() {
    let (project, host) = (Project::new(), ScriptedHost::start("'/blog/' = ''"));
    project.write("public/index.html", links("/blog/ /brew/"));
    project.write("public/brew/index.html", "<p>Tea.").write("public/blog/index.html", "<p>News.");
    let ran = audit(&project, &["--url", &host.url("/manual/")]).exits(1);
    assert_eq!(found(&ran), [format!("dead-link /manual/ {}", host.url("/brew/"))]);
    assert_eq!(ran.json()["findings"][0]["occurrences"][0]["fix"], "/manual/brew/");
}

#[test]
fn the_hosts_rules_apply_with_their_conditions() {
    let project = Project::new();
    let netlify = "[build]\npublish = 'public'\n[[redirects]]\nfrom = '/jobs'\nto = '/about'\n\
        [[redirects]]\nfrom = '/de'\nto = '/about'\nconditions = { Language = ['de'] }\n";
    project
        .write("public/index.html", links("/store?id=about /store /offer /old.html /jobs /de /About/"))
        .write("public/about.html", "<p>About us.")
        .write("public/old.html", "<p>Old news.")
        .write("public/_redirects", "/store id=:id /:id\n/offer /about 302 Country=nz\n/old.html /none 301!\n")
        .write("netlify.toml", netlify);
    let ran = audit(&project, &["--url", BASE, "--no-external"]).exits(1);
    assert_eq!(found(&ran), ["/de", "/offer", "/old.html", "/store"].map(|to| format!("dead-link / {to}")));
}

#[test]
fn an_error_page_has_no_address_of_its_own() {
    let project = Project::new();
    let head = format!("<link rel=canonical href={BASE}404/><base href=/>");
    project.write("public/index.html", "<p>Home.").write("public/404.html", head + &links("#sorry /lost"));
    assert_eq!(found(&audit(&project, &["--url", BASE]).exits(1)), ["dead-link /404.html /lost"]);
}

#[test]
fn a_link_to_the_authors_preview_is_dead_if_the_site_has_its_path() {
    let (project, preview) = (Project::new(), ScriptedHost::empty());
    preview.set_table(toml::toml! { "/*" = "The preview." });
    let [own, other] = ["/setup.html", "/admin"].map(|path| preview.url(path));
    project.write("public/index.html", links(&format!("{own} {other}"))).write("public/setup.html", "<p>Setup.");
    let ran = audit(&project, &["--url", BASE]).exits(1);
    assert_eq!(found(&ran), [format!("dead-link / {own}")]);
    assert_eq!(ran.json()["findings"][0]["occurrences"][0]["fix"], "/setup.html");
    assert!(unverified(&ran.json()).contains(&other));
}
