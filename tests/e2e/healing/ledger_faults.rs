//! The ledger's own faults, and `export` and `import`.

use std::fs;

use crate::support::blog::Blog;
use crate::support::command::Project;
use crate::support::host::ScriptedHost;
use crate::support::ledger::LedgerCommands;
use crate::support::server::ReservedPort;

const BROKEN: &str = "A cafÃ© by the sea.\n";

fn healed() -> Blog {
    let blog = Blog::new();
    blog.post("a", BROKEN).post("b", "A picture: ![x](/missing.png)\n").sweep();
    assert_eq!(blog.heal(), ["healed encoding-artifact: /a/", "blocked dead-link: /b/"]);
    blog
}

#[test]
fn what_stops_a_run_gives_one_message_and_loses_nothing() {
    let blog = healed();
    let (bugs, config) = (blog.json(&["bugs", "--all"]), blog.read("sitemend.toml"));
    let refused = |words: &[&str]| {
        for command in ["sweep", "heal"] {
            let ran = blog.run(&[command]).refuses(words);
            assert!(ran.stdout.is_empty() && ran.stderr.matches("error:").count() == 1, "{ran:#?}");
        }
        blog.write("sitemend.toml", &config);
    };
    blog.configure("heal", "[heal]\ndispach-limit = 3");
    refused(&["dispatch-limit"]);

    blog.write("sitemend.toml", config.replace("127.0.0.1", "localhost"));
    refused(&["belongs to http://127.0.0.1", "state ="]);

    let lock = fs::File::open(blog.path(".sitemend/lock")).unwrap();
    lock.lock().unwrap();
    refused(&["is locked"]);
    lock.unlock().unwrap();

    let marker = blog.read(".sitemend/ledger.json");
    blog.write(".sitemend/ledger.json", marker.replace("\"format\":2", "\"format\":3"));
    refused(&["newer sitemend"]);
    blog.write(".sitemend/ledger.json", marker);
    assert_eq!(blog.json(&["bugs", "--all"]), bugs);
}

/// A lock outlives sitemend if it is killed between starting the site's build and that child's `exec`.
#[test]
fn a_lock_that_briefly_outlives_its_holder_is_waited_for() {
    let blog = healed();
    let lock = fs::File::open(blog.path(".sitemend/lock")).unwrap();
    lock.lock().unwrap();
    let next = blog.run_until("waiting-for-ledger-lock", &["bugs"]);
    lock.unlock().unwrap();
    next.finish().exits(0);
}

#[test]
fn a_site_that_is_down_is_refused_and_binds_no_ledger() {
    let blog = Blog::new();
    let config = blog.read("sitemend.toml");
    let port = ReservedPort::new();
    let down = format!("http://127.0.0.1:{}", port.number);
    blog.write("sitemend.toml", config.replace(&blog.server.origin, &down));
    ["sweep", "heal"].iter().for_each(|command| _ = blog.run(&[command]).refuses(&[&down]));
    assert_eq!(blog.write("sitemend.toml", config).sweep(), [0, 0, 0]);
}

#[test]
fn a_site_that_is_emptied_during_a_sweeps_last_requests_gets_no_bug() {
    let (site, project) =
        (ScriptedHost::start("'/' = [{ if-first = 1, body = '<a href=/a>The only link</a>' }]"), Project::new());
    project.write("sitemend.toml", format!("url = '{}'", site.url("/")));
    let report = project.run(&["sweep", "--format", "json"]).json();
    assert_eq!(report["bugs"]["novel"], 0, "{report}");
    assert_eq!(report["summary"]["complete"], false);
    assert_eq!(report["unverified"][0]["target"], site.url("/a"));
}

