//! What `[crawl] remap` must never carry from one host to another, or into a page.

use crate::support::command::Project;
use crate::support::host::ScriptedHost;

#[test]
fn no_secret_follows_a_remap() {
    let (other, mirror) = (ScriptedHost::empty(), ScriptedHost::start(r#""/*" = """#));
    let with_login = other.url("/c").replace("://", "://ann:of-the-link@");
    let site = ScriptedHost::start(&format!(
        r#""/" = "<a href=/api/a>1</a> <a href={}>2</a> <a href={with_login}>3</a>""#,
        other.url("/b")
    ));
    let project = Project::new();
    project.write(
        "sitemend.toml",
        format!(
            "url = '{site}'\n[crawl]\nheaders = {{ X-Key = 'of-the-site' }}\ncookies = {{ id = 'of-the-site' }}\n\
             remap = {{ '{site}/api/' = '{mirror}', '{other}' = '{mirror}' }}\n\
             [[host]]\nname = '{other}'\nheaders = {{ X-Token = 'of-the-other' }}\n\
             [[host]]\nname = '{mirror}'\nheaders = {{ X-Own = 'its-own' }}",
            site = site.origin,
            other = other.origin,
            mirror = mirror.origin,
        ),
    );
    project.run(&["audit", "--render", "never"]);
    assert!(other.requests("/*").is_empty() && site.requests("/api/*").is_empty());
    for path in ["/a", "/b", "/c"] {
        let seen = format!("{:?}", mirror.requests(path)).to_lowercase();
        assert!(seen.contains("its-own") && !seen.contains("of-the") && !seen.contains("authorization"), "{seen}");
    }
}

#[test]
fn the_healer_writes_nothing_on_the_word_of_a_stand_in() {
    let mirror = ScriptedHost::start(
        "'/old' = { status = 301, headers = { Location = '/new' } }\n'/new' = ''\n'/gone' = { status = 410 }",
    );
    let text = "<main><p>Read <a href=https://docs.invalid/old>the guide</a> and <a href=https://docs.invalid/gone>the notes</a>.</p></main>";
    let site = ScriptedHost::start(&format!("'/' = {{ raw = '{text}' }}"));
    let project = Project::new();
    project.write("pages/index.html", text).write(
        "sitemend.toml",
        format!(
            "url = '{}'\nmode = 'heal'\nrules.enable = ['moved-link']\ncms = {{ kind = 'files', root = 'pages' }}\n\
             crawl.remap = {{ 'https://docs.invalid' = '{}' }}\nredirects = {{ 'https://docs.invalid/gone' = '/' }}",
            site.origin, mirror.origin
        ),
    );
    assert_eq!(project.run(&["sweep", "--render", "never", "--format", "json"]).exits(1).findings(), ["dead-link /"]);
    project.run(&["heal"]);
    assert_eq!(project.read("pages/index.html"), text);
    let bugs = project.run(&["bugs", "--format", "json"]).stdout;
    assert!(bugs.contains("has another address answer for it") && !bugs.contains(&mirror.origin), "{bugs}");
}
