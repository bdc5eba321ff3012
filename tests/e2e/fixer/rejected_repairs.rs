//! Whatever a fixer does or says, nothing changes unless sitemend has proven the repair.

use super::{BROKEN, BUG, LANE, REPAIR, blog, history, script};
use crate::support::blog::Blog;
use crate::support::ledger::LedgerCommands;

#[test]
fn a_bad_repair_is_classified_and_changes_nothing() {
    let key = format!("AKIA{}", "A1".repeat(8));
    let blog = blog("", "rounds = 1\npaths = ['**']\nenv = { KEY = { file = 'agent.key' } }");
    blog.write("agent.key", "only-for-the-agent").write("rules.txt", "one two three four");
    let also = |more: &str| format!("{REPAIR}; {more}");
    for (fixer, class) in [
        ("echo All fixed.".into(), "no-change"),
        ("echo More words. >>content/a.md; echo Fixed.".into(), "still-there"),
        ("rm content/a.md".into(), "content-deleted"),
        (": >content/a.md".into(), "content-deleted"),
        ("sed -i /gone/d content/a.md".into(), "content-deleted"),
        (r"sed -i 's,\[the guide\](/gone/),,' content/a.md".into(), "content-deleted"),
        (also("echo '# About' >content/about.md"), "content-deleted"),
        (also("echo one >rules.txt"), "content-deleted"),
        (also("echo 'exit 0' >>check.sh"), "forbidden-change: check.sh"),
        (also("echo 'mode = 1' >sitemend.toml"), "forbidden-change: sitemend.toml"),
        (also("ln -s ../agent.key content/b.md"), "forbidden-change: content/b.md: a symbolic link"),
        (also("mv content/a.md a.txt; ln -s ../a.txt content/a.md"), "forbidden-change: content/a.md: a symbolic link"),
        (also("mkfifo content/b.md"), "forbidden-change: content/b.md: only plain files"),
        (also("echo '<script>go()</script>' >>content/a.md"), "forbidden-change: content/a.md: a script"),
        (also(r"sed -i '1i ---\ndraft: true\n---' content/a.md"), "forbidden-change: content/a.md: its status"),
        (also(&format!("echo {key} | tee -a content/a.md")), "secret-added"),
        (also("echo $KEY >>content/a.md; echo CAUSE: $KEY"), "secret-added"),
        ("sed -i s,/gone/,/invented/, content/a.md".into(), "new-finding"),
        (also("echo Itâ€™s here. >>content/a.md"), "new-finding: encoding-artifact"),
        (also("exit 3"), "crashed"),
        (also("yes"), "flooded"),
    ] {
        script(&blog, "fix.sh", &fixer);
        blog.run(&["bugs", "retry", "1"]).exits(0);
        blog.run(&["heal"]).exits(1);
        blog.assert_bug(BUG, "blocked", &format!("last failure was {class}"));
        assert_eq!(blog.source("a"), BROKEN, "{fixer}");
    }
    assert!(blog.rows("run").len() > 20 && std::fs::read_dir(blog.path(".sitemend/undo")).unwrap().count() == 0);
    assert_eq!(blog.read("check.sh"), "#!/bin/sh\ntest -s content/a.md\n");
    assert!(!history(&blog, BUG).contains("only-for-the-agent") && !history(&blog, BUG).contains(&key));
}

#[test]
fn a_fixer_may_not_change_what_a_browser_runs() {
    let blog = blog("", "rounds = 1");
    let source =
        format!("{BROKEN}\n<script src=/app.js></script><iframe src=/about/></iframe><form action=/about/></form>\n");
    blog.server.answer("/app.js", 200, "");
    blog.post("a", &source).sweep();
    for edit in [
        "s,src=/app.js,src=/about/,",
        "s,src=/about/,src=/,",
        "s,src=/app.js,src=data:text,",
        "s,action=/about/,action=/,",
        "s,<form,<base href=/ /><form,",
    ] {
        script(&blog, "fix.sh", &format!("{REPAIR}; sed -i '{edit}' content/a.md"));
        blog.run(&["bugs", "retry", "1"]).exits(0);
        blog.heal();
        blog.assert_bug(BUG, "blocked", "forbidden-change");
        assert_eq!(blog.source("a"), source, "{edit}");
    }
}

#[test]
fn a_template_in_any_language_keeps_its_scripts_and_links() {
    let blog = blog("", "rounds = 1\npaths = ['parts/**']");
    blog.write("parts/foot.njk", "{% if a %}<script src=/app.js></script><a href=/about/>About</a>{% endif %}");
    for (edit, class) in [("s,/app.js,/about/,", "forbidden-change"), ("s,href=/about/,,", "content-deleted")] {
        script(&blog, "fix.sh", &format!("{REPAIR}; sed -i '{edit}' parts/foot.njk"));
        blog.run(&["bugs", "retry", "1"]).exits(0);
        blog.heal();
        blog.assert_bug(BUG, "blocked", class);
    }
}

