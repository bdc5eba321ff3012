//! `bugs accept -i`, on a real pseudo-terminal.

use crate::support::blog::Blog;
use crate::support::candidates::{A, B, blog_with_candidates, likely, suggest};
use crate::support::ledger::LedgerCommands;
use crate::support::terminal::Terminal;

const PROMPT: &str = "write? ";

fn at_first_question(blog: &Blog) -> (Terminal, String) {
    let mut terminal = Terminal::run(blog.command(&["bugs", "accept", "-i"]));
    let question = terminal.wait_for(PROMPT);
    (terminal, question)
}

fn answer(terminal: &mut Terminal, keys: &str) -> String {
    terminal.press(keys);
    terminal.wait_for(PROMPT)
}

fn totals_after(terminal: &mut Terminal, keys: &str) -> String {
    terminal.press(keys);
    terminal.wait_for("write nothing? ")
}

#[test]
fn a_typed_word_answers_one_question_and_nothing_is_written_unconfirmed() {
    let blog = blog_with_candidates();
    let (mut terminal, _) = at_first_question(&blog);
    assert!(answer(&mut terminal, "ignore\r").contains("[2/3]"));
    assert!(answer(&mut terminal, "s").contains("[3/3]"));
    assert!(totals_after(&mut terminal, "rw").contains("In all: 0 links to repoint, 1 to remove, 2 to ignore."));
    assert!(answer(&mut terminal, "y\rb").contains("[3/3]"));
    totals_after(&mut terminal, "r");
    terminal.press("\x04");
    assert!(terminal.exits(2).contains("Nothing was written"));
    assert_eq!([blog.source("a"), blog.source("b")], [A, B]);
}

#[test]
fn removal_is_not_offered_where_it_is_never_made_and_an_order_for_it_blocks_nothing() {
    let blog = Blog::new();
    blog.post("a", "See [this](/about/#lost).\n\n![A picture](/lost.png)\n").configure_as_default("").sweep();
    blog.server.answer("/found.png", 200, "{}");
    for target in ["/about/#lost", "/lost.png"] {
        blog.run(&["bugs", "fix", "--target", target, "--unlink"]).exits(1);
    }
    suggest(&blog, &[("#lost", likely(&blog, &["/about/"])), ("/lost.png", likely(&blog, &["/found.png"]))]);
    let (mut terminal, mut screen) = at_first_question(&blog);
    screen += &answer(&mut terminal, "rs");
    assert!(screen.contains("? skip\n") && screen.contains("[2/2]") && !screen.contains("[r]emove"), "{screen}");
    terminal.press("q");
    terminal.exits(1);
    blog.run(&["bugs", "accept", "--all"]).exits(0);
    assert_eq!(blog.source("a"), "See [this](/about/).\n\n![A picture](/found.png)\n");
}

#[test]
fn each_cause_takes_one_key_and_all_are_written_in_one_run() {
    let blog = blog_with_candidates();
    let (mut terminal, mut screen) = at_first_question(&blog);
    // Enter, a third candidate, F3 and a letter that is not offered mean nothing, and nor does Alt-Y.
    screen += &answer(&mut terminal, "\r3\x1b[13~x\x1by2");
    screen += &answer(&mut terminal, "i");
    insta::assert_snapshot!(screen.trim(), @r#"
    [1/3] /one/: 404 Not Found dead-link
      On /a/ and 1 other page:
         Read [the guide] first.
      1. /tripods/ "A title" (candidate: it looks alike)
         Three legs are enough.
      2. /lenses/ "A title" (candidate: it looks alike)
         One lens will do.
    [1-2] accept, [y] the first, [s]kip, [r]emove, [i]gnore, [q]uit and write? accept /lenses/

    [2/3] /two/: 404 Not Found dead-link
      On /a/:
         Then [this], and that.
      1. /lenses/ "A title" (candidate: it looks alike)
         One lens will do.
    [y] accept, [s]kip, [r]emove, [i]gnore, [b]ack, [q]uit and write? ignore

    [3/3] /three/: 404 Not Found dead-link
      On /a/:
         Then this, and [that].
      Removal is suggested: its text is nowhere now
    [s]kip, [r]emove, [i]gnore, [b]ack, [q]uit and write?
    "#);
    assert_eq!(blog.source("a"), A);
    assert!(totals_after(&mut terminal, "yr").contains("In all: 2 links to repoint, 1 to remove, 1 to ignore."));
    terminal.press("w");
    let end = terminal.exits(0);
    assert!(end.contains("Ignored: 1 link.") && end.contains("2 changes: 2 links repointed, 1 removed"), "{end}");
    assert_eq!(blog.source("a"), A.replace("/one/", "/lenses/").replace("[that](/three/)", "that"));
    assert_eq!(blog.bug("dead-link: /a/")["occurrences"][1]["fate"], "ignored");
}

#[test]
fn quitting_or_the_end_of_input_writes_what_was_decided() {
    for end in ["q", "\x04"] {
        let blog = blog_with_candidates();
        let (mut terminal, _) = at_first_question(&blog);
        for key in ["y", "b", "s", "Y"] {
            answer(&mut terminal, key);
        }
        totals_after(&mut terminal, end);
        terminal.press("w");
        assert!(terminal.exits(1).contains("Left undecided: 2 causes."));
        assert_eq!([blog.source("a"), blog.source("b")], [A.replace("/two/", "/lenses/"), B.into()]);
    }
}

#[test]
fn an_interrupt_writes_nothing_and_says_so() {
    let blog = blog_with_candidates();
    for is_by_key in [true, false] {
        let (mut terminal, _) = at_first_question(&blog);
        answer(&mut terminal, "y");
        if is_by_key {
            terminal.press("\x03")
        } else {
            terminal.terminate()
        }
        let end = terminal.exits(2);
        assert!(end.contains("1 decision") && end.contains("Nothing was written"), "{end}");
    }
    assert_eq!([blog.source("a"), blog.source("b")], [A, B]);
}

#[test]
fn an_answer_holds_only_for_the_address_that_was_shown() {
    let blog = blog_with_candidates();
    let (mut terminal, _) = at_first_question(&blog);
    suggest(&blog, &[("/one/", likely(&blog, &["/about/"]))]);
    answer(&mut terminal, "y");
    totals_after(&mut terminal, "q");
    terminal.press("w");
    assert!(terminal.exits(1).contains("Skipped 2 links, as the address that was shown is no longer a candidate"));
    assert_eq!([blog.source("a"), blog.source("b")], [A, B]);
}

#[test]
fn a_page_that_cannot_be_read_leaves_title_and_evidence_and_no_page_moves_the_cursor() {
    let blog = blog_with_candidates();
    blog.server.answer("/a/", 404, "Gone");
    blog.server.answer("/tripods/", 404, "Gone");
    blog.server.answer("/lenses/", 200, "<p>One\u{1b}[2J lens\u{202e}");
    let (_, question) = at_first_question(&blog);
    let expected = "other page\n  1. /tripods/ \"A title\" (candidate: it looks alike)\n  2. ";
    assert!(question.contains(expected) && question.contains(r"One\u{1b}[2J lens\u{202e}"), "{question}");
}

#[test]
fn it_asks_nothing_without_a_terminal_or_where_nothing_may_be_written() {
    let blog = blog_with_candidates();
    blog.run(&["bugs", "accept", "-i"]).refuses(&["needs a terminal", "--all"]);
    let refusal = Terminal::run(blog.configure("detect", "").command(&["bugs", "accept", "-i"])).exits(2);
    assert!(refusal.starts_with("error: this site is in `detect` mode"), "{refusal}");
}
