//! Which pages `--render auto` takes as samples, and what the others do meanwhile.

use super::{audit, project, rendered};
use crate::support::host::ScriptedHost;

/// Returns a site of pages that each lead to the next, and that have this script.
fn chain_of_pages(pages: usize, script: &str) -> ScriptedHost {
    let site = ScriptedHost::start(
        r#"
        "/" = '<a href=/p/1>First</a>'
        "/p/*" = '<a href=/p/{next}>Next</a><script src=/app.js></script>'
        "#,
    );
    site.set(&format!("'/p/{}' = 'The end'", pages + 1));
    set_script(&site, script);
    site
}

fn set_script(site: &ScriptedHost, script: &str) {
    site.set(&format!("'/app.js' = {{ type = 'text/javascript', raw = '''{script}''' }}"));
}

#[test]
fn pages_do_not_wait_for_the_samples() {
    let site = ScriptedHost::start(
        r#"
        "/p/*" = '<a href=/deep{path}>Deeper</a><script>fetch("/slow").then(() => fetch("/done"))</script>'
        "/deep/*" = 'The end'
        "/slow" = { delay = 3, raw = "" }
        "/done" = { raw = "" }
        "#,
    );
    site.set(&format!("'/' = '{}'", (1..=30).map(|page| format!("<a href=/p/{page}>Page</a>")).collect::<String>()));
    assert_eq!(rendered(&audit(&site, "", &[]).exits(0)), 3);
    let first_sample_done = site.requests("/done")[0].at;
    assert_eq!(site.requests("/deep/*").iter().filter(|request| request.at < first_sample_done).count(), 27);
    assert_eq!(site.requests("/p/*").len(), 30);
}

#[test]
fn sweeps_rotate_their_samples_and_remember_a_template_until_its_script_changes() {
    let on_one_page = r#"if (location.pathname == "/p/5") document.write("<a href=/lost>Lost</a>")"#;
    let site = chain_of_pages(8, on_one_page);
    let project = project(&site, "");
    let sweep = || {
        let ran = project.run(&["sweep", "--format", "json"]);
        (rendered(&ran).as_u64().unwrap(), ran.findings())
    };
    let found = || vec!["dead-link /p/5".to_owned()];
    assert_eq!(sweep(), (3, vec![]));
    assert_eq!(sweep(), (8, found()), "the fifth page has its turn, and brings back the others");
    assert_eq!(sweep(), (8, found()));

    set_script(&site, "console.log(1)");
    assert_eq!(sweep(), (3 + 1, vec![]), "the page with the bug is rendered too");
}

#[test]
fn a_script_s_password_is_not_remembered() {
    let site = chain_of_pages(1, "console.log(1)");
    site.set(&format!("'/' = '<script src={}></script>'", site.url("/app.js").replace("//", "//ann:sesame@")));
    let project = project(&site, "");
    project.run(&["sweep"]).exits(0);
    let memory = std::fs::read(project.path(".sitemend/cache/templates")).unwrap();
    assert!(!String::from_utf8_lossy(&memory).contains("sesame"));
}
