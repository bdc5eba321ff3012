//! What must not grow with the number of sweeps, pages or links.

use std::process::Command;

use serde_json::json;

use crate::support::blog::Blog;
use crate::support::command::CommandOutput;
use crate::support::ledger::{LedgerCommands, notes};

#[test]
fn a_sweep_from_the_command_line_drops_old_runs_and_notes() {
    let blog = Blog::new();
    (0..8).for_each(|number| _ = blog.post("a", &format!("![A picture](/{number}.png) of the harbour.")).sweep());
    assert_eq!((blog.rows("run").len(), notes(&blog.bug("dead-link: /a/")).len()), (8, 8));
    blog.age(100 * 24);
    blog.sweep();
    let bug = blog.bug("dead-link: /a/");
    assert_eq!((blog.rows("run").len(), notes(&bug).len(), &bug["recurrences"]), (1, 6, &json!(8)));
    assert!(notes(&bug)[0].starts_with("filed by run 1"), "{bug:#}");
}

#[test]
fn each_bug_of_a_site_wide_cause_has_a_history_of_its_own() {
    let blog = Blog::new();
    blog.server.state().footer = "<a href=/imprint/>Imprint</a>".into();
    (10..40).for_each(|number| _ = blog.post(&format!("p{number}"), &"A walk.\n\n".repeat(number)));
    assert_eq!([blog.sweep(), blog.sweep()], [[31, 0, 0], [0, 31, 0]]);
    blog.run(&["bugs", "ignore", &blog.id("dead-link: /p20/")]).exits(0);
    assert_eq!(blog.post("p40", "A new walk.").sweep(), [1, 31, 0]);
    for (page, status, recurrences, note_count) in [(10, "todo", 2, 2), (20, "ignored", 2, 3), (40, "todo", 0, 1)] {
        let bug = blog.bug(&format!("dead-link: /p{page}/"));
        let found = json!([bug["status"], bug["recurrences"], bug["occurrences"][0]["strikes"], notes(&bug).len()]);
        assert_eq!(found, json!([status, recurrences, recurrences + 1, note_count]), "{bug:#}");
    }
    let line = |page| blog.bug(&format!("dead-link: /p{page}/"))["occurrences"][0]["line"].as_u64().unwrap();
    assert_eq!(line(39) - line(10), 29);

    blog.server.state().footer.clear();
    blog.sweep();
    assert_eq!(blog.json(&["bugs"])["bugs"], json!([]));
    assert_eq!(notes(&blog.bug("dead-link: /p39/"))[2], "resolved: run 4 found no occurrence left");
}

#[test]
fn a_heal_does_not_walk_the_sources_for_each_link_that_it_keeps() {
    const LINKS: usize = 40;
    let blog = Blog::new();
    blog.configure_as_default("").write("content/attic/box.txt", "");
    blog.post("a", &String::from_iter((0..LINKS).map(|number| format!("[Map](/lost-{number}/)\n\n")))).sweep();
    let mut traced = Command::new("strace");
    traced.args(["-f", "-o", "calls", "-e", "trace=openat", env!("CARGO_BIN_EXE_sitemend"), "heal"]);
    CommandOutput::from(traced.current_dir(blog.root()).env_remove("http_proxy").output().unwrap()).exits(1);
    blog.assert_bug("dead-link: /a/", "blocked", "");
    let walks = blog.read("calls").lines().filter(|call| call.contains("/attic\"")).count();
    assert!((1..LINKS).contains(&walks), "{walks}");
}
