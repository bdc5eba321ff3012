//! The npm package's launcher. A shell stands in for the binary, so that a test can say how it ends.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use super::{command_in, install_with_npm, run};
use crate::support::command::Project;
use crate::support::terminal::Terminal;

const SHELL: &str = "/bin/dash";

#[test]
fn arguments_exit_codes_and_signals_pass_through() {
    let project = Project::new();
    let launcher = install_with_npm(&project, SHELL);
    let shell = |script: &str| {
        let mut command = command_in(project.root(), &launcher);
        command.args(["-c", script]);
        command
    };
    assert_eq!(run(shell("echo \"$0\"; exit 1").arg("a 'b' *")).exits(1).stdout, "a 'b' *\n");
    assert_eq!(shell("kill -TERM $$").status().unwrap().signal(), Some(libc::SIGTERM));

    for (signal, name) in [(Signal::INT, "INT"), (Signal::TERM, "TERM"), (Signal::HUP, "HUP")] {
        let mut waiting = shell(&format!("trap 'exit 7' {name}; echo ready; read line"));
        let mut child = waiting.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let _open_input = child.stdin.take();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(7), "{name}");
    }

    // A second Ctrl-C would make sitemend quit at once. The launcher handles its signals in order, so by the time that
    // SIGTERM has come through, a copy of the first would have too.
    let script = "trap 'n=$((n + 1)); echo interrupted' INT; trap 'exit $n' TERM; echo ready; while :; do read x; done";
    let mut terminal = Terminal::run(shell(script));
    terminal.wait_for("ready\r\n");
    terminal.press("\x03");
    terminal.wait_for("interrupted\r\n");
    terminal.terminate();
    terminal.exits(1);
}

#[test]
fn a_platform_without_a_binary_is_named() {
    let project = Project::new();
    let launcher = install_with_npm(&project, SHELL);
    let after = |script: &str| {
        project.write("pretend.cjs", script);
        run(command_in(project.root(), "node").args(["--require", "./pretend.cjs"]).arg(&launcher))
    };
    after("Object.defineProperty(process, 'platform', { value: 'win32' })").refuses(&[
        "no binary for win32-",
        "only for linux-",
        "WSL",
    ]);
    after("Object.defineProperty(process, 'arch', { value: 's390x' })")
        .refuses(&["no binary for linux-s390x", "cargo"]);

    std::fs::remove_dir_all(project.path("node_modules/@sitemend")).unwrap();
    after("").refuses(&["@sitemend/linux-", "is not installed", "--omit=optional"]);
    after("process.report.getReport = () => ({ header: {} })").refuses(&["musl", "Debian"]);
}
