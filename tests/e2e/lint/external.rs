//! `--external`, and its cache.

use super::sources::places;
use crate::support::command::Project;
use crate::support::host::ScriptedHost;

fn linking() -> (Project, ScriptedHost) {
    let host = ScriptedHost::start("'/tea?key=opal' = 'Tea'\n'/closed' = { status = 403 }");
    let (project, origin) = (Project::new(), &host.origin);
    project.write("a.md", format!("[a]({origin}/tea?key=opal)\n[b]({origin}/gone#x)\n[c]({origin}/closed)\n"));
    (project, host)
}

#[test]
fn other_hosts_are_asked_only_with_the_flag() {
    let (project, host) = linking();
    project.run(&["lint"]).exits(0);
    assert!(host.requests("/*").is_empty());
    let ran = project.run(&["lint", "--external", "--format", "json"]).exits(1);
    assert_eq!(places(&ran), [format!("a.md:2:5 {}", host.url("/gone#x"))]);
    assert_eq!(ran.json()["unverified"][0]["target"], host.url("/closed"));
}

#[test]
fn the_cache_spares_only_living_links_and_holds_no_address() {
    let (project, host) = linking();
    project.write("sitemend.toml", "crawl.external-cache = '1h'");
    let asked = || {
        project.run(&["lint", "--external", "--cache", "ci/links.json"]).exits(1);
        ["/tea?key=opal", "/gone", "/closed"].map(|path| host.requests(path).len())
    };
    let [alive, dead, unverified] = asked();
    assert_eq!(asked(), [alive, 2 * dead, 2 * unverified]);
    assert!(!project.read("ci/links.json").contains("opal"));
    project.run(&["lint", "--external", "--cache", "a.md"]).refuses(&["cannot read the cache a.md", "--cache"]);
}

#[test]
fn a_hosts_settings_hold() {
    let (project, host) = linking();
    project.write("sitemend.toml", "[[host]]\nname = '127.0.0.1'\nskip = true");
    assert_eq!(project.run(&["lint", "--external", "--format", "json"]).exits(0).json()["summary"]["skipped"], 3);
    assert!(host.requests("/*").is_empty());
}

#[test]
fn exclusions_accepted_statuses_and_remaps_hold() {
    let (project, host) = linking();
    project.write("b.md", "[a](https://docs.invalid/v1/tea?key=opal)");
    let remap = format!("[crawl.remap]\n'https://docs.invalid/v1' = '{}'", host.origin);
    project.write("sitemend.toml", format!("{remap}\n[[host]]\nname = '127.0.0.1'\naccept = [403]"));
    let args = ["lint", "--external", "--exclude", "regex:/gone$", "--exclude", "/idle", "--format", "json"];
    let report = project.run(&args).exits(0).json();
    assert_eq!((report["unverified"].to_string(), host.requests("/gone").len()), ("[]".into(), 0));
    assert_eq!(report["notices"].to_string(), r#"["In `exclude`, nothing matched `/idle`."]"#);
}

#[test]
fn a_list_of_terms_in_one_string_is_named() {
    let project = Project::new();
    let config = "url = 'https://example.com'\n[[vocabulary]]\nuse = 'email'\ninstead-of = 'e-mail; e mail'\n";
    project.write("sitemend.toml", config).write("post.md", "Send an e-mail.\n");
    let ran = project.run(&["lint", "post.md", "--url", "/post/"]).exits(0);
    assert!(ran.stdout.contains(r#"write `instead-of = ["e-mail", "e mail"]`"#), "{}", ran.stdout);
}
