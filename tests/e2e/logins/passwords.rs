use crate::support::command::Project;
use crate::support::host::ScriptedHost;
use crate::support::ledger::LedgerCommands;
use crate::support::nginx::Nginx;

const PASSWORD: &str = "tiller9rope";
/// To `ann`, the first page is missing and the second is there. Anyone else is asked to log in.
const MEMBERS: &str = r#"
"/gone" = [{ if-header = { Authorization = "Basic YW5uOnRpbGxlcjlyb3Bl" }, status = 404 }, { status = 401 }]
"/there" = [{ if-header = { Authorization = "Basic YW5uOnRpbGxlcjlyb3Bl" } }, { status = 401 }]
"/closed" = { status = 403 }
"#;

/// Serves a folder of HTML whose front page has three links with a password.
fn site(members: &ScriptedHost) -> (Project, Nginx, String) {
    let (project, origin) = (Project::new(), members.origin.replace("//", &format!("//ann:{PASSWORD}@")));
    let links = ["gone", "there", "closed"].map(|page| format!("<a href=\"{origin}/{page}\">the {page} page</a>"));
    project.write("www/index.html", format!("<!doctype html><title>Home</title><p>See {}.</p>\n", links.join(", ")));
    let nginx = Nginx::serve(&project.path("www"));
    let settings = "mode = 'heal'\nrender.mode = 'never'\nheal = { strikes = 2, strike-span = '0s' }";
    project.write(
        "sitemend.toml",
        format!("url = '{}'\n{settings}\ncms = {{ kind = 'files', root = 'www' }}", nginx.origin),
    );
    (project, nginx, origin)
}

#[track_caller]
fn assert_masked(project: &Project, args: &[&str]) {
    let said = format!("{:?}", project.run(args));
    assert!(said.contains("ann:REDACTED@") && !said.contains(PASSWORD), "{args:?}: {said}");
}

#[test]
fn a_link_is_checked_with_its_password_which_no_report_or_state_file_holds() {
    let members = ScriptedHost::start(MEMBERS);
    let (project, _nginx, _) = site(&members);
    for format in ["human", "json", "csv", "html", "sarif"] {
        assert_masked(&project, &["audit", "--format", format]);
    }
    // The second sweep could take the page from its cache.
    for _ in 0..2 {
        let report = project.json(&["sweep"]);
        let masked = members.origin.replace("//", "//ann:REDACTED@");
        assert_eq!(report["findings"][0]["occurrences"][0]["target"], format!("{masked}/gone"));
        assert_eq!(report["unverified"].as_array().unwrap().len(), 1, "{report}");
    }
    assert_masked(&project, &["bugs", "show", "1"]);
    assert_masked(&project, &["export"]);
    for file in
        walkdir::WalkDir::new(project.path(".sitemend")).into_iter().flatten().filter(|file| file.path().is_file())
    {
        assert!(!String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).contains(PASSWORD), "{file:?}");
    }
}

#[test]
fn such_a_link_is_healed_and_restored_exactly() {
    let members = ScriptedHost::start(MEMBERS);
    let (project, _nginx, origin) = site(&members);
    let before = project.read("www/index.html");
    project.sweep();
    project.sweep();
    assert_masked(&project, &["bugs", "--target", &format!("{origin}/gone")]);
    assert_masked(&project, &["heal", "--format", "json"]);
    let dead = format!("<a href=\"{origin}/gone\">the gone page</a>");
    assert_eq!(project.read("www/index.html"), before.replace(&dead, "the gone page"));
    assert_masked(&project, &["bugs", "show", "1"]);
    assert!(!format!("{:?}", project.run(&["changes", "--format", "json"])).contains(PASSWORD));
    assert!(!format!("{:?}", project.run(&["undo", "1"]).exits(0)).contains(PASSWORD));
    assert_eq!(project.read("www/index.html"), before);
}

#[test]
fn a_password_that_a_redirect_names_is_masked_too() {
    let members = ScriptedHost::start(MEMBERS);
    let host =
        ScriptedHost::start("'/' = '<a href=/out>Out</a>'\n'/out' = { status = 302, headers = { Location = '{to}' } }");
    host.name("to", &members.url("/gone").replace("//", &format!("//ann:{PASSWORD}@")));
    let ran = Project::new().run(&["audit", &host.origin, "--render", "never", "--format", "json"]).exits(1);
    assert_eq!(ran.findings(), ["dead-link /"]);
    assert!(!ran.stdout.contains(PASSWORD), "{}", ran.stdout);
}

#[test]
fn lint_masks_it_in_reports_and_patches_and_keeps_it_in_the_file() {
    let project = Project::new();
    project.write("a.md", format!("A cafÃ© at https://ann:{PASSWORD}@a.example now.\n"));
    assert_masked(&project, &["lint", "a.md"]);
    assert_masked(&project, &["lint", "a.md", "--diff"]);
    project.run(&["lint", "a.md", "--fix"]).exits(0);
    assert_eq!(project.read("a.md"), format!("A café at https://ann:{PASSWORD}@a.example now.\n"));
}
