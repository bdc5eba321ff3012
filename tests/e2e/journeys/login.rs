use serde_json::json;

use super::*;
use crate::support::wordpress::WordPress;

fn assert_nowhere(secret: &str, project: &Project, ran: &CommandOutput) {
    assert!(!format!("{ran:?}").contains(secret), "{ran:#?}");
    for file in walkdir::WalkDir::new(project.root()).into_iter().flatten().filter(|file| file.path().is_file()) {
        assert!(!String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).contains(secret), "{file:?}");
    }
}

#[test]
fn a_login_lets_a_sweep_read_a_private_post_on_wordpress() {
    let site = WordPress::start();
    let private = site.insert(json!({
        "post_name": "plans", "post_title": "Plans", "post_status": "private", "post_content": "<p>A new cafÃ©.</p>"
    }));
    site.post("open", "<p>See <a href=\"/blog/plans/\">our plans</a>.</p>");
    let mut project = Project::new();
    project.write(
        "sitemend.toml",
        format!(
            r##"url = "{}"
            crawl.external = false
            render.mode = "never"
            [[journey]]
            name = "login"
            login = true
            start = "/wp-login.php"
            steps = [
              {{ fill = "#user_login", value = "editor" }},
              {{ fill = "#user_pass", value = {{ env = "WP_PASSWORD" }} }},
              {{ click = "#wp-submit" }},
              {{ expect = "Howdy, editor" }},
            ]"##,
            site.url
        ),
    );
    project.env = vec![("WP_PASSWORD".into(), "editor-login".into())];
    let ran = sweep(&project).exits(1);
    assert!(ran.findings().contains(&"encoding-artifact /blog/plans/".into()), "{ran:#?}");
    assert!(ran.findings().iter().all(|finding| finding.starts_with("encoding-artifact")), "{ran:#?}");
    assert_nowhere("editor-login", &project, &ran);
    assert_nowhere("wordpress_logged_in", &project, &ran);
    assert_eq!(site.php(&format!("return get_post_meta({}, '_edit_lock');", private.id)), json!([]));

    // To a stranger the post is a 404: that is neither a dead link nor the end of its bug.
    project.env = vec![("WP_PASSWORD".into(), "not-the-password".into())];
    let ran = sweep(&project);
    assert_nowhere("not-the-password", &project, &ran);
    assert_eq!((&ran.json()["bugs"]["resolved"], &ran.json()["summary"]["complete"]), (&json!(0), &json!(false)));
    assert_eq!(failure(ran, "/wp-login.php")["step"], 4);
}

const CODE: &str = r#"
[[journey]]
name = "code"
start = "/enter"
timeout = "1s"
steps = [{ fill = "input", value = { env = "CODE" } }, { click = "button" }, { expect = "Welcome" }]
"#;

#[test]
fn a_secret_that_the_page_repeats_is_in_no_report_state_or_screenshot() {
    let host = ScriptedHost::start(
        r#""/" = "Home"
        "/enter" = '''<input id=code><button onclick="out.textContent = `Wrong: ${code.value}`">Send</button><p id=out></p>'''"#,
    );
    let mut project = project(&host, CODE);
    let pictures = ["first-secret", "other-hidden"].map(|secret| {
        project.env = vec![("CODE".into(), secret.into())];
        let ran = sweep(&project);
        assert_nowhere(secret, &project, &ran);
        std::fs::read(failure(ran, "/enter")["screenshot"].as_str().unwrap()).unwrap()
    });
    assert!(pictures[0] == pictures[1], "the screenshot depends on the secret");

    host.set(
        r#""/enter" = "<form action=/in><input name=code><button>Send</button></form>"
        "/in?*" = "<p>Welcome to the cafÃ©, {path}</p><a href='/again{path}'>Again</a>""#,
    );
    let ran = sweep(&project);
    assert_eq!(ran.findings(), ["encoding-artifact /in?code=REDACTED"]);
    assert_nowhere("other-hidden", &project, &ran);
}

#[test]
fn neither_a_secret_nor_the_session_goes_to_another_site() {
    let (host, other) = (ScriptedHost::empty(), ScriptedHost::start("'/*' = 'Welcome'"));
    host.name("other", &other.origin);
    host.set(
        r#""/" = [{ if-header = { cookie = "session=open" }, body = "<a href={other}/linked>Out</a>" }, { status = 401 }]
        "/enter" = "<form method=post action={other}/in><input name=code><button>Send</button></form>"
        "/login" = "<form method=post action=/session><button>Log in</button></form>"
        "/session" = { status = 303, headers = { location = "/", set-cookie = "session=open; HttpOnly" } }"#,
    );
    let login = "[[journey]]\nname = 'in'\nstart = '/login'\nlogin = true\nsteps = [{ click = 'button' }]";
    let mut project = project(&host, &format!("{CODE}{login}"));
    project.env = vec![("CODE".into(), "first-secret".into())];
    let report = sweep(&project).exits(0).json();
    assert!(report["unverified"][0]["reason"].as_str().unwrap().contains("`trust`"), "{report}");
    assert!(other.requests("/in").is_empty());
    assert!(!other.requests("/linked")[0].headers.contains_key("cookie"));

    project.write("sitemend.toml", format!("url = '{}'\n{CODE}trust = ['{}']\n{login}", host.origin, other.origin));
    clean_sweep(&project);
    assert_eq!(other.requests("/in").len(), 1);
}

#[test]
fn an_excerpt_that_ends_within_a_secret_shows_none_of_it() {
    let host = ScriptedHost::start(
        r#""/" = "<p>Our cafÃ© greets its newest guest, walnut heron tundra violet anvil, today.</p>"
        "/enter" = "<input><button onclick='out.textContent = `Welcome`'>Send</button><p id=out></p>""#,
    );
    let mut project = project(&host, CODE);
    project.env = vec![("CODE".into(), "walnut heron tundra violet anvil".into())];
    let ran = sweep(&project).exits(1);
    assert_eq!(ran.json()["findings"][0]["occurrences"][0]["excerpt"], "Our cafÃ© greets its newest guest, REDACTED…");
    assert_nowhere("walnut", &project, &ran);
}
