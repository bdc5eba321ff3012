//! The routes behind the page in wp-admin: what needs a decision, and what was changed.

use serde_json::{Value, json};

use super::{Daemon, SITE};
use crate::support::candidates::{A, B, blog_with_candidates};

#[test]
fn a_decision_is_one_cause_and_a_change_is_undone_by_its_own_id() {
    let blog = blog_with_candidates();
    blog.configure_as_default("[daemon]\nwrites-per-day = 0");
    let daemon = Daemon::start(&blog, &[]);
    let listed = daemon.get(&format!("{SITE}/decisions?limit=1"));
    let first = &listed["decisions"][0];
    assert_eq!(
        json!([listed["total"], first["cause"], first["message"], first["bugs"], first["pages"][1]["page"]]),
        json!([3, "/one/: 404 Not Found", "404 Not Found", 2, "/b/"])
    );
    assert_eq!(first["offers"][0]["candidates"].as_array().unwrap().len(), 2);
    daemon.post(&format!("{SITE}/bulk/ignore?target=/three/"), json!({}));
    assert_eq!(daemon.get(&format!("{SITE}/decisions"))["total"], 2);
    assert_eq!(
        daemon.get(&format!("{SITE}/decisions?status=ignored"))["decisions"][0]["cause"],
        "/three/: 404 Not Found"
    );

    // Two runs repair one bug, and the older of its changes is undone.
    daemon.post(&format!("{SITE}/accept?target=/one/"), json!({ "url": "/tripods/" }));
    daemon.post(&format!("{SITE}/fix"), json!({ "target": "/two/", "to": "/lenses/" }));
    daemon.post(&format!("{SITE}/changes/1/undo"), json!({}));
    assert_eq!([blog.source("a"), blog.source("b")], [A.replace("/two/", "/lenses/"), B.replace("/one/", "/tripods/")]);
    let undo = |id: u64| daemon.send(&format!("POST {SITE}/changes/{id}/undo"), &[&daemon.authorization()], b"").0;
    assert_eq!([undo(1), undo(4), undo(99)], [409, 404, 404]);

    let page = daemon.get(&format!("{SITE}/changes?offset=1"));
    let changes = page["changes"].as_array().unwrap();
    let states: Value = changes.iter().map(|change| json!([change["id"], change["page"], change["state"]])).collect();
    assert_eq!((&page["total"], states), (&json!(3), json!([[2, "/b/", "written"], [1, "/a/", "undone"]])));
    assert!(changes[0]["lines"].to_string().contains(r#"{"changed":"tripods"}"#), "{page}");
}
