//! Every command gives the same number of things to fix, and a dry run shows all that would be written.

use crate::support::blog::{Blog, BlogServer};
use crate::support::ledger::LedgerCommands;

#[test]
fn sweep_bugs_heal_and_doctor_count_alike_though_a_cause_has_two_statuses() {
    let (blog, elsewhere) = (Blog::new(), BlogServer::other_host());
    blog.configure_as_default("");
    blog.post("a", "See [this](/gone/).\n")
        .post("b", &format!("See [this](/gone/) and [that]({}/x).\n", elsewhere.origin));
    assert!(blog.run(&["sweep"]).stdout.contains("\n2 things to fix on 2 pages. "));
    assert_eq!(blog.heal(), ["blocked dead-link: /a/", "waiting dead-link: /b/"]);
    for command in ["sweep", "heal", "bugs", "doctor"] {
        let said = blog.run(&[command]).stdout;
        assert!(said.contains("2 things to fix on 2 pages, of which 1 needs your decision"), "{command}: {said}");
    }
    assert_eq!(blog.run(&["bugs"]).stdout.matches("[dead-link]").count(), 2);
    assert_eq!(blog.json(&["bugs"])["things_to_fix"], 2);
}

#[test]
fn a_dry_run_goes_past_the_limit_of_one_run_and_says_so() {
    let blog = Blog::new();
    blog.configure_as_default("[heal]\ndispatch-limit = 2");
    for name in ["a", "b", "c"] {
        blog.post(name, "A cafÃ©.\n");
    }
    blog.sweep();
    let said = blog.run(&["heal", "--dry-run"]).stdout;
    assert!(said.matches("+ A café.").count() == 3 && said.contains("sitemend heal --limit 3"), "{said}");
    assert!(blog.run(&["heal", "--dry-run", "--limit", "1"]).stdout.contains("1 change would be made"));
}
