//! The token that the daemon makes for itself, and what needs it.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::fd::FromRawFd;
use std::os::unix::fs::PermissionsExt;
use std::ptr::null_mut;

use serde_json::json;

use super::{Daemon, GARBLED, SITE, daemon_after_first_sweep};
use crate::support::blog::Blog;

#[test]
fn every_decision_needs_the_token() {
    let blog = Blog::new();
    blog.configure("detect", "").post("a", GARBLED);
    let daemon = daemon_after_first_sweep(&blog);
    let single = ["approve", "ignore", "retry", "undo"].map(|action| format!("bugs/1/{action}"));
    let bulk = ["approve", "ignore", "retry"].map(|action| format!("bulk/{action}?all"));
    let others = ["fix", "changes/undo?run=1", "outage/end", "proposals/1/close"].map(String::from);
    for route in single.iter().chain(&bulk).chain(&others) {
        for headers in [&[][..], &["Authorization: Bearer some-other-long-token"]] {
            let (status, answer) = daemon.send(&format!("POST {SITE}/{route}"), headers, b"");
            assert!(status == 401 && answer["error"].as_str().unwrap().contains("daemon.token"), "{route}: {answer}");
        }
    }
    assert_eq!(daemon.bugs(SITE), ["todo encoding-artifact: /a/"]);
    daemon.post(&format!("{SITE}/bugs/1/ignore"), json!({}));
    assert_eq!(daemon.bugs(SITE), ["ignored encoding-artifact: /a/"]);
}

#[test]
fn the_rest_needs_it_only_through_a_proxy_or_under_another_name() {
    let blog = Blog::new();
    let daemon = daemon_after_first_sweep(&blog);
    let statuses = |headers: &[&str]| {
        let post = |route: &str, body: &str| daemon.send(&format!("POST {SITE}/{route}"), headers, body.as_bytes()).0;
        let get = |path: &str| daemon.send(&format!("GET {path}"), headers, b"").0;
        [
            get("/api/sites"),
            get("/metrics"),
            post("sweep", ""),
            post("check", r#"{"pages": ["/"]}"#),
            post("lint", "<p>A"),
        ]
    };
    assert_eq!(statuses(&[]), [200, 200, 202, 202, 200]);
    for header in [
        "Host: sitemend.example",
        "X-Forwarded-For: 192.0.2.1",
        "X-Forwarded-Proto: https",
        "Forwarded: for=_a",
        "Via: 1.1 a",
        "X-Real-IP: ::1",
    ] {
        assert_eq!(statuses(&[header]), [401; 5], "{header}");
        assert_eq!(statuses(&[header, &daemon.authorization()]), [200, 200, 202, 202, 200], "{header}");
        assert_eq!(daemon.send("GET /", &[header], b"").0, 200, "the page that asks for the token");
    }
}

#[test]
fn the_token_is_private_outlasts_a_restart_and_stays_out_of_the_log() {
    let blog = Blog::new();
    let daemon = daemon_after_first_sweep(&blog);
    let (token, file) = (daemon.token.clone(), blog.path(".sitemend/daemon.token"));
    assert_eq!((token.len(), file.metadata().unwrap().permissions().mode() & 0o777), (64, 0o600));
    assert!(!json!(*daemon.log.lock().unwrap()).to_string().contains(&token));
    daemon.terminate();
    assert_eq!(Daemon::start(&blog, &[]).token, token);
    std::fs::remove_file(file).unwrap();
    assert_ne!(Daemon::start(&blog, &[]).token, token);
}

#[test]
fn a_terminal_gets_a_link_that_signs_in() {
    let blog = Blog::new();
    let (mut screen, mut terminal) = (0, 0);
    // SAFETY: `openpty` fills in two new descriptors, which nothing else owns.
    let (screen, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut screen, &mut terminal, null_mut(), null_mut(), null_mut()), 0);
        (File::from_raw_fd(screen), File::from_raw_fd(terminal))
    };
    let mut command = blog.command(&["daemon", "--listen", "127.0.0.1:0"]);
    let mut daemon = command.env_remove("SITEMEND_TOKEN").stderr(terminal).spawn().unwrap();
    drop(command);
    let mut lines = BufReader::new(screen).lines().map_while(Result::ok);
    let line = lines.find(|line| line.contains("Sign in") || line.contains("swept"));
    daemon.kill().and_then(|()| daemon.wait()).unwrap();
    let (line, token) = (line.unwrap(), blog.read(".sitemend/daemon.token"));
    assert!(line.contains(" http://127.0.0.1:") && line.ends_with(&format!("/#token={}", token.trim())), "{line}");
}
