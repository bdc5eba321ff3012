//! The post lane and the gate, on files.

use crate::support::blog::Blog;
use crate::support::ledger::{LedgerCommands, notes, statuses};

const GARBLED: &str = "encoding-artifact: /a/";
const BROKEN: &str = "A cafÃ© by the sea.\n";
const MENDED: &str = "A café by the sea.\n";

fn swept(settings: &str) -> Blog {
    let blog = Blog::new();
    blog.configure("heal", settings).post("a", BROKEN).sweep();
    blog
}

#[test]
fn detect_mode_refuses_all_but_a_dry_run_which_leaves_no_trace() {
    let blog = swept("");
    blog.configure("detect", "");
    let ledger = blog.run(&["export"]).stdout;
    blog.run(&["heal"]).refuses(&["`detect` mode", "--dry-run"]);
    blog.run(&["undo", "1"]).refuses(&["`detect` mode"]);
    let shown = blog.run(&["heal", "--dry-run"]).exits(1).stdout;
    assert!(
        shown.contains("- A cafÃ© by") && shown.contains("+ A café by") && shown.contains("Nothing was written"),
        "{shown}"
    );
    let bug = &blog.json(&["heal", "--dry-run"])["bugs"][0];
    assert!(
        bug["status"] == "todo" && bug["diff"].as_str().unwrap().ends_with(&format!("-{BROKEN}+{MENDED}")),
        "{bug}"
    );
    assert_eq!((blog.source("a"), blog.run(&["export"]).stdout), (BROKEN.into(), ledger));
}

#[test]
fn one_write_has_every_provable_edit_and_what_is_left_is_named() {
    let blog = Blog::new();
    blog.server.state().footer = "<a href='/imprint/'>Imprint</a>".into();
    blog.post("a", "\u{feff}[One](/gone/), [two](/lost/)  \r\nand ![three](/missing.png)\r\n").sweep();
    blog.run(&["heal", &blog.id("dead-link: /a/")]).exits(1);
    assert_eq!(blog.source("a"), "\u{feff}One, two  \r\nand ![three](/missing.png)\r\n");
    assert_eq!(blog.rows("undo").len(), 1);
    blog.assert_bug("dead-link: /a/", "blocked", "/missing.png: an image");
    blog.assert_bug("dead-link: /a/", "blocked", "/imprint/: it is on the public page but not in the stored source");
    let bug = blog.bug("dead-link: /a/");
    assert!(
        bug["edit"].as_str().unwrap().ends_with("content/a.md")
            && notes(&bug)[1] == "sitemend looks for a repair that it can prove",
        "{bug:#}"
    );
    assert!(blog.run(&["bugs"]).exits(0).stdout.contains("content/a.md"));
}

#[test]
fn a_link_that_the_theme_has_too_is_not_taken_for_a_stale_cache() {
    let blog = Blog::new();
    blog.server.state().footer = "<a href='/gone/'>Imprint</a>".into();
    blog.post("a", "See [this](/gone/).\n").sweep();
    blog.heal();
    blog.assert_bug("dead-link: /a/", "blocked", "theme");
}

#[test]
fn a_page_with_no_document_holds() {
    let blog = Blog::new();
    blog.server.answer("/", 200, "A listing's copy: the cafÃ© by the sea.");
    blog.sweep();
    assert_eq!(blog.heal(), ["blocked encoding-artifact: /"]);
    assert_eq!(blog.bug("encoding-artifact: /")["lane"], "hold");
}

#[test]
fn one_link_that_is_two_bugs_heals_both_though_the_build_comes_last() {
    let blog = Blog::new();
    blog.post("a", "See [this]({site}/gone/).\n").sweep();
    blog.server.answer("/a/", 200, &format!("See <a href='{}/gone/'>this</a>.", blog.server.origin));
    assert_eq!(blog.heal(), ["waiting dead-link: /a/", "waiting absolute-self-link: /a/"]);
    blog.server.forget("/a/");
    assert_eq!(blog.heal(), ["healed dead-link: /a/", "healed absolute-self-link: /a/"]);

    blog.post("b", "See [this]({site}/gone/).\n").sweep();
    assert_eq!(blog.heal(), ["healed dead-link: /b/", "healed absolute-self-link: /b/"]);
}

#[test]
fn the_pool_is_oldest_first_and_only_writes_count_against_the_limit() {
    let blog = Blog::new();
    blog.post("z", BROKEN).sweep();
    blog.post("a", "A picture: ![x](/missing.png)\n");
    (10..22).for_each(|number| _ = blog.post(&format!("p{number}"), BROKEN));
    blog.sweep();
    let first = blog.run(&["heal", "--format", "json"]).exits(1).json();
    let pulled = statuses(&first);
    assert_eq!(
        pulled[..3],
        ["healed encoding-artifact: /z/", "blocked dead-link: /a/", "healed encoding-artifact: /p10/"]
    );
    assert_eq!((pulled.len(), &first["left"], blog.rows("pull").len()), (11, &3.into(), 11));
    assert_eq!(statuses(&blog.json(&["heal", "--limit", "1"])), ["healed encoding-artifact: /p19/"]);
    blog.run(&["heal"]).exits(0);
    blog.run(&["heal", "99"]).refuses(&["no bug 99"]);
}

