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

/// Lists the group and the command line of each living process.
fn all_processes() -> Vec<(String, String)> {
    let listed = Command::new("ps").args(["-A", "-ww", "-o", "pgid=,args="]).output().unwrap();
    let lines = String::from_utf8_lossy(&listed.stdout).into_owned();
    let living = lines.lines().filter(|line| !line.ends_with("<defunct>"));
    living.filter_map(|line| line.trim().split_once(' ')).map(|(group, args)| (group.into(), args.into())).collect()
}

/// Lists the groups of the processes that name the profile. The headless shell's renderers do not.
fn process_groups(project: &Project) -> Vec<String> {
    let profile = project.path("t/sitemend-chrome").display().to_string();
    all_processes().into_iter().filter(|(_, args)| args.contains(&profile)).map(|(group, _)| group).collect()
}

fn processes_in(groups: &[String]) -> Vec<String> {
    all_processes().into_iter().filter(|(group, _)| groups.contains(group)).map(|(_, args)| args).collect()
}

fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

fn nothing_is_left(project: &Project) {
    wait_until("Chrome's end", || process_groups(project).is_empty());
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
        let groups = process_groups(&project);
        assert!(processes_in(&groups).iter().any(|process| process.contains("--type=renderer")));
        // SAFETY: a plain system call, on a child of this test.
        assert_eq!(unsafe { libc::kill(audit.id() as i32, signal) }, 0);
        assert!(!audit.wait().unwrap().success());
        nothing_is_left(&project);
        wait_until("the renderers' end", || processes_in(&groups).is_empty());
    }
}
