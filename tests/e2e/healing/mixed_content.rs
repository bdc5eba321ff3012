//! The repair of `mixed-content`, over real TLS.

use super::slips::edits;
use crate::support::command::Project;
use crate::support::host::ScriptedHost;
use crate::support::ledger::LedgerCommands;
use crate::support::nginx::Nginx;

const BUG: &str = "mixed-content: /";

fn page(body: &str) -> String {
    format!("<!doctype html><meta charset=utf-8><title>Home</title><main><p>Some words to read.</p>{body}</main>")
}

/// Serves `public` over TLS, as a site whose sources those files are.
fn secure_site(project: &Project, body: &str) -> Nginx {
    let nginx = Nginx::start_secure(project.root(), &format!("root {};", project.path("public").display()));
    let settings = "mode = 'heal'\nrender.mode = 'never'\ncrawl.ca-file = 'ca.pem'\nrules.enable = ['mixed-content']\n\
        rules.disable = ['dead-link']\ncms = { kind = 'files', root = 'public' }";
    project
        .write("sitemend.toml", format!("url = '{}'\n{settings}", nginx.origin))
        .write("public/index.html", page(body));
    nginx
}

/// Starts a host that has the files of `cdn`, and `more` in its `server` block.
fn other_host(project: &Project, more: &str) -> Nginx {
    for name in ["a.png", "b.png", "app.js", "site.css", "map.html"] {
        project.write(&format!("cdn/{name}"), "/* Something. */");
    }
    Nginx::start_secure(project.root(), &format!("root {}; {more}", project.path("cdn").display()))
}

#[test]
fn whatever_answers_over_https_is_upgraded_by_the_healer_and_not_by_lint() {
    let project = Project::new();
    let cdn = other_host(&project, "");
    let body = |origin: &str| {
        format!(
            "<link rel=stylesheet href=\"{origin}/site.css\"><script src=\"{origin}/app.js?a&amp;b\"></script>\
             <img alt=\"\" src=\"{origin}/a.png\" srcset=\"{origin}/a.png 1x,{origin}/b.png 2x\">\
             <iframe src=\"{origin}/map.html\"></iframe>"
        )
    };
    let before = body(&cdn.origin.replace("https", "http"));
    let _site = secure_site(&project, &before);
    project.sweep();
    project.run(&["lint", "public/index.html", "--fix"]).exits(1);
    assert_eq!(project.read("public/index.html"), page(&before));

    assert_eq!(project.heal(), [format!("healed {BUG}")]);
    assert_eq!(project.read("public/index.html"), page(&body(&cdn.origin)));
    assert_eq!(edits(&project), ["link-repointed: the same address answers over HTTPS"; 6]);
}

#[test]
fn the_rest_is_held_with_its_reason() {
    let project = Project::new();
    let (plain, cdn) = (ScriptedHost::start("'/a.png' = 'A picture'"), other_host(&project, ""));
    let catch_all = other_host(&project, "try_files $uri /map.html;");
    let [cdn_plain, catch_all_plain] = [&cdn, &catch_all].map(|host| host.origin.replace("https", "http"));
    let held = [plain.url("/a.png"), format!("{cdn_plain}/missing.png"), format!("{catch_all_plain}/missing.png")];
    let body = |real: &str| -> String {
        held.iter()
            .cloned()
            .chain([format!("{real}/a.png")])
            .map(|src| format!("<img alt=\"\" src=\"{src}\">"))
            .collect()
    };
    let _site = secure_site(&project, &body(&catch_all_plain));
    project.sweep();
    project.heal();
    assert_eq!(project.read("public/index.html"), page(&body(&catch_all.origin)));
    for reason in ["a.png: its `https` address does not answer", "(404 Not Found)", "a soft 404"] {
        project.assert_bug(BUG, "blocked", reason);
    }
}

#[test]
fn a_link_without_its_scheme_gets_https_where_only_that_answers() {
    let project = Project::new();
    let cdn = other_host(&project, "");
    let body = |origin: &str| format!("<p>See <a href=\"{origin}/map.html\">the map</a>.</p>");
    let _site = secure_site(&project, &body(cdn.origin.trim_start_matches("https://")));
    project.write("sitemend.toml", project.read("sitemend.toml").replace("['dead-link']", "[]")).sweep();
    assert_eq!(project.heal(), ["healed dead-link: /"]);
    assert_eq!(project.read("public/index.html"), page(&body(&cdn.origin)));
}
