//! `init` in a project that has lychee's settings.

use crate::snapshot::assert_snapshot;
use crate::support::command::Project;
use crate::support::host::ScriptedHost;

const SETTINGS: &str = r#"
no_progress = true
timeout = 20
max_cache_age = "2d"
user_agent = "curl/8"
accept = [200, "403", "500..=504"]
github_token = "not-for-the-config"
exclude = ["social\\.invalid", '^https://shop\.invalid/(cart|login)$', '^file:///.*\.png$', "mailto:", "(unclosed"]
exclude_path = ["vendor/"]
include_mail = false
remap = ['^https://api\.invalid/v2/(.*) https://next.invalid/$1', "https://a.invalid/(.*) file:///srv/$1"]

[hosts."slow.invalid"]
request_interval = "4s"
headers = { Accept = "text/html", Authorization = "Bearer not-for-the-config" }
"#;

fn site() -> ScriptedHost {
    ScriptedHost::start("'/' = '<a href=/private/a>1</a> <a href=/#L10>2</a> <a href=/gone>3</a>'")
}

#[test]
fn the_converted_config_leaves_out_what_lychee_did() {
    let (project, site) = (Project::new(), site());
    project
        .write("lychee.toml", SETTINGS)
        .write(".lycheeignore", "\u{feff}# Members only\r\n\r\n/private/\r\n#x\r\n.*/#L\\d+ \r\n");
    let said = project.run(&["init", &site.origin]).exits(0).stdout;
    let all = format!("{said}\n{}", project.read("sitemend.toml")).replace(&site.origin, "SITE");
    assert!(!all.contains("not-for-the-config"));
    assert_snapshot("init-from-lychee", &all);
    let report = project.run(&["audit", "--render", "never", "--format", "json"]).exits(1).json();
    assert_eq!(report["findings"][0]["detail"], format!("{}: 404 Not Found", site.url("/gone")));
}

#[test]
fn settings_are_found_in_the_files_of_other_tools() {
    let site = site();
    for (file, text) in [
        ("pyproject.toml", "[tool.lychee]\noffline = true"),
        ("Cargo.toml", "[workspace.metadata.lychee]\noffline = true"),
        ("package.json", r#"{ "lychee": { "offline": true } }"#),
    ] {
        let project = Project::new();
        let said = project.write(file, text).run(&["init", &site.origin, "--format", "json"]).exits(0).json();
        assert_eq!(said["lychee"]["files"][0], file);
        assert!(project.read("sitemend.toml").contains("\nexternal = false\n"));
    }
}

#[test]
fn a_broken_file_is_named_without_being_quoted() {
    let (project, site) = (Project::new(), site());
    let said =
        project.write(".lychee.toml", "timeout = 1\ngithub_token = hunter2").run(&["init", &site.origin]).exits(0);
    assert!(
        said.stdout.contains(".lychee.toml is left out: line 2") && !format!("{said:?}").contains("hunter2"),
        "{said:?}"
    );
}

#[test]
fn lint_names_an_idle_pattern_only_after_a_whole_folder() {
    let project = Project::new();
    project.write("docs/a.md", "# A\n\nSome words.\n");
    let said = |path| project.run(&["lint", path, "--exclude", "/old/**", "--exclude", r"a\.test"]).exits(0).stdout;
    assert!(said("docs").contains("nothing matched `/old/**`"));
    let of_file = said("docs/a.md");
    assert!(!of_file.contains("nothing matched") && of_file.contains(r"write `regex:a\.test`"), "{of_file}");
}
