use super::read;
use crate::support::command::Project;
use crate::support::host::ScriptedHost;

/// The rule that the manual has a newcomer write.
fn rule_from_the_manual() -> String {
    read("docs/guides/writing-rules.md").split("```toml\n").nth(1).unwrap().split("```").next().unwrap().into()
}

#[test]
fn a_newcomer_gets_from_nothing_to_a_tested_rule() {
    let project = Project::new();
    project.run(&["rules", "new", "price-format"]).exits(0);
    assert!(project.run(&["rules", "test", "rules/price-format.toml"]).exits(0).stdout.contains("1 rule passed"));
    project.write("rules/price-format.toml", rule_from_the_manual());
    project.run(&["rules", "new", "price-format"]).refuses(&["exists already"]);
    assert!(project.run(&["rules", "test"]).exits(0).stdout.contains("ok     price-format"));
    assert!(project.run(&["rules", "explain", "price-format"]).exits(0).stdout.contains("Has safe repairs"));

    project.write("draft.md", "It costs 40 USD, or `40 USD` in code.\n");
    project.run(&["lint", "draft.md", "--url=https://example.com/shop/a", "--rules=rules", "--fix"]).exits(0);
    assert_eq!(project.read("draft.md"), "It costs $40, or `40 USD` in code.\n");
}

#[test]
fn an_example_that_lies_fails_the_test() {
    let project = Project::new();
    for (true_part, lie, complaint) in [
        ("fixed = \"<p>It costs $40", "fixed = \"<p>It costs $41", "repaired: <p>It costs $40"),
        ("<code>40 USD</code>", "40 USD", "[[pass]] 1: it should pass"),
        ("USD\\b'", "EUR\\b'", "[[fail]] 1: the rule should report it"),
    ] {
        project.write("mine/price-format.toml", rule_from_the_manual().replace(true_part, lie));
        let printed = project.run(&["rules", "test", "--rules", "mine"]).exits(1).stdout;
        assert!(printed.contains(complaint), "{printed}");
    }
}

#[test]
fn a_new_rule_may_not_take_another_name_of_a_fixed_one() {
    let project = Project::new();
    project.run(&["rules", "new", "broken-link"]).refuses(&["dead-link"]);
    project.run(&["rules", "new", "../up"]).refuses(&["cannot name a rule"]);
    assert!(!project.path("rules").exists());
    project.write("mine/mojibake.toml", rule_from_the_manual());
    project.run(&["rules", "list", "--rules=mine"]).refuses(&["mojibake.toml", "encoding-artifact"]);
}

#[test]
fn the_pack_is_off_until_asked_for_and_compares_pages() {
    let site = ScriptedHost::start(
        r#"
        "/" = '<a href="/a">a</a> <a href="/b">b</a> <img src="data:,">'
        "/a" = { raw = "<title>Twin</title><h1>One</h1><p>Words of the first page." }
        "/b" = { raw = "<title>Twin</title><h1>Two</h1><p>Other words, on the second." }
        "#,
    );
    let project = Project::new();
    let audit = |settings: &str| {
        project.write("sitemend.toml", format!("url = '{}'\n[rules]\n{settings}", site.origin));
        project.run(&["audit", &site.origin, "--format=json"]).findings()
    };
    assert_eq!(audit(""), [""; 0]);
    assert_eq!(audit("enable = ['image-alt']"), ["image-alt /"]);
    assert_eq!(audit("pack = true\ndisable = ['meta-description']"), ["image-alt /", "page-title /a", "page-title /b"]);
}
