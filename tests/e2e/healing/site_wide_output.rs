//! A cause on every page takes a few lines of each command's output.

use crate::snapshot::assert_snapshot;
use crate::support::blog::Blog;
use crate::support::ledger::{LedgerCommands, statuses};

#[test]
fn a_link_in_the_footer_of_every_page_is_listed_in_a_few_lines() {
    let blog = Blog::new();
    blog.configure_as_default("[redirects]\n'/old-menu/' = '/about/'");
    blog.server.state().footer = "<a href=/old-menu/>Menu</a>".into();
    for number in 10..49 {
        let own_link =
            if number == 10 || number == 30 { format!("See [the map](/map-{number}/).") } else { String::new() };
        blog.post(&format!("p{number}"), &format!("# Walk {number}\n\nWe walked {number} miles. {own_link}\n"));
    }
    blog.sweep();

    let commands: [&[&str]; 4] = [&["heal", "--dry-run"], &["heal"], &["bugs"], &["bugs", "--target", "/old-menu/"]];
    let mut printed = String::new();
    for command in commands {
        let output = blog.run(command).stdout;
        assert!(output.lines().count() < 40 && output.contains(" more pages, which "), "{output}");
        printed += &format!("$ sitemend {}\n{output}\n", command.join(" "));
    }
    assert_snapshot("site-wide-cause", &printed);

    let in_full = blog.run(&["bugs", "--target", "/old-menu/", "--full"]).exits(0).stdout;
    assert_eq!(in_full.lines().filter(|line| line.starts_with("  #")).count(), 40);
    assert_eq!(statuses(&blog.json(&["bugs", "--target", "/old-menu/"])).len(), 40);
    assert_eq!(blog.run(&["bugs", "ignore", "--target", "/old-menu/"]).exits(0).stdout.lines().count(), 5);
}
