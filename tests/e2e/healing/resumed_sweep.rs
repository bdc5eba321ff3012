//! A sweep that follows a killed one misses nothing, and files nothing that is not true now.

use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use crate::support::command::{CommandOutput, Project};
use crate::support::host::ScriptedHost;

const SWEEP: [&str; 3] = ["sweep", "--format", "json"];

/// Returns when the sweep is stuck at `/last`, which never answers.
fn stuck_sweep(project: &Project, host: &ScriptedHost) -> Child {
    host.set("'/last' = { delay = 600.0 }");
    let (asked, deadline) = (host.requests("/last").len(), Instant::now() + Duration::from_secs(120));
    let sweep = project.command(&SWEEP).stdout(Stdio::piped()).spawn().unwrap();
    while host.requests("/last").len() == asked && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(20));
    }
    sweep
}

/// Kills a sweep once it has stored each page on the way to `/last`.
fn killed(routes: &str, settings: &str) -> (Project, ScriptedHost) {
    let (project, host) = (Project::new(), ScriptedHost::start(routes));
    project.write("sitemend.toml", format!("url = '{}'\n{settings}", host.origin));
    project.write(
        "own/one-name.toml",
        "summary = 'Shared'\n[[check]]\nselect = 'h2'\nunique = 'site'\n[[pass]]\nhtml = '<h2>a</h2>'\n\
        [[fail]]\nhtml = '<h2>a</h2>'\nothers = { '/b' = '<h2>a</h2>' }",
    );
    let mut sweep = stuck_sweep(&project, &host);
    sweep.kill().unwrap();
    sweep.wait().unwrap();
    host.set("'/last' = 'The end'");
    (project, host)
}

/// Returns the route of a page that answers 304 to its own tag.
fn tagged(path: &str, tag: &str, body: &str) -> String {
    let headers = format!("headers = {{ etag = '\"{tag}\"' }}");
    format!(
        "'{path}' = [{{ if-header = {{ if-none-match = '{tag}' }}, status = 304, {headers} }}, {{ {headers}, body = '{body}' }}]\n"
    )
}

#[test]
fn a_resumed_sweep_takes_over_only_what_the_site_says_is_unchanged() {
    let routes = tagged("/a", "v1", "<a href=/b>B</a>") + &tagged("/b", "v1", "<a href=/c>C</a>");
    let (project, host) = killed(&(routes + "'/' = '<a href=/a>A</a>'\n'/c' = '<a href=/last>Last</a>'"), "");
    host.set(&tagged("/b", "v2", "A cafÃ©. <a href=/c>C</a>"));
    host.set("'/c' = '<a href=/last>Last</a> <a href=/gone>Gone</a>'");
    let resumed = project.run(&SWEEP).exits(1);
    assert_eq!(resumed.findings(), ["encoding-artifact /b", "dead-link /c"]);
    assert_eq!(host.requests("/a")[1].headers["if-none-match"], "\"v1\"");
    assert!(resumed.stdout.contains("The site says that 1 page "), "{resumed:#?}");
    assert!(!project.run(&["sweep"]).stdout.contains("Resumed"));
}

#[test]
fn no_finding_rests_on_a_page_that_has_changed_since() {
    let (project, host) = killed(
        r#""/" = '<a href=/link>On</a>'
        "/link" = '<a href=/old>Old</a> <a href=/anchor>On</a>'
        "/anchor" = '<a href=/name>On</a>'
        "/name" = '<h2>Tripods</h2> <a href=/lead>On</a>'
        "/lead" = '<a href=/retired>Retired</a> <a href=/last>On</a>'
        "/old" = { delay = 600.0 }
        "/retired" = { delay = 600.0 }"#,
        "rules.dir = 'own'",
    );
    host.set(
        r#""/link" = '<a href=/anchor>On</a>'
        "/anchor" = '<a id=new href=/name>On</a>'
        "/name" = '<h2>Lenses</h2> <a href=/lead>On</a>'
        "/lead" = '<a href=/last>On</a>'
        "/last" = '<h2>Tripods</h2> <a href=/anchor#new>Back</a>'
        "/old" = { status = 404 }
        "/retired" = { status = 500 }"#,
    );
    let resumed = project.run(&SWEEP).exits(0).json();
    assert_eq!(resumed["summary"]["pages"], 6);
    assert_eq!(resumed["unverified"].as_array().unwrap().len(), 0);
}

#[test]
fn a_resumed_sweep_that_is_interrupted_files_nothing_that_it_was_only_told() {
    let (project, host) = killed(
        r#""/" = '<a href=/a>A</a>'
        "/a" = '<a href=/b>B</a>'
        "/b" = '<a href=/last>Last</a>'"#,
        "",
    );
    host.set("'/' = '<a href=/a#new>A</a>'\n'/a' = '<a id=new href=/b>B</a>'");
    let sweep = stuck_sweep(&project, &host);
    assert!(std::process::Command::new("kill").args(["-INT", &sweep.id().to_string()]).status().unwrap().success());
    assert_eq!(CommandOutput::from(sweep.wait_with_output().unwrap()).exits(2).findings(), [""; 0]);
}

#[test]
fn the_pages_of_a_single_page_app_are_rendered_again() {
    let (project, host) = killed(
        r#""/*" = { raw = '<div id=app></div><script src=/app.js></script>' }
        "/app.js" = { type = "text/javascript", raw = """const to = { '/': '/a', '/a': '/last' }[location.pathname];
            app.innerHTML = to ? `<h1>Hills</h1><p>Some ordinary words about walking.</p><a href=${to}>On</a>`
                : '<h1>Sorry</h1><p>We looked everywhere for that one, in vain.</p>'""" }"#,
        "render.timeout = '2min'",
    );
    assert_eq!(project.run(&SWEEP).exits(0).json()["summary"]["pages"], 3);
    assert_eq!(host.requests("/a").len(), 2, "its scripts may have changed");
}
