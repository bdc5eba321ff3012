//! The daemon goes on by itself when a full disk has room again. A limit on the size of its files stands in for the disk.

use serde_json::json;

use super::{Daemon, GARBLED, SITE, daemon_after_first_sweep};
use crate::support::blog::Blog;
use crate::support::ledger::LedgerCommands;

fn limit_file_size(daemon: &Daemon, bytes: libc::rlim_t) {
    let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: a plain system call, on our own child, which has not been reaped.
    let result = unsafe { libc::prlimit(daemon.process.id() as i32, libc::RLIMIT_FSIZE, &limit, std::ptr::null_mut()) };
    assert_eq!(result, 0);
}

fn fail_a_sweep(daemon: &Daemon, room: libc::rlim_t) {
    limit_file_size(daemon, room);
    daemon.post(&format!("{SITE}/sweep"), json!({}));
    let failure = daemon.wait_for("sweep failed", 1);
    assert!(failure["error"].as_str().unwrap().contains("free space"), "{failure}");
    assert_eq!(daemon.get(SITE)["health"], "failing");
}

fn make_room_and_sweep(daemon: &Daemon) {
    limit_file_size(daemon, libc::RLIM_INFINITY);
    daemon.post(&format!("{SITE}/sweep"), json!({}));
    daemon.wait_for("swept", 2);
}

#[test]
fn it_shows_its_bugs_while_the_disk_is_full_and_then_sweeps_again() {
    let blog = Blog::new();
    blog.configure("detect", "").post("a", GARBLED);
    let daemon = daemon_after_first_sweep(&blog);
    blog.post("b", GARBLED);
    fail_a_sweep(&daemon, 0);
    assert_eq!(daemon.bugs(SITE), ["todo encoding-artifact: /a/"]);
    make_room_and_sweep(&daemon);
    assert_eq!(daemon.bugs(SITE), ["todo encoding-artifact: /a/", "todo encoding-artifact: /b/"]);
    assert_eq!(daemon.get(SITE)["health"], "bugs");
}

/// The log has room, and the blob of a large bug has not. sled then neither fails nor ever flushes again.
#[test]
fn it_recovers_and_can_stop_after_a_blob_did_not_fit() {
    let blog = Blog::new();
    blog.configure("detect", "").post("a", GARBLED);
    let daemon = daemon_after_first_sweep(&blog);
    blog.post("b", &(0..150).map(|number| format!("[A link](/{number}-{}/) ", "x".repeat(1900))).collect::<String>());
    fail_a_sweep(&daemon, 540_000);
    make_room_and_sweep(&daemon);
    assert_eq!(daemon.bugs(SITE), ["todo encoding-artifact: /a/", "todo dead-link: /b/"]);
    assert_eq!(daemon.terminate(), Some(0));
    assert_eq!(blog.sweep(), [0, 2, 0]);
}