#[test]
fn an_export_carries_everything() {
    let blog = healed();
    blog.run(&["export", "--output", "all.jsonl"]).exits(0);
    let export = blog.read("all.jsonl");
    blog.run(&["import", "all.jsonl"]).refuses(&["does not merge"]);
    fs::remove_dir_all(blog.path(".sitemend")).unwrap();
    let cut: Vec<&str> = export.lines().take(4).collect();
    for (text, words) in [
        (cut.join("\n"), "not whole"),
        (export[..export.len() - 5].into(), "is damaged"),
        (export.replace("by the sea", "by the bay"), "text of write 1"),
        (export.replacen("\"format\":2", "\"format\":3", 1), "newer sitemend"),
        (export.replacen("127.0.0.1", "example.com", 1), "belongs to"),
        ("url,status\n".into(), "not a ledger's export"),
    ] {
        blog.write("bad.jsonl", text).run(&["import", "bad.jsonl"]).refuses(&[words]);
        assert!(blog.rows("bug").is_empty());
    }
    blog.write("saved.jsonl", format!("\u{feff}{}\r\n", export.replace('\n', "\r\n")))
        .run(&["import", "saved.jsonl"])
        .exits(0);
    assert_eq!(blog.run(&["export"]).stdout, export);
    blog.run(&["undo", "1"]).exits(0);
    blog.post("c", BROKEN).sweep();
    assert_eq!((blog.source("a"), blog.id("encoding-artifact: /c/")), (BROKEN.into(), "3".into()));
}

#[test]
fn a_damaged_database_is_refused_and_the_undo_records_outlast_it() {
    let damages: [fn(&mut Vec<u8>); 3] = [|log| log.truncate(100), |log| log.fill(0xa5), |log| log[200..1000].fill(7)];
    for damage in damages {
        let blog = healed();
        let mut log = fs::read(blog.path(".sitemend/db/db")).unwrap();
        damage(&mut log);
        blog.write(".sitemend/db/db", log);
        for command in ["bugs", "sweep", "heal", "export"] {
            blog.run(&[command]).refuses(&["is damaged", "aside"]);
        }
        fs::rename(blog.path(".sitemend/db"), blog.path(".sitemend/db.damaged")).unwrap();
        blog.run(&["undo", "1"]).exits(0);
        assert_eq!(blog.source("a"), BROKEN);

        // Nor is it forgotten that a person undid the repair.
        fs::remove_dir_all(blog.path(".sitemend/db")).unwrap();
        blog.sweep();
        blog.heal();
        assert_eq!(blog.source("a"), BROKEN);
    }
}

#[test]
fn an_older_export_fills_in_a_lost_database_and_keeps_the_later_writes() {
    let blog = healed();
    blog.run(&["export", "--output", "old.jsonl"]).exits(0);
    blog.run(&["undo", "1"]).exits(0);
    fs::remove_dir_all(blog.path(".sitemend/db")).unwrap();
    blog.run(&["import", "old.jsonl"]).exits(0);
    blog.assert_bug("encoding-artifact: /a/", "blocked", "undid");
    blog.assert_bug("dead-link: /b/", "blocked", "image");
}

/// The kernel refuses to let any file grow past 1 MB, as a full disk would.
#[test]
fn no_write_is_made_when_its_undo_record_cannot_be_stored() {
    let blog = Blog::new();
    let long = format!("{BROKEN}\n{}", "A long and harmless paragraph.\n\n".repeat(25_000));
    blog.post("a", &long).sweep();
    let mut command = std::process::Command::new("bash");
    command.args(["-c", "trap '' XFSZ; ulimit -f 1024; exec \"$0\" heal", env!("CARGO_BIN_EXE_sitemend")]);
    let ran = crate::support::command::CommandOutput::from(
        command.current_dir(blog.root()).env_remove("http_proxy").output().unwrap(),
    );
    ran.refuses(&["cannot write to the ledger", "free space"]);
    assert!(blog.source("a") == long && blog.rows("undo").is_empty());
    assert_eq!(blog.heal(), ["healed encoding-artifact: /a/"]);
}

#[test]
fn a_password_that_an_older_ledger_holds_is_not_shown() {
    let blog = Blog::new();
    blog.post("a", "See [this](/gone/).\n").sweep();
    let export =
        blog.run(&["export"]).stdout.replace(&format!("{}/gone/", blog.server.origin), "http://ann:s3cret@a.invalid/");
    std::fs::remove_dir_all(blog.path(".sitemend")).unwrap();
    blog.write("old.jsonl", export).run(&["import", "old.jsonl"]).exits(0);
    let shown = blog.run(&["bugs", "--format", "json"]).stdout;
    assert!(shown.contains("ann:REDACTED@") && !shown.contains("s3cret"), "{shown}");
}

#[test]
fn a_dead_link_with_a_login_in_its_query_is_still_found_by_the_healer() {
    let blog = Blog::new();
    blog.configure_as_default("").post("a", "See [this](/gone/?to=http://ann:s3cret@a.invalid/).\n").sweep();
    assert_eq!(blog.heal(), ["blocked dead-link: /a/"]);
}
