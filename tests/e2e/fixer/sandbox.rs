//! What a fixer can reach. It tries only files and a server that the test made.

use super::{BROKEN, BUG, LANE, REPAIR, assert_heals, blog, script};
use crate::support::blog::BlogServer;
use crate::support::command::Project;
use crate::support::ledger::LedgerCommands;

#[test]
fn a_fixer_sees_its_copy_and_what_the_config_lists() {
    let (home, other) = (Project::new(), BlogServer::other_host());
    home.write("diary.txt", "private").write("tools/prompt.txt", "listed").write("tools/hook.secret", "private");
    let settings = format!(
        "env = ['LISTED']\nread = ['~/tools']\n[notify]\nslack = {{ file = 'slack.secret' }}\ndiscord = {{ file = {:?} }}",
        home.path("tools/hook.secret")
    );
    let blog = blog("", &settings);
    blog.write("slack.secret", "private").write(".env", "private");
    let (project, port) = (blog.root().display(), other.origin.rsplit(':').next().unwrap());
    let fixer = format!(
        "for file in sitemend.toml .sitemend/ledger.json slack.secret .env {project}/sitemend.toml \\
           {project}/.sitemend/ledger.json {home}/diary.txt {home}/tools/hook.secret; do
           test -s $file && seen=\"$seen $file\"
         done
         echo changed >{project}/content/about.md; echo changed >{home}/tools/prompt.txt
         bash -c 'exec 3<>/dev/tcp/127.0.0.2/{port}' && seen=\"$seen network\"
         echo \"UNFIXABLE: [$seen] [$LISTED] [$UNLISTED] [$(cat {home}/tools/prompt.txt)]\"",
        home = home.root().display()
    );
    script(&blog, "fix.sh", &fixer);
    let heal = || blog.command(&["heal"]).env("HOME", home.root()).env("LISTED", "yes").env("UNLISTED", "no").output();
    heal().unwrap();
    blog.assert_bug(BUG, "blocked", "[] [yes] [] [listed]");
    assert!(blog.source("about").starts_with("# About"));

    blog.configure("heal", &format!("{LANE}verify = ['true']\nnetwork = true\n{settings}"));
    heal().unwrap();
    blog.assert_bug(BUG, "blocked", "[ network] [yes] [] [listed]");
}

#[test]
fn without_a_working_bubblewrap_the_fixer_is_refused_unless_the_config_opts_out() {
    let (blog, tools) = (blog(&format!("PATH=/usr/bin:/bin; {REPAIR}"), ""), Project::new());
    let heal = || blog.command(&["heal", "1"]).env("PATH", tools.root()).output().unwrap();
    heal();
    blog.assert_bug(BUG, "blocked", "is not installed");
    script(&tools, "bwrap", "echo No permissions to create a namespace >&2; exit 1");
    heal();
    blog.assert_bug(BUG, "blocked", "cannot make a sandbox here (No permissions");
    assert_eq!(blog.source("a"), BROKEN);
    blog.configure("heal", &format!("{LANE}verify = ['./check.sh']\nsandbox = false"));
    assert_heals(&blog, BUG);
}

#[test]
fn a_shim_that_could_not_work_in_the_sandbox_is_passed_over() {
    let (blog, manager) = (blog(REPAIR, ""), Project::new());
    script(&manager, "sh", "exit 127");
    blog.configure("heal", &format!("{}verify = ['true']", LANE.replace("'./fix.sh'", "'sh', 'fix.sh'")));
    let path = format!("{}:{}", manager.root().display(), std::env::var("PATH").unwrap());
    blog.command(&["heal"]).env("PATH", path).output().unwrap();
    blog.assert_bug(BUG, "healed", "");
}
