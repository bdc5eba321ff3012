//! What the first release stored still opens, lists, imports and undoes. See `tests/released`.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::command::{CommandOutput, Project};
use crate::support::in_repository;
use crate::support::ledger::LedgerCommands;
use crate::support::nginx::Nginx;
use crate::support::wordpress::WordPress;

const FILES_ORIGIN: &str = "http://127.0.0.1:8641";
const WORDPRESS_ORIGIN: &str = "http://127.0.0.1:8642";
const PAGES: [&str; 6] = ["beans", "frost", "index", "seeds", "soil", "tools"];

fn unpack(folder: &str) -> Project {
    let project = Project::new();
    let archive = in_repository("tests/released/format-1.tar.gz");
    let mut tar = Command::new("tar");
    tar.arg("-xzf").arg(archive).args(["--strip-components=1", folder]).current_dir(project.root());
    CommandOutput::from(tar.output().unwrap()).exits(0);
    project
}

/// A test cannot choose its port, so the site moves to the one that it got. The database and the undo records stay as
/// they were stored.
fn move_site(project: &Project, from: &str, to: &str) {
    for file in ["sitemend.toml", ".sitemend/ledger.json"] {
        project.write(file, project.read(file).replace(from, to));
    }
}

fn serve_files(project: &Project) -> Nginx {
    let nginx = Nginx::serve(&project.path("public"));
    move_site(project, FILES_ORIGIN, &nginx.origin);
    nginx
}

/// Asserts that `now` has every field of `then`, unchanged. It may have more.
#[track_caller]
fn assert_holds(now: &Value, then: &Value, at: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().for_each(|(name, field)| assert_holds(&now[name], field, &format!("{at}.{name}")));
        }
        (Value::Array(items), Value::Array(old_items)) => {
            assert_eq!(items.len(), old_items.len(), "{at}");
            items.iter().zip(old_items).for_each(|(item, old)| assert_holds(item, old, at));
        }
        _ => assert_eq!(now, then, "{at}"),
    }
}

#[track_caller]
fn assert_lists_as_released(project: &Project) {
    assert_holds(&project.json(&["bugs", "--all"]), &serde_json::from_str(&project.read("bugs.json")).unwrap(), "");
}

#[track_caller]
fn assert_undoes_to_the_original(project: &Project) {
    let _nginx = serve_files(project);
    assert_ne!(project.read("public/beans.html"), project.read("original/beans.html"));
    project.run(&["undo", "--run", "3"]).exits(0);
    for page in PAGES {
        assert_eq!(project.read(&format!("public/{page}.html")), project.read(&format!("original/{page}.html")));
    }
}

#[test]
fn its_folder_is_marked_as_newer_by_the_first_change_and_not_by_reading() {
    let project = unpack("files");
    let format = || serde_json::from_str::<Value>(&project.read(".sitemend/ledger.json")).unwrap()["format"].clone();
    let bug = project.json(&["bugs"])["bugs"][0]["id"].to_string();
    assert_eq!(format(), 1);
    project.run(&["bugs", "ignore", &bug]).exits(0);
    assert_eq!(format(), 2);
}

#[test]
fn its_ledger_lists_exports_and_undoes() {
    let project = unpack("files");
    assert_lists_as_released(&project);
    let released: Vec<Value> =
        project.read("ledger.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for kind in ["run", "note", "pull", "selectors"] {
        let rows: Value = released.iter().filter_map(|line| line.get(kind).cloned()).collect();
        assert_holds(&project.rows(kind).into(), &rows, kind);
    }
    assert_eq!(project.rows("undo").len(), 5);
    assert_undoes_to_the_original(&project);
}

#[test]
fn its_export_imports_lists_and_undoes() {
    let project = unpack("files");
    fs::remove_dir_all(project.path(".sitemend")).unwrap();
    project.run(&["import", "ledger.jsonl"]).exits(0);
    assert_lists_as_released(&project);
    assert_undoes_to_the_original(&project);
}

#[test]
fn its_undo_records_work_without_their_database() {
    let project = unpack("files");
    fs::remove_dir_all(project.path(".sitemend/db")).unwrap();
    assert_undoes_to_the_original(&project);
}

