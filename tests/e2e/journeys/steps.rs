use super::*;

#[test]
fn a_journey_uses_real_input_and_its_last_page_is_linted() {
    let host = ScriptedHost::start(&shop(
        "<button class=go>Search</button><script>for (const type of ['input', 'change', 'click'])
           addEventListener(type, (event) => { if (!event.isTrusted) document.forms[0].action = '/faked'; })</script>",
    ));
    host.set(
        r#""/search?q=tripod&sort=new" = "<p>3 results for the cafÃ©</p><a href=/gone>Tripod</a> <a href=#x>Up</a>""#,
    );
    let project = project(&host, SEARCH);
    let ran = project.run(&["audit", "--format=json"]).exits(1);
    assert_eq!(ran.findings(), ["dead-link /search?q=tripod&sort=new", "encoding-artifact /search?q=tripod&sort=new"]);
    assert_eq!(ran.json()["findings"][0]["occurrences"].as_array().unwrap().len(), 1);
    assert!(!project.path(".sitemend").exists());
}

#[test]
fn a_step_waits_for_its_element_and_finds_a_replaced_one_again() {
    let host = ScriptedHost::start(
        r#""/" = '''<div id=box></div><div id=veil style="position:fixed;inset:0"></div><p id=out></p><script>
          const button = (state) => box.innerHTML = `<button class=go ${state} onclick="out.append('Clicked.')">Go</button>`;
          setTimeout(() => button('hidden'), 500); setTimeout(() => button('disabled'), 900);
          setTimeout(() => { const churn = setInterval(button, 5, ''); setTimeout(clearInterval, 600, churn); }, 1300);
          setTimeout(() => veil.remove(), 2200);</script>'''"#,
    );
    let steps = "[[journey]]\nname = 'late'\ntimeout = '60s'\nsteps = [{ click = '.go' }, { expect = 'Go Clicked.' }]";
    clean_sweep(&project(&host, steps));
}

#[test]
fn each_failure_has_its_type_its_step_and_a_screenshot() {
    let host = ScriptedHost::start(
        r#""/" = "<p>Shop</p>"
        "/none" = "<p>Nothing to click.</p>"
        "/two" = "<button class=go>One</button><button class=go>Two</button>"
        "/off" = "<button class=go disabled>One</button>"
        "/crash" = "<form method=post action=/500><button class=go>One</button></form>"
        "/500" = { status = 500 }
        "/churn" = '''<p id=box></p><script>(function again() {
            box.innerHTML = '<button class=go>One</button>'; requestAnimationFrame(again); })()</script>'''"#,
    );
    let kinds = [
        ("churn", "detached"),
        ("crash", "broken-page"),
        ("none", "not-found"),
        ("off", "timed-out"),
        ("two", "ambiguous"),
    ];
    let journey = |name| {
        format!("[[journey]]\nname = '{name}'\nstart = '/{name}'\ntimeout = '1s'\nsteps = [{{ click = '.go' }}]\n")
    };
    let project = project(&host, &kinds.map(|(name, _)| journey(name)).concat());
    let ran = sweep(&project).exits(1);
    assert_eq!(ran.findings(), kinds.map(|(name, _)| format!("reader-error /{name}")), "{ran:#?}");
    for (finding, (_, kind)) in ran.json()["findings"].as_array().unwrap().iter().zip(kinds) {
        let found = &finding["occurrences"][0];
        assert_eq!((found["failure"].as_str(), found["step"].as_u64()), (Some(kind), Some(1)), "{found}");
        assert!(found["message"].as_str().unwrap().contains("step 1 (click = \".go\")"), "{found}");
        assert!(std::fs::read(found["screenshot"].as_str().unwrap()).unwrap().starts_with(b"\x89PNG"));
    }
    assert_eq!(host.requests("/500").len(), 1, "a form is never sent twice");
}

#[test]
fn only_the_journey_can_prove_its_bugs_gone() {
    let host = ScriptedHost::start(&shop("<button class=go>Search</button>"));
    host.set(r#""/search?q=tripod&sort=new" = "<p>No results</p>""#);
    let project = project(&host, SEARCH);
    assert_eq!(failure(sweep(&project), "/")["step"], 4);
    assert_eq!(project.run(&["heal", "--dry-run", "--format=json"]).json()["bugs"][0]["rule"], "reader-error");

    host.set(&shop("<button class=go>Search</button>"));
    let config = project.read("sitemend.toml");
    project.write("sitemend.toml", format!("{config}[render]\nchrome = '/no/such/chrome'"));
    let report = sweep(&project).exits(0).json();
    assert!(report["unverified"][0]["reason"].as_str().unwrap().contains("the journey `search` did not run"));
    assert_eq!(report["bugs"]["resolved"], 0);
    project.write("sitemend.toml", config);
    assert_eq!(clean_sweep(&project)["bugs"]["resolved"], 1);
}

#[test]
fn a_mistake_in_a_journey_is_refused_before_any_request() {
    let host = ScriptedHost::empty();
    for (journey, words) in [
        ("steps = [{ fill = '#q' }]", "has no `value`"),
        ("steps = [{ click = 'a', expect = 'b' }]", "exactly one of"),
        ("steps = [{ clik = 'a' }]", "did you mean `click`?"),
        ("steps = [{ click = 'a >' }]", "not a CSS selector"),
        ("steps = []", "from 1 to 200 steps"),
        ("steps = [{ fill = 'a', value = { env = 'NOT_SET_HERE' } }]", "NOT_SET_HERE is not set"),
        ("start = '//localhost:1/'\nsteps = [{ click = 'a' }]", "does not start on"),
        ("steps = [{ click = 'a' }]\n[[journey]]\nname = 'a'\nsteps = [{ click = 'a' }]", "two journeys are named"),
    ] {
        sweep(&project(&host, &format!("[[journey]]\nname = 'a'\n{journey}"))).refuses(&[words]);
    }
    assert!(host.requests("*").is_empty());
}
