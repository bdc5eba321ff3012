use std::fs;

use super::project;
use crate::support::command::{CommandOutput, Project};
use crate::support::host::ScriptedHost;
use crate::support::in_repository;
use crate::support::wordpress::WordPress;

#[track_caller]
fn says(ran: &CommandOutput, check: &str, status: &str, words: &str) {
    let report = ran.json();
    let found = report["checks"].as_array().unwrap().iter().find(|found| found["name"] == check).unwrap();
    assert!(found["status"] == status && found["detail"].as_str().unwrap().contains(words), "{found:#}");
}

fn doctor(project: &Project) -> CommandOutput {
    project.run(&["doctor", "--format", "json"])
}

#[test]
fn a_new_wordpress_user_is_led_from_init_to_a_clean_doctor() {
    let site = WordPress::start_in("/news");
    site.remove_plugin("sitemend");
    site.post("a", "Some words.");
    let mut project = Project::new();
    let steps = project.run(&["init", site.url.trim_end_matches('/')]).exits(0).stdout;
    let port = url::Url::parse(&site.url).unwrap().port().unwrap();
    let variable = format!("WP_APP_PASSWORD_FOR_127_0_0_1_{port}_NEWS");
    assert!(steps.contains("made with WordPress") && steps.contains(&variable), "{steps}");

    says(&doctor(&project).exits(2), "store", "failed", &format!("{variable} is not set"));
    // The plain variable may hold another site's password.
    project.env = vec![("WP_APP_PASSWORD".into(), site.password("editor").into())];
    says(&doctor(&project).exits(2), "store", "failed", &format!("{variable} is not set"));
    project.env.insert(0, (variable, "guessed".into()));
    let wrong = doctor(&project).exits(2);
    says(&wrong, "store", "failed", "refused the application password");
    assert!(!wrong.stdout.contains("guessed"));
    project.env[0].1 = site.password("editor").into();
    says(&doctor(&project).exits(2), "store", "failed", "sitemend wordpress-plugin");

    project.run(&["wordpress-plugin", "--zip", "--output", "plugin.zip"]).exits(0);
    let activated = site.php(&format!(
        "foreach (['file', 'plugin'] as $part) require_once ABSPATH . \"wp-admin/includes/$part.php\";
         define('FS_METHOD', 'direct');
         WP_Filesystem();
         return [unzip_file({:?}, WP_PLUGIN_DIR), activate_plugin('sitemend/sitemend.php')];",
        project.path("plugin.zip")
    ));
    assert_eq!(activated, serde_json::json!([true, null]));
    let healthy = doctor(&project).exits(0);
    says(&healthy, "store", "ok", "keeps sitemend from overwriting an edit");
    says(&healthy, "chrome", "ok", "runs scripts");

    // Having it twice does no harm.
    site.add_plugin("sitemend", &project.run(&["wordpress-plugin"]).exits(0).stdout);
    says(&doctor(&project).exits(0), "store", "ok", "keeps sitemend from overwriting an edit");
}

#[test]
fn init_writes_a_working_config_for_each_kind_of_site() {
    let host = ScriptedHost::empty();
    for (generator, expected) in [
        ("Hugo 0.111.3", "root = \"content\""),
        ("mkdocs-1.6.1, mkdocs-material-9.5", "build = [\"mkdocs\", \"build\"]"),
        ("Ghost 6.0", "\ndisable = [\"absolute-self-link\"]"),
        ("Ghost 6.0", "key = { env = \"GHOST_ADMIN_KEY_FOR_127_0_0_1_"),
        ("Something else", "# [cms]"),
    ] {
        host.set(&format!("'/' = {{ head = '<meta name=generator content=\"{generator}\">' }}"));
        let project = Project::new();
        project.run(&["init", &host.origin]).exits(0);
        assert!(project.read("sitemend.toml").contains(expected), "{generator}");
        assert!(project.read("sitemend.toml").contains("\nenable = [\"moved-link\"]"), "{generator}");
        project.run(&["sweep", "--render", "never"]).exits(0);
    }
}

#[test]
fn init_takes_the_address_from_the_config_of_a_project() {
    let host = ScriptedHost::empty();
    let address = host.url("/manual/");
    for (generator, file, config) in [
        ("MkDocs", "mkdocs.yml", "site_url: ORIGIN/manual"),
        ("Hugo", "hugo.toml", "baseURL = 'ORIGIN/manual/'"),
        ("Jekyll", "_config.yml", "url: ORIGIN\nbaseurl: /manual"),
        ("Astro", "astro.config.mjs", "export default defineConfig({ site: 'ORIGIN', base: '/manual' })"),
        ("Docusaurus", "website/docusaurus.config.js", "module.exports = { url: 'ORIGIN', baseUrl: '/manual/' }"),
        (
            "VitePress",
            "docs/.vitepress/config.ts",
            "export default { base: '/manual/', sitemap: { hostname: 'ORIGIN' } }",
        ),
    ] {
        let project = Project::new();
        let ran = project.write(file, config.replace("ORIGIN", &host.origin)).run(&["init"]).exits(0);
        assert!(ran.stdout.contains(&format!("for {address}, made with {generator}.")), "{}", ran.stdout);
        let root = file.split_once('/').map(|(folder, _)| format!("root = \"{folder}\""));
        assert!(root.is_none_or(|root| project.read("sitemend.toml").contains(&root)), "{generator}");
    }
}