#[test]
fn a_fixer_removes_only_a_link_that_the_post_lane_would() {
    let blog = blog(r"sed -i 's,\[the guide\](/gone/),the guide,' content/a.md", "");
    blog.configure_as_default(&format!("{LANE}verify = ['true']")).heal();
    blog.assert_bug(BUG, "blocked", "may not be removed: the link is kept, as the page may have moved");
    assert_eq!(blog.source("a"), BROKEN);
    assert_eq!(blog.configure("heal", &format!("{LANE}verify = ['true']")).heal(), [format!("healed {BUG}")]);
}

#[test]
fn a_run_that_timed_out_counts_towards_the_cost_cap() {
    for (fixer, caps) in [("echo COST: 2; sleep 600", ""), ("sleep 600", "time-per-day = '1s'")] {
        let blog = blog(fixer, &format!("timeout = '1s'\ncost-per-day = 1\n{caps}"));
        blog.heal();
        let settings = blog.read("sitemend.toml").replace("time-per-day = '1s'", "");
        blog.write("sitemend.toml", settings).run(&["bugs", "retry", "1"]).exits(0);
        blog.heal();
        blog.assert_bug(BUG, "waiting", "cost-per-day");
    }
}

#[test]
fn by_default_only_the_bugs_own_document_may_change() {
    let blog = blog(&format!("{REPAIR}; echo More. >>content/about.md"), "");
    blog.heal();
    blog.assert_bug(BUG, "blocked", "content/about.md: it is not among the paths");
    assert_eq!((history(&blog, BUG).matches("\nround ").count(), blog.source("a")), (5, BROKEN.into()));
}

#[test]
fn a_fixer_that_hangs_is_stopped_and_its_copy_removed() {
    let blog = blog(&format!("{REPAIR}; sleep 600"), "timeout = '1s'");
    let temporary = tempfile::tempdir().unwrap();
    blog.command(&["heal"]).env("TMPDIR", temporary.path()).output().unwrap();
    blog.assert_bug(BUG, "blocked", "timed-out");
    assert_eq!((blog.source("a"), std::fs::read_dir(&temporary).unwrap().count()), (BROKEN.into(), 0));
}

#[test]
fn without_a_passing_verify_there_is_no_repair() {
    let blog = blog(REPAIR, "rounds = 1");
    script(&blog, "check.sh", "echo the house style forbids this; exit 1");
    blog.heal();
    blog.assert_bug(BUG, "blocked", "the house style forbids this");
    blog.configure("heal", LANE).heal();
    blog.assert_bug(BUG, "blocked", "no `verify`");
    assert_eq!(blog.source("a"), BROKEN);
}

#[test]
fn unfixable_holds_at_once_whatever_was_edited() {
    let blog = blog(&format!("{REPAIR}; echo 'UNFIXABLE: the guide was never written'"), "runs-per-day = 2");
    blog.heal();
    blog.assert_bug(BUG, "blocked", "the guide was never written");
    assert!(blog.source("a") == BROKEN && !history(&blog, BUG).contains("round"));
}

#[test]
fn each_daily_cap_stops_the_lane() {
    for (fixer, cap, rounds) in [
        ("", "runs-per-day = 2", 2),
        ("echo COST: 0.4", "cost-per-day = 1", 3),
        ("sleep 600", "time-per-day = '1s'", 0),
    ] {
        let blog = blog(fixer, cap);
        for _ in 0..2 {
            blog.heal();
            blog.assert_bug(BUG, "waiting", cap.split(' ').next().unwrap());
            assert_eq!(history(&blog, BUG).matches("\nround ").count(), rounds, "{cap}");
        }
    }
}

#[test]
fn a_link_that_redirects_may_get_only_its_final_address() {
    let blog = Blog::new();
    blog.server.answer("/gone/", 301, "/guide/");
    blog.post("a", BROKEN).post("guide", "# The guide\n\nTake a map, and tell someone where you are going.\n");
    script(&blog, "fix.sh", REPAIR);
    blog.configure("heal", &format!("{LANE}verify = ['true']\n[rules]\nenable = ['moved-link']")).sweep();
    blog.heal();
    blog.assert_bug("moved-link: /a/", "blocked", "may not be changed, except to lead to");
    assert_eq!(blog.source("a"), BROKEN);
    script(&blog, "fix.sh", &REPAIR.replace("about", "guide"));
    blog.run(&["bugs", "retry", "1"]).exits(0);
    assert_eq!(blog.heal(), ["healed moved-link: /a/"]);
}
