//! However sitemend ends, no Chrome and no profile is left.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::project;
use crate::support::command::Project;
use crate::support::host::ScriptedHost;

const PATIENCE: Duration = Duration::from_secs(120);

/// Chrome's profile goes to the project's own folder, so its processes can be told from other tests'.
fn with_own_temp(mut project: Project) -> Project {
    std::fs::create_dir(project.path("t")).unwrap();
    project.env.push(("TMPDIR".into(), project.path("t").display().to_string()));
    project
}

fn processes(project: &Project) -> Vec<String> {
    let listed = Command::new("ps").args(["-A", "-ww", "-o", "args"]).output().unwrap();
    let profile = project.path("t/sitemend-chrome").display().to_string();
    String::from_utf8_lossy(&listed.stdout).lines().filter(|line| line.contains(&profile)).map(Into::into).collect()
}

fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

fn nothing_is_left(project: &Project) {
    wait_until("Chrome's end", || processes(project).is_empty());
    let files: Vec<_> = std::fs::read_dir(project.path("t")).unwrap().map(|file| file.unwrap().file_name()).collect();
    assert!(files.is_empty(), "{files:?}");
}

#[test]
fn after_an_audit() {
    let site = ScriptedHost::start(r#""/" = '<script>document.write("<a href=/gone>Gone</a>")</script>'"#);
    let project = with_own_temp(project(&site, ""));
    project.run(&["audit"]).exits(1);
    nothing_is_left(&project);
}

#[test]
fn after_a_signal_while_a_page_hangs() {
    for signal in [libc::SIGKILL, libc::SIGTERM, libc::SIGINT] {
        let site = ScriptedHost::start(
            r#""/" = '<script>const r = new XMLHttpRequest(); r.open("GET", "/ran", false); r.send(); for (;;) {}</script>'"#,
        );
        let project = with_own_temp(project(&site, ""));
        let mut audit = project.command(&["audit"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the page's script", || !site.requests("/ran").is_empty());
        assert!(processes(&project).iter().any(|process| process.contains("--type=renderer")));
        // SAFETY: a plain system call, on a child of this test.
        assert_eq!(unsafe { libc::kill(audit.id() as i32, signal) }, 0);
        assert!(!audit.wait().unwrap().success());
        nothing_is_left(&project);
    }
}
