//! Internal links, judged by the last sweep and the source files.

use crate::support::command::{CommandOutput, Project};
use crate::support::host::ScriptedHost;

fn swept(settings: &str) -> (Project, ScriptedHost) {
    let host = ScriptedHost::start(
        r#"
        "/" = '<a href="/about/">About</a> <a href="/caf%C3%A9">Coffee</a>'
        "/about/" = "About us"
        "/caf%C3%A9" = "Coffee"
    "#,
    );
    let project = Project::new();
    project.write("content/_index.md", "Home");
    project.write("sitemend.toml", format!("url = '{}'\n[render]\nmode = 'never'\n{settings}", host.origin));
    project.run(&["sweep"]).exits(0);
    (project, host)
}

/// Returns the targets of the findings, and those that are unverified, as paths.
fn verdicts(ran: &CommandOutput, origin: &str) -> [Vec<String>; 2] {
    let report = ran.json();
    let dead =
        report["findings"].as_array().unwrap().iter().flat_map(|finding| finding["occurrences"].as_array().unwrap());
    let path = |entry: &serde_json::Value| entry["target"].as_str().unwrap().replace(origin, "");
    [dead.map(path).collect(), report["unverified"].as_array().unwrap().iter().map(path).collect()]
}

#[test]
fn a_link_is_dead_if_neither_the_sweep_nor_a_source_file_has_it() {
    let (project, host) = swept("[crawl]\nexclude = ['/shop/**']\n[cms]\nkind = 'files'\nroot = 'content'");
    project.write("content/new.md", "New since the sweep").write("static/new.png", "");
    let draft = "[a](/about) [b](../../café?x=1#y) [c](/new/) [d](../new.md) ![e](/new.png) [f](/shop/x) \
                 [g](https://other.invalid/) [h](/abuot/) ![i](/gone.png) [j](gone.md) [k](#nowhere) [l](#top)";
    project.write("content/blog/a.md", draft);
    let requests = host.requests("/*").len();
    let ran = project.run(&["lint", "content/blog/a.md", "--url", "/blog/a/", "--fix", "--format", "json"]).exits(1);
    assert_eq!(
        verdicts(&ran, &host.origin),
        [vec!["/abuot/", "/gone.png", "/blog/a/gone.md"], vec!["/blog/a/#nowhere"]]
    );
    assert_eq!(ran.json()["findings"][0]["occurrences"][0]["hint"], "did you mean /about/?");
    assert_eq!((project.read("content/blog/a.md").as_str(), host.requests("/*").len()), (draft, requests));
}

#[test]
fn what_may_have_appeared_since_the_sweep_is_unverified() {
    let (project, host) = swept("");
    project.write("a.md", "![a](/uploads/new.png) [b](relative) [c](/gone)");
    let ran = project.run(&["lint", "a.md", "--format", "json"]).exits(1);
    assert_eq!(verdicts(&ran, &host.origin), [vec!["/gone"], vec!["/relative", "/uploads/new.png"]]);
}

#[test]
fn a_known_address_is_a_safe_edit_only_if_it_is_alive() {
    let (project, _host) = swept("[redirects]\n'/old' = '/about/'\n'/older' = '/gone'");
    project.write("a.md", "[a](/old#team) [b](/older)");
    project.run(&["lint", "a.md", "--fix"]).exits(1);
    assert_eq!(project.read("a.md"), "[a](/about/#team) [b](/older)");
}

#[test]
fn before_a_sweep_no_link_is_dead() {
    let project = Project::new();
    project.write("sitemend.toml", "url = 'https://example.com'").write("a.md", "[a](/tags/lenses/)");
    assert!(project.run(&["lint", "a.md"]).exits(0).stdout.contains("sitemend sweep"));
}

#[test]
fn the_rest_of_the_host_is_not_judged_when_the_site_s_address_has_no_final_slash() {
    let host = ScriptedHost::start(
        r#"
        "/docs" = { status = 301, headers = { Location = "/docs/" } }
        "/docs/" = "The manual"
    "#,
    );
    let project = Project::new();
    project.write("sitemend.toml", format!("url = '{}/docs'\n[render]\nmode = 'never'", host.origin));
    project.run(&["sweep"]).exits(0);
    project.write("draft.md", "[a](/docs/gone/) [b](/pricing/)");
    let ran = project.run(&["lint", "draft.md", "--url", "/docs/a/", "--format", "json"]).exits(1);
    assert_eq!(verdicts(&ran, &host.origin)[0], ["/docs/gone/"]);
}
