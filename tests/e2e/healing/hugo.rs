//! The whole loop on a real Hugo site, served by nginx.

use std::process::Command;

use crate::support::command::Project;
use crate::support::ledger::LedgerCommands;
use crate::support::nginx::Nginx;

const FRAME: &str = "<!doctype html><html lang=en><meta charset=utf-8><title>{{ .Title }}</title>\
    <nav><a href=\"{{ .Site.BaseURL }}\">Home</a></nav><main><h1>{{ .Title }}</h1>";

/// Builds the site from `pages`, where `{site}` stands for its origin.
pub(super) fn build(project: &Project, origin: &str, pages: &[(&str, &str)], settings: &str) {
    let list = "<ul>{{ range .Site.RegularPages }}<li><a href=\"{{ .RelPermalink }}\">{{ .Title }}</a>{{ end }}</ul>";
    let hugo = format!(
        "baseURL = '{origin}/'\ndisableKinds = ['taxonomy', 'term', 'RSS']\n[permalinks]\nposts = '/:year/:slug/'"
    );
    let cms = "[cms]\nkind = 'files'\nroot = 'content'\nbuild = ['hugo', '--quiet']";
    project
        .write("config.toml", hugo)
        .write("layouts/_default/single.html", format!("{FRAME}{{{{ .Content }}}}</main>"))
        .write("layouts/_default/list.html", format!("{FRAME}{list}</main>"))
        .write("sitemend.toml", format!("url = '{origin}'\nmode = 'heal'\nrender.mode = 'never'\n{cms}\n{settings}"));
    for (name, text) in pages {
        project.write(&format!("content/{name}"), text.replace("{site}", origin));
    }
    assert!(Command::new("hugo").arg("--quiet").current_dir(project.root()).status().unwrap().success());
}

#[test]
fn a_hugo_site_is_healed_through_its_sources_and_restored() {
    let project = Project::new();
    let nginx = Nginx::serve(&project.path("public"));
    let broken = "\u{feff}---\r\ntitle: Lisbon\r\ndate: 2019-05-06\r\nslug: by-tram\r\n---\r\nThe cafÃ© is [ours]({site}/about/), \
        [closed][old] and [moved](/once/).\r\n\r\n`cafÃ©` stays, as does [this](/soon/).\r\n\r\n[old]: /closed/\r\n";
    let pages = [
        ("posts/lisbon/index.md", broken),
        ("about.md", "+++\ntitle = 'About'\n+++\nSee [the post]({{< ref \"posts/lisbon\" >}}) about a tram.\n"),
        ("soon.md", "---\ntitle: Soon\ndraft: true\n---\nNot yet.\n"),
    ];
    build(&project, &nginx.origin, &pages, "[heal]\ndead-internal = 'unlink'\n[redirects]\n'/once/' = '/about/'");
    let source = |name: &str| project.read(&format!("content/{name}")).replace(&nginx.origin, "{site}");

    assert_eq!(project.sweep(), [4, 0, 0]);
    let (post, about) = ("/2019/by-tram/", "absolute-self-link: /about/");
    let expected = [
        format!("blocked dead-link: {post}"),
        format!("healed encoding-artifact: {post}"),
        format!("healed absolute-self-link: {post}"),
        format!("blocked {about}"),
    ];
    assert_eq!(project.heal(), expected);
    project.assert_bug(&format!("dead-link: {post}"), "blocked", "soon.md");
    project.assert_bug(about, "blocked", "not in the stored source");
    let mended =
        "The café is [ours](/about/), closed and [moved](/about/).\r\n\r\n`cafÃ©` stays, as does [this](/soon/).\r\n";
    assert!(source(pages[0].0).starts_with(&format!("{}{mended}", &broken[..broken.find("The caf").unwrap()])));
    assert!(project.read("public/2019/by-tram/index.html").contains("The café is"));
    assert_eq!(project.sweep(), [0, 2, 0]);

    project.run(&["undo", "--run", "2"]).exits(0);
    pages.iter().for_each(|(name, text)| assert_eq!(source(name), *text));
    assert!(project.read("public/2019/by-tram/index.html").contains("The cafÃ© is"));
}

#[test]
fn behind_a_cache_a_repair_waits_until_after_write_purges_it() {
    let project = Project::new();
    let (backend, cache) = (Nginx::serve(&project.path("public")), project.path("cache"));
    let nginx = Nginx::start(&format!(
        "proxy_cache_path {} keys_zone=pages:1m; server {{ listen 127.0.0.1:PORT; \
         location / {{ proxy_pass {}; proxy_cache pages; proxy_cache_valid 200 1h; }} }}",
        cache.display(),
        backend.origin
    ));
    let broken = "---\ntitle: A post\n---\nA cafÃ© by the sea.\n";
    build(&project, &nginx.origin, &[("a.md", broken), ("b.md", broken)], "[heal]");
    project.sweep();
    for _ in 0..3 {
        project.run(&["heal", "1"]).exits(1);
        project.assert_bug("encoding-artifact: /a/", "waiting", "a cache or a deploy");
    }
    assert_eq!(project.rows("undo").len(), 1);

    let purge = "after-write = ['sh', '-c', 'rm -f cache/*; echo \"$SITEMEND_URL\" >> purged']";
    project.write("sitemend.toml", format!("{}\n{purge}", project.read("sitemend.toml")));
    assert_eq!(project.heal(), ["healed encoding-artifact: /a/", "healed encoding-artifact: /b/"]);
    assert_eq!((project.read("purged"), project.rows("undo").len()), (format!("{}/b/\n", nginx.origin), 2));
}