#[test]
fn init_asks_for_an_address_that_no_config_spells_out() {
    let host = ScriptedHost::start("'/' = ''");
    Project::new().run(&["init"]).refuses(&["no site generator's project", "sitemend init https://"]);
    for (generator, file, config) in [
        ("mdBook", "book.toml", "[book]"),
        // This is mostly the address of one released version.
        ("Sphinx", "docs/conf.py", "html_baseurl = 'https://example.com/en/stable/'"),
        ("Eleventy", "eleventy.config.js", "export default function () {}"),
        ("Docusaurus", "docusaurus.config.js", "export default { url: process.env.URL, baseUrl: '/' }"),
    ] {
        let project = Project::new();
        project.write(file, config).run(&["init"]).refuses(&[generator, "sitemend init https://"]);
        assert!(project.run(&["init", &host.origin]).exits(0).stdout.contains(&format!("made with {generator}")));
    }
}

#[test]
fn init_follows_a_move_and_replaces_nothing_unasked() {
    let new = ScriptedHost::start("'/' = { status = 302, headers = { location = '/en/' } }\n'/en/' = ''");
    let old = ScriptedHost::start(&format!(
        "'/' = {{ status = 301, headers = {{ location = '{}' }} }}\n'/staging' = {{ status = 401 }}",
        new.url("/")
    ));
    let project = Project::new();
    project.write("sitemend.toml", "mine").run(&["init", &old.origin]).refuses(&["exists already", "--force"]);
    project.run(&["init", &old.url("/nothing"), "--force"]).refuses(&["404"]);
    assert_eq!(project.read("sitemend.toml"), "mine");
    project.run(&["init", &old.origin, "--force"]).exits(0);
    assert!(project.read("sitemend.toml").starts_with(&format!("url = \"{}\"\n", new.url("/"))));
    project.run(&["init", &old.url("/staging"), "--config", "staging.toml"]).exits(0);
    assert!(project.read("staging.toml").contains("# basic-auth"));
}

#[test]
fn doctor_names_every_fault_in_one_go() {
    let host = ScriptedHost::start("'/' = { status = 404 }");
    let project = project(&host.origin, "state = 'file/state'\nrender.pages = ['/']\nrender.chrome = './no-chrome'");
    let ran = doctor(project.write("file", "")).refuses(&["site, chrome, ledger, store"]);
    says(&ran, "site", "failed", "404");
    says(&ran, "chrome", "failed", "no-chrome");
    says(&ran, "ledger", "failed", "set `state`");
    says(&ran, "store", "failed", "no [cms] section");

    host.set("'/' = ''");
    project.write("sitemend.toml", format!("url = '{}'\nrender.chrome = './no-chrome'", host.origin));
    says(&doctor(&project).exits(0), "chrome", "warning", "unverified");
}

#[test]
fn a_mistake_in_the_cms_section_is_named_and_no_secret_is_shown() {
    let rest = |find: &str, body: &str| {
        format!(
            "kind = 'rest'\nfind = {{ url = '{find}', id = '/id' }}\nwrite = {{}}\nread = {{ url = 'http://127.0.0.1:1/{{id}}', body = '{body}', version.header = 'ETag' }}"
        )
    };
    let host = ScriptedHost::start("'/' = ''");
    for (keys, words) in [
        ("kind = 'git'\nremote = 'https://me:hunter2@127.0.0.1:1/a.git'".into(), "credential helper"),
        ("kind = 'git'\nremote = 'a.git'\nroot = '../b'".into(), "within the repository"),
        ("kind = 'ghost'\nkey = { file = 'key' }".into(), "not an Admin API key"),
        (rest("http://127.0.0.1:1/{slug}", "data.html"), "/data/html"),
        (rest("http://127.0.0.1:1/{name}", "/a"), "unknown placeholder {name}"),
        (rest("http://{slug}.localhost/", "/a"), "fixed host"),
    ] {
        let project = project(&host.origin, &format!("[cms]\n{keys}"));
        let ran = project.write("key", "hunter2").run(&["doctor"]).exits(2);
        let said = ran.stdout + &ran.stderr;
        assert!(said.contains(words) && !said.contains("hunter2"), "{said}");
    }
}

#[test]
fn every_example_config_loads() {
    let examples = fs::read_dir(in_repository("crawler-config")).unwrap();
    let project = Project::new();
    for example in examples.map(|example| example.unwrap().path()).filter(|path| path.extension().unwrap() == "toml") {
        project.write("sitemend.toml", fs::read(&example).unwrap()).run(&["bugs"]).exits(0);
    }
    assert!(project.path("sitemend.toml").exists());
}