#[test]
fn its_repairs_are_undone_and_its_removed_link_restored_after_later_edits() {
    let project = unpack("files");
    let _nginx = serve_files(&project);
    let edited = |folder: &str, page: &str| project.read(&format!("{folder}/{page}.html")).replace("<p>", "<p>Well. ");
    for page in ["beans", "soil"] {
        project.write(&format!("public/{page}.html"), edited("public", page));
    }
    project.write("public/a-guide-that-is-gone.html", project.read("original/frost.html"));
    project.heal();
    assert_eq!(project.read("public/soil.html"), edited("original", "soil"));
    project
        .run(&["undo", &project.id("encoding-artifact: /beans.html"), &project.id("absolute-self-link: /beans.html")])
        .exits(0);
    assert_eq!(project.read("public/beans.html"), edited("original", "beans"));
}

#[test]
fn what_a_person_undid_stays_blocked_and_what_a_lane_blocked_is_tried_once() {
    let project = unpack("files");
    let _nginx = serve_files(&project);
    let notes = || {
        ["encoding-artifact: /seeds.html", "dead-link: /tools.html"].map(|title| project.bug(title)["notes"].clone())
    };
    let (released, undone_page) = (notes(), project.read("public/seeds.html"));
    project.run(&["heal"]);
    let upgraded = notes();
    assert_eq!((&upgraded[0], project.read("public/seeds.html")), (&released[0], undone_page));
    assert_ne!(upgraded[1], released[1]);
    project.run(&["heal"]);
    assert_eq!(notes(), upgraded);
}

#[test]
fn its_baseline_excuses_the_old_findings_and_no_new_one() {
    let project = unpack("files");
    let nginx = serve_files(&project);
    for page in PAGES {
        let original = project.read(&format!("original/{page}.html"));
        project.write(&format!("public/{page}.html"), original.replace(FILES_ORIGIN, &nginx.origin));
    }
    let audit = |more: &[&str]| project.run(&[&["audit", "--no-external", "--format", "json"], more].concat());
    assert_eq!(audit(&[]).exits(1).findings().len(), 6);
    assert_eq!(audit(&["--baseline", "baseline.json"]).exits(0).findings(), [""; 0]);
    project.write("public/tools.html", project.read("public/tools.html").replace("/hoe.jpg", "/rake.jpg"));
    assert_eq!(audit(&["--baseline", "baseline.json"]).exits(1).findings(), ["dead-link /tools.html"]);
}

#[test]
fn its_fingerprint_finds_a_counter_whose_class_has_changed() {
    let project = unpack("files");
    let _nginx = serve_files(&project);
    project.write("public/index.html", project.read("public/index.html").replace("\"total\">5", "\"sum\">9"));
    let miscounts = || {
        let findings = project.run(&["audit", "--no-external", "--format", "json"]).findings();
        findings.contains(&"counter-sanity /".into())
    };
    assert!(miscounts());
    fs::remove_file(project.path(".sitemend/selectors.json")).unwrap();
    assert!(!miscounts());
}

#[test]
fn its_repair_of_a_wordpress_post_is_undone() {
    let (mut project, site) = (unpack("wordpress"), WordPress::start());
    let post: Value = serde_json::from_str(&project.read("post.json")).unwrap();
    let fields =
        json!({ "import_id": post["id"], "post_name": "beans", "post_title": "beans", "post_content": post["after"] });
    let id = site.insert(fields).id;
    assert_eq!(id, post["id"]);
    move_site(&project, WORDPRESS_ORIGIN, site.url.trim_end_matches('/'));
    project.env.push(("WP_APP_PASSWORD".into(), site.password("editor").into()));

    assert_eq!(project.bug("encoding-artifact: /blog/beans/")["status"], "healed");
    project.run(&["undo", "--run", &post["run"].to_string()]).exits(0);
    assert_eq!(site.content(id), post["before"]);
}

#[test]
fn a_released_ledger_gives_an_owner_report() {
    let report = unpack("files").run(&["report", "--since", "2020-01-01", "--format", "markdown"]).exits(0).stdout;
    let (_, lists) = report.split_once("We made").unwrap();
    crate::snapshot::assert_snapshot("owner-report-of-first-release", lists);
}
