//! What a long audit says on stderr before its report.

use crate::support::command::Project;
use crate::support::host::ScriptedHost;

fn found_early(site: &ScriptedHost, settings: &str) -> Vec<String> {
    let project = Project::new();
    project.write("sitemend.toml", format!("url = '{}'\n{settings}", site.origin));
    let ran = project.run(&["audit", "--format", "json"]).exits(1);
    let mut lines: Vec<String> = ran.stderr.lines().filter(|line| line.starts_with("Found")).map(Into::into).collect();
    lines.sort();
    assert!(ran.json()["findings"].is_array(), "the report stays whole");
    lines
}

#[test]
fn a_long_audit_tells_of_each_thing_to_fix_once_and_not_of_what_is_ignored() {
    let site = ScriptedHost::start(
        r#"
        "/" = '<a href=/gone>Gone</a> <a href=/known>Known</a> <a href=/a>A</a> <a href=/slow/1>Slow</a>'
        "/a" = '<p>A cafÃ© in the hills.</p> <a href=/gone>Gone</a>'
        "/slow/*" = { delay = 2, body = '<a href=/slow/{next}>Next</a> <a href=/gone>Gone</a> <p>A cafÃ© in the hills.' }
        "/slow/5" = 'The end'
        "#,
    );
    assert_eq!(
        found_early(&site, "rules.ignore = [{ target = '/known', reason = 'It is on its way' }]"),
        [
            "Found on /: /gone: 404 Not Found [dead-link]",
            "Found on /a: UTF-8 that was read as windows-1252 [encoding-artifact]",
        ]
    );
}

#[test]
fn a_link_that_a_script_may_yet_replace_is_not_told_of() {
    let site = ScriptedHost::start(
        r#"
        "/" = '<a href=/gone>Gone</a> <a href=/slow/1>Slow</a> <a href=/p/1>1</a> <a href=/p/2>2</a> <a href=/p/3>3</a> <a href=/p/4>4</a>'
        "/p/*" = '<a id=up href=/placeholder>Up</a><script>up.href = "/"</script>'
        "/slow/*" = { delay = 2, body = '<a href=/slow/{next}>Next</a>' }
        "/slow/5" = 'The end'
        "#,
    );
    assert_eq!(found_early(&site, "render.timeout = '2min'"), ["Found on /: /gone: 404 Not Found [dead-link]"]);
}
