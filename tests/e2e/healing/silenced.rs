//! Comments in a source that keep the healer off a line.

use crate::support::command::Project;
use crate::support::nginx::Nginx;

#[test]
fn the_healer_leaves_what_a_comment_silences() {
    let page = |word: &str| {
        format!(
            "<!doctype html><meta charset=utf-8><title>Spelling</title><main>\n\
             <!-- sitemend-disable-next-line encoding-artifact -->\n<p>Never write cafÃ© here.</p>\n\
             <p>That is a {word} idea.</p></main>"
        )
    };
    let project = Project::new();
    project.write("site/index.html", page("naÃ¯ve"));
    let root = project.path("site");
    let nginx = Nginx::start(&format!("server {{ listen 127.0.0.1:PORT; root {}; }}", root.display()));
    let config = format!("url = '{}'\nmode = 'heal'\nrender.mode = 'never'\n", nginx.origin);
    project.write("sitemend.toml", config + "[cms]\nkind = 'files'\nroot = 'site'\n").run(&["sweep"]);
    let healed = project.run(&["heal"]);
    assert!(healed.stdout.contains("a comment in the source silences the rule"), "{}", healed.stdout);
    assert_eq!(project.read("site/index.html"), page("naïve"));
}
