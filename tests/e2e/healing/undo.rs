//! Taking repairs back.

use crate::support::blog::Blog;
use crate::support::ledger::LedgerCommands;

const BROKEN: &str = "\u{feff}The [cafÃ©](/gone/) is [ours]({site}/about/).\r\n";

fn healed() -> Blog {
    let blog = Blog::new();
    blog.post("a", BROKEN).sweep();
    blog.run(&["heal"]).exits(0);
    assert_eq!(blog.source("a"), "\u{feff}The café is [ours](/about/).\r\n");
    blog
}

#[test]
fn repairs_of_one_document_are_undone_in_any_order_to_the_exact_bytes() {
    for order in [["1", "2", "3"], ["2", "3", "1"], ["3", "1", "2"]] {
        let blog = healed();
        order.iter().for_each(|id| _ = blog.run(&["undo", id]).exits(0));
        assert_eq!(blog.source("a"), BROKEN);
        blog.run(&["undo", "1"]).refuses(&["no repair to undo"]);
    }
}

#[test]
fn the_healer_does_not_redo_what_a_person_undid() {
    let blog = healed();
    blog.run(&["undo", "--run", "1"]).refuses(&["no repair to undo"]);
    blog.run(&["undo", "--run", "2"]).exits(0);
    blog.sweep();
    blog.run(&["bugs", "retry", "--all"]).exits(0);
    blog.heal();
    assert_eq!(blog.source("a"), BROKEN);

    blog.post("a", &format!("{BROKEN}And [this](/lost/).")).sweep();
    blog.heal();
    blog.assert_bug("dead-link: /a/", "blocked", "a person undid");
    assert_eq!(blog.source("a"), format!("{BROKEN}And this."));
    blog.run(&["bugs", "retry", "1"]).exits(0);
    assert_eq!(blog.heal(), ["healed dead-link: /a/"]);
}

#[test]
fn undo_keeps_later_edits_on_the_same_line_and_elsewhere() {
    let edit = |text: &str| text.replace(" is ", " is really ") + "\r\nA person's new line.\r\n";
    for order in [&[&["undo", "--run", "2"][..]][..], &[&["undo", "1"], &["undo", "3"], &["undo", "2"]]] {
        let blog = healed();
        blog.post("a", &edit(&blog.source("a")));
        order.iter().for_each(|command| _ = blog.run(command).exits(0));
        assert_eq!(blog.source("a"), edit(BROKEN));
    }
}

#[test]
fn undo_never_overwrites_an_edit_of_the_same_text() {
    let blog = healed();
    let edited = "\u{feff}The bar is [ours](/about/#us).\r\n";
    blog.post("a", edited);
    for what in [&["undo", "3"][..], &["undo", "--run", "2"]] {
        assert!(blog.run(what).exits(1).stdout.contains("has been edited since"));
        assert_eq!(blog.source("a"), edited);
    }
    blog.assert_bug("dead-link: /a/", "healed", "");
}

#[test]
fn undo_does_not_guess_between_a_paragraph_and_its_copy() {
    let blog = Blog::new();
    blog.post("a", "Read [the guide](/gone/) before you start.\n\n").sweep();
    blog.run(&["heal"]).exits(0);
    let edited = blog.source("a").repeat(2);
    blog.post("a", &edited);
    assert!(blog.run(&["undo", "1"]).exits(1).stdout.contains("more than one place"));
    assert_eq!(blog.source("a"), edited);
}

#[test]
fn an_undo_names_the_later_repair_that_is_in_its_way() {
    let blog = Blog::new();
    let broken = "See [this]({site}/gone/).\n";
    blog.post("a", broken).sweep();
    blog.run(&["heal", "2"]).exits(0);
    blog.run(&["heal", "1"]).exits(0);
    assert!(blog.run(&["undo", "2"]).exits(1).stdout.contains("First run `sitemend undo 1`"));
    blog.run(&["undo", "2", "1"]).exits(0);
    assert_eq!(blog.source("a"), broken);
}
