//! Notifications, through the daemon. `tests/integration` tests each channel.

use std::sync::{Arc, Mutex};

use axum::http::{StatusCode, Uri};
use serde_json::Value;

use crate::support::blog::Blog;

#[test]
fn a_cycle_is_told_once_to_each_channel_and_no_address_is_logged() {
    let (runtime, heard) = (tokio::runtime::Runtime::new().unwrap(), Arc::new(Mutex::new(Vec::new())));
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let (hooks, log) = (format!("http://{}", listener.local_addr().unwrap()), heard.clone());
    let answer = move |uri: Uri, body: String| async move {
        log.lock().unwrap().push((uri.path().to_owned(), serde_json::from_str::<Value>(&body).unwrap_or_default()));
        if uri.path().contains("password") { StatusCode::BAD_REQUEST } else { StatusCode::OK }
    };
    runtime.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    let to = |path: &str| -> Vec<Value> {
        heard.lock().unwrap().iter().filter(|(asked, _)| asked == path).map(|(_, body)| body.clone()).collect()
    };
    let blog = Blog::new();
    blog.post("a", "# Walks\n\nSee [us]({site}/about/).\n").post("b", "# Maps\n\n![A map](/@everyone.png)\n");
    let channels = format!("slack = '{hooks}/slack'\nwebhook = '{hooks}/json'\ndiscord = '{hooks}/password'");
    blog.configure("heal", &format!("[notify]\n{channels}\nheartbeat = '{hooks}/alive'"));

    let ran = blog.run(&["daemon", "sitemend.toml", "--once"]).exits(1);
    assert!(ran.stderr.contains("discord: it answered 400") && !ran.stderr.contains("/password"), "{}", ran.stderr);
    blog.run(&["daemon", "sitemend.toml", "--once"]).exits(1);
    let (json, slack) = (to("/json"), to("/slack"));
    assert_eq!((json.len(), slack.len(), to("/alive").len()), (1, 1, 2));
    assert!(json[0]["healed"]["bugs"] == 1 && json[0]["held"]["causes"][0]["pages"][0] == "/b/", "{json:#?}");
    let text = slack[0]["text"].as_str().unwrap();
    assert!(
        text.contains(": 1 thing to fix on 1 page, which needs your decision\n") && !text.contains("@everyone"),
        "{text}"
    );

    blog.server.answer("/", 500, "Down");
    for _ in 0..2 {
        blog.run(&["daemon", "sitemend.toml", "--once"]).exits(2);
    }
    assert_eq!((to("/json").len(), to("/alive").len()), (2, 2));
    assert_eq!(to("/json")[1]["alerts"][0]["kind"], "sweep-failed");
}

#[test]
fn the_owner_report_is_written_beside_a_running_daemon() {
    let blog = Blog::new();
    blog.post("a", "# Maps\n\n![A map](/map.png)\n");
    let _daemon = super::daemon_after_first_sweep(&blog);
    blog.run(&["report", "--output", "report.csv"]).exits(0);
    let table = blog.read("report.csv");
    assert!(table.starts_with("\u{feff}Part,") && table.contains("The picture “A map” is missing."), "{table}");
}
