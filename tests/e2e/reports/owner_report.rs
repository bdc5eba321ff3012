//! `sitemend report`, for the person whose site it is.

use crate::snapshot::assert_snapshot;
use crate::support::blog::Blog;
use crate::support::ledger::LedgerCommands;

const SETTINGS: &str =
    "[redirects]\n'/old-shop/' = '/shop/'\n[report]\nsender = 'Fern & Co'\nsite-name = 'Slow Shutter'\n";

/// A blog that was swept and healed. The pages' paths tell nothing of their titles.
fn healed_blog() -> Blog {
    let blog = Blog::new();
    blog.post("shop", "# Our shop\n\nPrints of every size.\n")
        .post("p1", "# A week in Lisbon\n\nWe sat at the cafÃ© on the square for most of the day.\n")
        .post("p2", "# Prints\n\nBuy them in [the shop](/old-shop/).\n\n![A map of the coast](/map.png)\n")
        .post("p3", "# =1+1 \\<b>bold\\</b> | \\[a](b)\n\nSee [our workshops](/workshops/) for more.\n")
        .configure_as_default(SETTINGS);
    blog.sweep();
    blog.run(&["heal"]);
    blog
}

fn without_dates(text: &str) -> String {
    regex::Regex::new(r"\d{1,2} [A-Z][a-z]+( 20\d\d)?|20\d\d-\d\d-\d\d").unwrap().replace_all(text, "[day]").into()
}

#[test]
fn the_report_is_made_from_the_ledger_alone_in_each_format() {
    let blog = healed_blog();
    blog.age(72);
    blog.server.state().requests.clear();
    let style = regex::Regex::new("(?s)<style>.*</style>").unwrap();
    for (file, name) in
        [("r.md", "owner-report-markdown"), ("r.csv", "owner-report-csv"), ("r.html", "owner-report-html")]
    {
        blog.run(&["report", "--since", "10 days", "--output", file]).exits(0);
        let text = blog.read(file);
        let without_style = style.replace(&text, "");
        assert_snapshot(name, &without_dates(&without_style));
    }
    assert_eq!(blog.server.state().requests, [""; 0]);
    assert!(blog.read("r.csv").starts_with('\u{feff}'));
    assert_eq!(blog.run(&["report", "--since", "10d"]).exits(0).stdout, blog.read("r.html"));
    assert_eq!(blog.run(&["report", "--since", "10d", "--format", "md"]).exits(0).stdout, blog.read("r.md"));
}

#[test]
fn what_was_undone_or_came_before_the_period_is_not_mended() {
    let blog = healed_blog();
    let report = |since: &str| blog.run(&["report", "--format", "markdown", "--since", since]).exits(0).stdout;
    assert!(report("30d").contains("We made 2 changes") && report("30d").contains("the café on"));
    blog.run(&["undo", &blog.id("encoding-artifact: /p1/")]).exits(0);
    assert!(report("30d").contains("We made 1 change ") && !report("30d").contains("the café on"));
    blog.age(24 * 10);
    assert!(report("1 week").contains("We made no changes") && !report("1 week").contains("What we mended"));
}

#[test]
fn what_an_editor_has_put_back_is_not_mended() {
    let blog = Blog::new();
    let post = "# Lisbon\n\nWe sat at the cafÃ© with [the catalogue](/old/).\n";
    blog.post("p1", post).configure_as_default("[redirects]\n'/old/' = '/about/'").sweep();
    blog.heal();
    let report = || blog.run(&["report", "--format", "markdown"]).exits(0).stdout;
    assert!(report().contains("work again") && report().contains("Text that was corrected"), "{}", report());
    blog.post("p1", post).sweep();
    assert!(!report().contains("What we mended"), "{}", report());
}

#[test]
fn the_trend_counts_as_the_headline_does_and_leaves_out_what_is_ignored() {
    let blog = healed_blog();
    blog.run(&["bugs", "ignore", &blog.id("dead-link: /p3/"), "--reason", "meant"]).exits(0);
    blog.sweep();
    let counts = blog.rows("counts").remove(0);
    assert_eq!(counts.as_array().unwrap().iter().map(|one| one["things_to_fix"].clone()).collect::<Vec<_>>(), [4, 1]);
    let report = blog.run(&["report", "--format", "markdown"]).exits(0).stdout;
    assert!(report.contains("1 thing to fix, down from 4") && !report.contains("workshops"), "{report}");
}

#[test]
fn a_site_that_could_not_be_read_is_not_passed_off_as_checked() {
    let blog = healed_blog();
    blog.server.answer("/", 500, "Down");
    blog.run(&["sweep"]).exits(2);
    assert!(blog.run(&["report"]).exits(0).stdout.contains("Our latest check of the site could not be completed"));
}

#[test]
fn the_logo_is_within_the_page_and_must_be_a_picture() {
    let blog = healed_blog();
    blog.configure_as_default(&format!("{SETTINGS}logo = 'logo.svg'"));
    blog.run(&["report"]).refuses(&["cannot read the logo", "[report]"]);
    blog.write("logo.svg", "password = 1").run(&["report"]).refuses(&["is not a picture", "PNG"]);
    blog.write("logo.svg", "<svg>".repeat(300_000)).run(&["report"]).refuses(&["larger than 1 MB"]);
    let page = blog.write("logo.svg", "<svg/>").run(&["report"]).exits(0).stdout;
    assert!(page.contains(r#"<img src="data:image/svg+xml;base64,PHN2Zy8+""#), "{page}");
}

#[test]
fn what_cannot_be_reported_is_refused_with_the_next_step() {
    let blog = Blog::new();
    blog.run(&["report"]).refuses(&["nothing to report", "sitemend sweep"]);
    blog.run(&["report", "--since", "lately"]).refuses(&["--since `lately`", "30d"]);
    blog.run(&["report", "--output", "r.pdf"]).refuses(&["HTML, Markdown or CSV", "For a PDF"]);
    blog.run(&["report", "--format", "json"]).refuses(&["HTML, Markdown or CSV"]);
    blog.configure("heal", "[report]\nmail-to = 'client@example.com'");
    blog.run(&["daemon", "sitemend.toml", "--once"]).refuses(&["`mail-to`", "[notify.email]"]);
}

#[test]
fn a_repair_that_waits_for_approval_is_a_decision_and_is_not_mended() {
    let blog = Blog::new();
    blog.post("p1", "# Lisbon\n\nWe sat at the cafÃ© all day.\n").configure("review", "").sweep();
    let report = || blog.run(&["report", "--format", "markdown"]).exits(0).stdout;
    assert!(report().contains("We are looking into it."), "{}", report());
    blog.run(&["heal"]);
    assert!(
        report().contains("A correction is ready. May we make it?") && !report().contains("mended"),
        "{}",
        report()
    );
    blog.configure("detect", "").post("p2", "# Maps\n\n![A map](/map.png)\n").sweep();
    assert!(report().contains("2 things to fix") && !report().contains("looking into"), "{}", report());
}
