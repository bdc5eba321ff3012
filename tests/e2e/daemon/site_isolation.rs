//! One site's trouble reaches no other.

use super::Daemon;
use crate::support::command::Project;
use crate::support::host::ScriptedHost;

fn site(project: &Project, name: &str, settings: &str) -> ScriptedHost {
    let host = ScriptedHost::start("'/' = 'A site.'");
    let start = format!("url = '{}'\nstate = '{name}-state'\nrender.mode = 'never'", host.origin);
    project.write(&format!("{name}.toml"), format!("{start}\n{settings}"));
    host
}

#[test]
fn a_secret_manager_that_fails_or_hangs_keeps_only_its_own_site_waiting() {
    let project = Project::new();
    let _failing = site(&project, "failing", "daemon.webhook-secret.command = ['cat', 'secret']");
    project.run(&["daemon", ".", "--listen", "127.0.0.1:0"]).refuses(&["failing", "`cat` ended"]);
    let _sound = site(&project, "sound", "");
    project.run(&["daemon", ".", "--once"]).refuses(&["not watched", "swept"]);
    let _wrong = site(&project, "wrong", "daemon.webhook-secret.file = 'missing'");
    project.run(&["daemon", ".", "--listen", "127.0.0.1:0"]).refuses(&["wrong", "not readable"]);
    std::fs::remove_file(project.path("wrong.toml")).unwrap();

    let wait = "while [ -e held ]; do sleep 0.1; done; echo a-secret";
    let _slow =
        site(project.write("held", ""), "slow", &format!("daemon.webhook-secret.command = ['sh', '-c', '{wait}']"));
    let daemon = Daemon::start(&project, &["."]);
    assert_eq!(daemon.wait_for("not watched", 1)["site"], "failing");
    assert_eq!(daemon.get("/api/sites")["sites"].as_array().unwrap().len(), 1);
    std::fs::remove_file(project.write("secret", "a-secret").path("held")).unwrap();
    daemon.wait_for("watching", 3);
    daemon.wait_for("swept", 2);
    assert_eq!(daemon.terminate(), Some(0));
}

#[test]
fn a_ledger_that_cannot_be_read_hides_no_other_site() {
    let project = Project::new();
    let _hosts = ["damaged", "sound"].map(|name| site(&project, name, ""));
    project.run(&["daemon", ".", "--once"]).exits(0);
    let database = sled::Config::new().path(project.path("damaged-state/db")).flush_every_ms(None).open().unwrap();
    database.insert(b"b\0\0\0\0\0\0\0\x01", "no bug").unwrap();
    database.flush().unwrap();
    drop(database);
    let daemon = Daemon::start(&project, &["."]);
    let sites = daemon.get("/api/sites")["sites"].take();
    assert_eq!([&sites[0]["health"], &sites[1]["health"]], ["failing", "clean"]);
    assert!(sites[0]["troubles"]["ledger"].as_str().unwrap().contains("damaged"));
    let metrics = daemon.get("/metrics");
    for line in [r#"failing{site="damaged",step="ledger"} 1"#, r#"bugs{site="sound",status="todo"} 0"#] {
        assert!(metrics.as_str().unwrap().contains(line), "{metrics}");
    }
}
