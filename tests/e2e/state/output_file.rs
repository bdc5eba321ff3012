//! `--output`, on a full disk and on what is no plain file.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::process::Command;

use crate::support::command::{CommandOutput, Project};

const AUDIT: [&str; 6] = ["audit", "site", "--no-external", "--format", "json", "--output"];

fn site_with_a_long_report() -> Project {
    let project = Project::new();
    let links: String = (0..40).map(|number| format!("<a href=/lost-{number}>A lost page</a> ")).collect();
    project.write("site/index.html", format!("<!doctype html><title>Home</title><main>{links}</main>"));
    project
}

fn audit_to(project: &Project, output: &str) -> Command {
    project.command(&[&AUDIT[..], &[output]].concat())
}

/// The kernel lets no file grow past 2 KB, as a full disk would.
#[test]
fn a_full_disk_leaves_the_last_report_as_it_was() {
    let project = site_with_a_long_report();
    project.write("out/report.json", "the last good report");
    let mut limited = Command::new("bash");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 2; exec \"$@\"", "-", env!("CARGO_BIN_EXE_sitemend")]);
    limited.args(AUDIT).arg("out/report.json").current_dir(project.root());
    CommandOutput::from(limited.output().unwrap()).refuses(&["cannot write out/report.json"]);
    assert_eq!(project.read("out/report.json"), "the last good report");
    assert_eq!(fs::read_dir(project.path("out")).unwrap().count(), 1);
}

#[test]
fn dev_stdout_goes_where_stdout_does() {
    let project = site_with_a_long_report();
    assert_eq!(CommandOutput::from(audit_to(&project, "/dev/stdout").output().unwrap()).findings(), ["dead-link /"]);

    project.write("log", "earlier\n");
    let mut log = File::options().read(true).append(true).open(project.path("log")).unwrap();
    audit_to(&project, "/dev/stdout").stdout(log.try_clone().unwrap()).output().unwrap();
    let mut text = String::new();
    log.rewind().and_then(|()| log.read_to_string(&mut text)).unwrap();
    assert!(text.starts_with("earlier\n{") && text.contains("/lost-39"), "{text}");
}

#[test]
fn a_named_pipe_gets_the_whole_report() {
    let project = site_with_a_long_report();
    CommandOutput::from(Command::new("mkfifo").arg(project.path("pipe")).output().unwrap()).exits(0);
    let mut audit = audit_to(&project, "pipe").spawn().unwrap();
    assert!(project.read("pipe").contains("/lost-39"));
    assert_eq!(audit.wait().unwrap().code(), Some(1));
}
