//! What the user's own commands get of sitemend's secrets, and what is quoted from them.

use super::project;
use crate::support::host::ScriptedHost;

#[test]
fn a_build_and_a_hook_get_no_secret_and_the_rest_of_the_environment() {
    let host = ScriptedHost::start("'/' = 'A cafÃ©.'");
    let mut project = project(
        &host.origin,
        "crawl.headers.X-Staging = { env = 'STAGING' }\nheal.after-write = ['sh', '-c', 'env >hook.env']\n\
         cms = { kind = 'files', root = 'content', build = ['sh', '-c', 'env >build.env'] }",
    );
    project.write("content/index.md", "A cafÃ©.");
    let variables = [("STAGING", "walrus-one"), ("SITEMEND_TOKEN", "walrus-two"), ("THEME", "plain")];
    project.env = variables.map(|(name, value)| (name.into(), value.into())).into();
    project.run(&["sweep"]).exits(1);
    project.run(&["heal"]);
    for name in ["build.env", "hook.env"] {
        let environment = project.read(name);
        assert!(environment.contains("THEME=plain") && !environment.contains("walrus"), "{name}");
    }
}

#[test]
fn a_health_commands_secrets_are_masked_in_the_report_and_the_ledger() {
    let host = ScriptedHost::start("'/' = 'Home'");
    let mut project = project(
        &host.origin,
        "crawl.headers.X-Staging = { env = 'STAGING' }\nnotify.heartbeat = { file = 'beat' }\n\
         health = [{ page = '/', command = ['sh', 'check.sh', 'db://app:walrus-four@db'] }]",
    );
    project.write("beat", format!("{}/walrus-two", host.origin));
    // The first line is long enough to be cut within the secret.
    project.write("check.sh", "printf '%0292d %s\\n' 0 $STAGING; echo $STAGING $(cat beat) $FEED_TOKEN $1; exit 1");
    project.env = vec![("STAGING".into(), "walrus-one".into()), ("FEED_TOKEN".into(), "walrus-three".into())];
    let ran = project.run(&["sweep", "--format=json"]).exits(1);
    let excerpt = ran.json()["findings"][0]["occurrences"][0]["excerpt"].take();
    assert_eq!(excerpt.as_str().unwrap().lines().last(), Some("<hidden> <hidden> <hidden> db://app:<hidden>@db"));
    for output in [ran.stdout, project.run(&["export"]).exits(0).stdout] {
        assert!(output.contains("<hidden>") && !output.contains("walrus"), "{output}");
    }
}