/// The dead target is asked for between the read and the write, so its server can play the editor.
fn edited_before_the_write(times: usize) -> Blog {
    let blog = Blog::new();
    blog.post("a", "See [this](/gone/).\n").sweep();
    let (file, mut edits, mut asked) = (blog.path("content/a.md"), 0, 0);
    blog.server.state().on_request = Some(Box::new(move |path| {
        asked += usize::from(path == "/gone/");
        if path == "/gone/" && edits < times {
            edits += 1;
            std::fs::write(&file, std::fs::read_to_string(&file).unwrap() + &format!("Edit {asked}.\n")).unwrap();
        }
    }));
    blog
}

#[test]
fn a_conflict_is_rebuilt_once_and_a_second_is_not_healed() {
    let once = edited_before_the_write(1);
    assert_eq!(once.heal(), ["healed dead-link: /a/"]);
    assert_eq!(once.source("a"), "See this.\nEdit 1.\n");

    let always = edited_before_the_write(usize::MAX);
    assert_eq!(always.heal(), ["todo dead-link: /a/"]);
    assert!(notes(&always.bug("dead-link: /a/")).last().unwrap().contains("not healed"));
    assert!(
        always.source("a").starts_with("See [this](/gone/).\nEdit 1.\nEdit 2.\n") && always.rows("undo").is_empty()
    );
    always.heal();
    always.heal();
    always.assert_bug("dead-link: /a/", "waiting", "not healed in 2 attempts");
    always.server.state().on_request = None;
    always.age(25);
    assert_eq!(always.heal(), ["healed dead-link: /a/"]);
}

#[test]
fn a_stale_public_page_waits_without_another_write_and_blocks_after_a_day() {
    let blog = swept("");
    blog.server.answer("/a/", 200, BROKEN);
    for _ in 0..3 {
        assert_eq!(blog.heal(), ["waiting encoding-artifact: /a/"]);
        blog.sweep();
    }
    assert!(blog.bug(GARBLED)["until"].is_string());
    blog.age(25);
    blog.heal();
    blog.assert_bug(GARBLED, "blocked", "purge, merge or deploy");
    assert_eq!((blog.source("a"), blog.rows("undo").len()), (MENDED.into(), 1));
    blog.server.forget("/a/");
    assert_eq!(blog.sweep(), [0, 0, 1]);
}

#[test]
fn what_returns_to_the_source_is_repaired_once_more_and_then_held() {
    let blog = swept("");
    for status in ["healed", "healed", "blocked"] {
        assert_eq!(blog.heal(), [format!("{status} {GARBLED}")]);
        blog.post("a", BROKEN).sweep();
    }
    blog.assert_bug(GARBLED, "blocked", "come back after two repairs");
    blog.run(&["bugs", "retry", &blog.id(GARBLED)]).exits(0);
    assert_eq!(blog.heal(), [format!("healed {GARBLED}")]);
}

#[test]
fn an_approval_binds_to_the_diff_that_was_shown() {
    let blog = swept("");
    blog.configure("review", "");
    assert!(blog.run(&["heal"]).exits(1).stdout.contains("+ A café by"));
    assert_eq!((blog.heal(), blog.source("a")), (vec![format!("review {GARBLED}")], BROKEN.into()));
    blog.run(&["bugs", "approve", &blog.id(GARBLED)]).exits(0);

    let edited = "A cafÃ© by the lake. See [this](/gone/).\n";
    blog.post("a", edited).sweep();
    assert_eq!(blog.heal(), [format!("review {GARBLED}"), "review dead-link: /a/".into()]);
    assert_eq!(blog.source("a"), edited);
    blog.assert_bug(GARBLED, "review", "changed after the approval");

    // The first write changes the document under the second, whose approval stays good.
    blog.run(&["bugs", "approve", "--page", "/a/"]).exits(0);
    blog.run(&["heal"]).exits(0);
    assert_eq!(blog.source("a"), "A café by the lake. See this.\n");
}

#[test]
fn a_repair_that_breaks_the_build_is_rolled_back() {
    let blog = swept("build = ['sh', '-c', 'if grep -q café content/a.md; then echo no accents here; exit 1; fi']");
    blog.heal();
    blog.assert_bug(GARBLED, "blocked", "no accents here");
    assert_eq!(blog.source("a"), BROKEN);

    let blog = swept("build = ['false']");
    blog.run(&["heal"]).refuses(&["with this run's repairs or without"]);
    assert_eq!(blog.source("a"), BROKEN);
    assert_eq!(blog.configure("heal", "build = ['true']").heal(), [format!("healed {GARBLED}")]);
}

#[test]
fn a_users_rule_with_a_safe_replacement_heals_and_an_unsafe_term_holds() {
    let blog = Blog::new();
    let rule = "summary = 'x'\n[[check]]\nselect = 'main'\nforbid = { words = ['teh'] }\nmessage = 'a typo'\nreplace = 'the'\nsafe = true\n\
                [[fail]]\nhtml = '<main>teh</main>'\nfixed = '<main>the</main>'\n[[pass]]\nhtml = '<main>the</main>'";
    blog.write("own/typo.toml", rule);
    blog.configure("heal", "[rules]\ndir = 'own'\n[[vocabulary]]\nuse = 'lens'\ninstead-of = ['glass']");
    blog.post("a", "Clean teh glass.\n").sweep();
    assert_eq!(blog.heal(), ["blocked vocab-drift: /a/", "healed typo: /a/"]);
    assert_eq!(blog.source("a"), "Clean the glass.\n");
}

#[test]
fn a_repair_that_would_bring_another_defect_is_not_made() {
    let blog = swept("[[vocabulary]]\nuse = 'coffee house'\ninstead-of = ['café']");
    blog.heal();
    blog.assert_bug(GARBLED, "blocked", "would break the rule `vocab-drift`");
    assert_eq!(blog.source("a"), BROKEN);
}
