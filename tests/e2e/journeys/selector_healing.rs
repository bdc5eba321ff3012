use super::*;

#[test]
fn a_renamed_button_is_healed_and_reported_and_a_removed_one_is_not_replaced() {
    let other = "<button formaction=/wipe>Delete everything</button>";
    let host = ScriptedHost::start(&shop(&format!("<button class=go>Search</button>{other}")));
    let project = project(&host, SEARCH);
    let config = project.read("sitemend.toml");
    assert_eq!(healed(&clean_sweep(&project)), [""; 0]);

    host.set(&shop(&format!("{other}<div><button class='css-1x2y3z find'>Search now</button></div>")));
    for _ in 0..2 {
        let report = clean_sweep(&project);
        assert_eq!(healed(&report), [".go .find"]);
        let entry = &report["healed_selectors"][0];
        assert_eq!(entry["change"], "click = \".find\"");
        assert!(config.lines().nth(entry["line"].as_u64().unwrap() as usize - 1).unwrap().contains("\".go\""));
    }
    assert_eq!(project.read("sitemend.toml"), config);

    host.set(&shop(other));
    assert_eq!(failure(sweep(&project), "/")["failure"], "not-found");
    host.set(&shop("<button class=a>Search now</button><button class=b>Search now</button>"));
    assert_eq!(failure(sweep(&project), "/")["failure"], "ambiguous");
    assert!(host.requests("/wipe*").is_empty());
}

#[test]
fn a_healed_selector_whose_outcome_fails_is_not_kept() {
    let host = ScriptedHost::start(&shop("<button class=go>Search</button>"));
    let project = project(&host, SEARCH);
    clean_sweep(&project);
    host.set(&shop("<button class=renamed>Search</button>"));
    host.set(r#""/search?q=tripod&sort=new" = "<p>Nothing found</p>""#);
    let ran = sweep(&project);
    assert_eq!(healed(&ran.json()), [""; 0]);
    assert!(failure(ran, "/")["hint"].as_str().unwrap().contains(".renamed"));
    assert!(!project.run(&["export"]).exits(0).stdout.contains("\"healed\":\".renamed\""));
}

const VALUES: &str = r#"
[[counter]]
pages = ["/"]
select = ".total"
equals = { count = "li" }

[[freshness]]
pages = ["/", "/new"]
select = ".verified"
max-age = "7d"
"#;

fn catalogue(total: &str, stamp: &str) -> String {
    let body = format!(
        "<p><b>9</b> brands</p><p>{total}</p><ul><li>A<li>B</ul><p>Published <i>1 May 2020</i></p><p>{stamp}</p>"
    );
    format!("'/' = '{body}'")
}

#[test]
fn counters_and_stamps_heal_on_streamed_pages_and_still_find_faults() {
    let host =
        ScriptedHost::start(&catalogue("<b class=total>2</b> models", "Verified <i class=verified>2 days ago</i>"));
    let first = project(&host, VALUES);
    assert_eq!(clean_sweep(&first)["summary"]["rendered"], 0);

    // The fingerprints travel with the ledger.
    let project = project(&host, VALUES);
    project.write("ledger.jsonl", first.run(&["export"]).exits(0).stdout).run(&["import", "ledger.jsonl"]).exits(0);
    host.set(&catalogue(
        "<em class=sum>2</em> models <a href=/new>New</a>",
        "Verified <time class=seen>1 day ago</time>",
    ));
    host.set("'/new' = '<p>Published <i>1 May 2020</i></p><p>Verified <time class=seen>1 day ago</time></p>'");
    let state = project.read(".sitemend/selectors.json");
    assert_eq!(healed(&project.run(&["audit", "--format=json"]).exits(0).json()), [".total .sum", ".verified .seen"]);
    assert_eq!(project.read(".sitemend/selectors.json"), state);
    assert_eq!(healed(&clean_sweep(&project)), [".total .sum", ".verified .seen"]);
    assert!(project.run(&["sweep"]).exits(0).stdout.contains("sitemend.toml:5, write: select = \".sum\""));

    host.set(&catalogue("<em class=sum>5</em> models", "Verified <time class=seen>3 weeks ago</time>"));
    assert_eq!(sweep(&project).findings(), ["counter-sanity /", "freshness /"]);

    host.set(&catalogue("", ""));
    let report = sweep(&project).exits(1).json();
    assert!(report["unverified"][0]["reason"].as_str().unwrap().contains("no element is like"), "{report}");
    assert_eq!(report["findings"][0]["detail"], "the stamp `.verified` is missing");
    assert_eq!(healed(&report), [""; 0]);
}

#[test]
fn healing_can_be_switched_off() {
    let host =
        ScriptedHost::start(&catalogue("<b class=total>2</b> models", "Verified <i class=verified>2 days ago</i>"));
    let project = project(&host, &format!("{VALUES}[selectors]\nheal = false"));
    clean_sweep(&project);
    host.set(&catalogue("<b class=total>2</b> models", "Verified <i class=seen>2 days ago</i>"));
    assert_eq!(sweep(&project).findings(), ["freshness /"]);
}
