//! Rendering through the binary. `tests/cases/rendering.toml` has the cases that turn on the crawl's verdicts.

mod cleanup;
mod sampling;
mod stock_scripts;

use serde_json::Value;

use crate::support::command::{CommandOutput, Project};
use crate::support::host::ScriptedHost;

/// Returns a project with a time limit that a busy machine does not reach.
fn project(site: &ScriptedHost, settings: &str) -> Project {
    let project = Project::new();
    project.write("sitemend.toml", format!("url = '{}'\nrender.timeout = '2min'\n{settings}", site.origin));
    project
}

fn audit(site: &ScriptedHost, settings: &str, flags: &[&str]) -> CommandOutput {
    project(site, settings).run(&[&["audit", "--format", "json"], flags].concat())
}

fn rendered(ran: &CommandOutput) -> Value {
    ran.json()["summary"]["rendered"].take()
}

#[test]
fn auto_keeps_rendering_only_the_template_that_scripts_change() {
    let site = ScriptedHost::start(
        r#"
        "/" = '<a href=/shop/1>Shop</a> <a href=/blog/1>Blog</a>'
        "/shop/*" = '<a href=/shop/{next}>Next</a><div id=related></div><script src=/app.js></script>'
        "/shop/6" = 'The end'
        "/blog/*" = '<a href=/blog/{next}>Next</a><script src=/app.js></script>'
        "/blog/30" = 'The end'
        "/app.js" = { type = "text/javascript", raw = 'if (window.related) related.innerHTML = "<a href=/gone>Gone</a>"' }
        "#,
    );
    let ran = audit(&site, "", &[]).exits(1);
    assert_eq!(ran.findings(), [1, 2, 3, 4, 5].map(|page| format!("dead-link /shop/{page}")));
    assert_eq!(rendered(&ran), 5 + 3);
    // Once for all tabs, and once as a link to check.
    assert_eq!((site.requests("/app.js").len(), site.requests("/shop/3").len()), (2, 1));
}

#[test]
fn a_whole_browser_does_what_the_headless_shell_does() {
    let site = ScriptedHost::start(r#""/" = '<script>document.write("<a href=/gone>Gone</a>")</script>'"#);
    assert_eq!(audit(&site, "render.chrome = 'chromium'", &[]).exits(1).findings(), ["dead-link /"]);
}

#[test]
fn a_site_without_scripts_needs_no_chrome() {
    let site = ScriptedHost::start(r#""/" = '<script type="application/ld+json">{}</script>'"#);
    let ran = audit(&site, "render.chrome = '/no/such/chrome'", &[]).exits(0);
    assert_eq!((rendered(&ran), &ran.json()["notices"]), (0.into(), &Value::Array(vec![])));
}

#[test]
fn a_redirect_by_script_is_a_link_and_not_a_blank_page() {
    let site = ScriptedHost::start(
        r#"
        "/" = '<a href=/old>Old</a> <a href=/lost>Lost</a>'
        "/old" = { raw = '<script>location.replace("/new")</script>' }
        "/lost" = { raw = '<script>location.href = "/gone"</script>' }
        "/new" = '<p>Una cÃ¡mara.</p>'
        "#,
    );
    assert_eq!(audit(&site, "", &[]).exits(1).findings(), ["dead-link /lost", "encoding-artifact /new"]);
}

#[test]
fn the_browser_obeys_the_gate_and_counts_as_no_visit() {
    let (site, other) = (ScriptedHost::empty(), ScriptedHost::empty());
    site.name("other", &other.origin);
    site.set(
        r#"
        "/robots.txt" = { type = "text/plain", raw = "User-agent: *\nDisallow: /private/" }
        "/away" = { status = 302, headers = { Location = "{other}/redirected" } }
        "/" = '''<script src=/gtag/js></script><img src=/matomo.php?rec=1><script src={other}/a.js></script>
            <iframe src={other}/frame></iframe><script>
            for (const url of ["/private/data", "/logout", "/matomo.php", "/away", "{other}/data"]) fetch(url);
            fetch("/api/like", { method: "POST" }); navigator.sendBeacon("/beacon") </script>'''
        "#,
    );
    audit(&site, "", &["--render", "always", "--no-external"]).exits(0);
    assert_eq!((site.requests("/away").len(), other.requests("/*").len()), (1, 0));
    for path in ["/private/data", "/logout", "/gtag/js", "/matomo.php*", "/api/like", "/beacon"] {
        assert!(site.requests(path).is_empty(), "{path}");
    }
}

#[test]
fn a_page_s_requests_keep_to_the_rate() {
    let site = ScriptedHost::start(
        r#"
        "/" = '<script>for (let n = 0; n < 9; n++) fetch("/api/" + n)</script>'
        "/api/*" = { type = "application/json", raw = "1" }
        "#,
    );
    audit(&site, "", &["--rate", "2"]).exits(0);
    let asked = site.requests("/api/*");
    assert_eq!(asked.len(), 9);
    assert!((asked[8].at - asked[0].at).as_secs_f64() > 2.5);
}

#[test]
fn a_number_is_judged_after_it_has_counted_up() {
    let site = ScriptedHost::start(
        r#"
        "/" = '''<div style="height:4000px"></div><b id=n>0</b><script>
            const count = () => ++n.textContent < 20 && requestAnimationFrame(count);
            new IntersectionObserver(([seen]) => seen.isIntersecting && count()).observe(n)</script>'''
        "/api" = { type = "application/json", raw = '{"n": 20}' }
        "#,
    );
    let counter = "[[counter]]\npages = ['/']\nselect = '#n'\nequals = { http = '/api', pointer = '/n' }";
    assert_eq!(audit(&site, counter, &[]).exits(0).json()["unverified"], Value::Array(vec![]));
    site.set(r#""/api" = { type = "application/json", raw = '{"n": 21}' }"#);
    assert_eq!(audit(&site, counter, &[]).exits(1).findings(), ["counter-sanity /"]);
}

#[test]
fn a_strict_policy_or_a_legacy_charset_does_not_spoil_a_render() {
    let site = ScriptedHost::start(
        r#"
        "/" = '<a href=/strict>1</a> <a href=/latin>2</a> <a href=/reloading>3</a>'
        "/reloading" = { head = '<meta http-equiv=refresh content=0>' }
        "/latin" = { type = "text/html; charset=iso-8859-1", encoding = "latin1", raw = '''
            <p>Una cámara ligera para el camino.</p><script>document.write("<a href=/gone>ñ</a>")</script>''' }
        ["/strict"]
        headers = { Content-Security-Policy = "default-src 'none'; require-trusted-types-for 'script'" }
        body = '<noscript><b>No</b></noscript><div><template shadowrootmode=open><a href=/gone>In</a></template></div>'
        "#,
    );
    let ran = audit(&site, "", &["--render", "always"]).exits(1);
    assert_eq!(ran.findings(), ["dead-link /latin", "dead-link /strict"]);
    assert_eq!((rendered(&ran), &ran.json()["unverified"]), (4.into(), &Value::Array(vec![])));
}
