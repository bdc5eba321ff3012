//! `sitemend redirects`: which moves it prints, and in which formats.

mod real_servers;

use serde_json::json;

use crate::snapshot::assert_snapshot;
use crate::support::blog::Blog;
use crate::support::command::Project;
use crate::support::ledger::LedgerCommands;

fn with_redirects<'t>(site: &str, entries: impl IntoIterator<Item = (&'t str, &'t str)>) -> Project {
    let table: toml::Table = entries.into_iter().map(|(old, new)| (old.into(), new.into())).collect();
    let project = Project::new();
    project.write("sitemend.toml", format!("url = '{site}'\n[redirects]\n{table}"));
    project
}

fn rules(project: &Project, format: &str) -> String {
    project.run(&["redirects", "--format", format]).exits(0).stdout
}

#[test]
fn each_format_has_the_moves_without_chains_or_loops() {
    let entries = [
        ("/a", "/b"),
        ("/b", "/c#part"),
        ("/Guide", "/guide/"),
        ("/?p=12", "/c"),
        ("/a b/\"é\"/*:x;=1", "https://other.example/$1;-x?q=:y"),
        ("/loop", "/pool"),
        ("/pool", "/loop"),
        ("/c#old", "/c#new"),
        ("https://other.example/a", "/c"),
    ];
    let project = with_redirects("https://example.com/", entries);
    let formats = ["human", "netlify", "nginx", "apache", "csv"].map(|format| rules(&project, format));
    assert_snapshot("redirects", &formats.join("\n"));
}

#[test]
fn the_format_comes_from_the_flag_or_the_files_name_and_fits_no_other_command() {
    let project = with_redirects("https://example.com/", [("/a", "/b")]);
    for (file, format) in
        [("_redirects", "netlify"), (".htaccess", "apache"), ("moves.csv", "csv"), ("moves.json", "json")]
    {
        project.run(&["redirects", "--output", file]).exits(0);
        assert_eq!(project.read(file), rules(&project, format));
    }
    project.run(&["--format", "NGINX", "redirects", "--output", "moves.csv"]).exits(0);
    assert_eq!(project.read("moves.csv"), rules(&project, "nginx"));
    project.run(&["redirects", "--output", "moves.conf"]).refuses(&["--format netlify, nginx"]);
    project.run(&["redirects", "--format", "sarif"]).refuses(&["--format netlify, nginx"]);
    project.run(&["bugs", "--format", "nginx"]).refuses(&["only `sitemend redirects`"]);
    assert!(!project.path("moves.conf").exists());
}

fn moves(blog: &Blog) -> Vec<String> {
    let listed = blog.json(&["redirects"]);
    let line = |one: &serde_json::Value| format!("{} {}", one["from"].as_str().unwrap(), one["to"].as_str().unwrap());
    listed["redirects"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_move_is_printed_while_its_old_address_redirects_and_not_once_a_page_lives_there() {
    let blog = Blog::new();
    blog.post("a", "Read [this](/old/).\n").configure_as_default("").sweep();
    blog.run(&["bugs", "fix", "--target", "/old/", "--to", "/about/"]).exits(0);
    assert_eq!(moves(&blog), ["/old/ /about/"]);

    blog.server.answer("/old/", 301, "/about/");
    blog.post("b", "Read [this](/old/).\n").sweep();
    assert_eq!(moves(&blog), ["/old/ /about/"]);

    blog.server.forget("/old/");
    blog.post("old", "# Old\n\nA new page has the old address.\n").sweep();
    assert_eq!(moves(&blog), [""; 0]);
}

#[test]
fn a_move_that_was_undone_gets_no_rule() {
    let blog = Blog::new();
    blog.post("a", "Read [this](/old/).\n").configure_as_default("").sweep();
    blog.run(&["bugs", "fix", "--target", "/old/", "--to", "/about/"]).exits(0);
    blog.run(&["undo", "1"]).exits(0);
    assert_eq!(moves(&blog), [""; 0]);
}

#[test]
fn an_entry_of_the_config_never_hides_a_living_page_or_file() {
    let blog = Blog::new();
    blog.server.answer("/data.json", 200, "{}");
    blog.server.answer("/old/", 301, "/a/");
    blog.post("a", "Read [this](/old/) and [that](/data.json).\n");
    blog.configure_as_default("[redirects]\n'/about/' = '/a/'\n'/data.json' = '/a/'\n'/old/' = '/a/'").sweep();
    assert_eq!(moves(&blog), ["/old/ /a/"]);
    assert_eq!(blog.json(&["redirects"])["left_out"][0]["from"], json!("/about/"));
}

#[test]
fn output_replaces_only_its_own_earlier_text() {
    let project = with_redirects("https://example.com/", [("/a", "/b")]);
    for format in ["apache", "netlify", "nginx", "csv", "json", "human"] {
        let (command, own) = (["redirects", "--format", format, "--output", "file"], rules(&project, format));
        for held in ["/mine /yours 301\n".into(), format!("{own}/mine /yours 301\n"), format!("# Mine\n{own}")] {
            project.write("file", &held);
            project.run(&command).refuses(&["did not write", "a file of its own"]);
            assert_eq!(project.read("file"), held);
        }
        project.write("file", own.replace('\n', "\r\n"));
        project.run(&command).exits(0);
        assert_eq!(project.read("file"), own);
    }
}

#[test]
fn a_rule_follows_the_config_as_it_is_now_and_never_leads_to_a_page_that_is_gone() {
    let blog = Blog::new();
    blog.post("a", "Read [this](/old/) and [that](/never/).\n").post("one", "# One\n").post("two", "# Two\n");
    blog.configure_as_default("[redirects]\n'/old' = '/one/'").sweep();
    blog.heal();
    assert_eq!(moves(&blog), ["/old /one/", "/old/ /one/"]);
    blog.configure_as_default("");
    assert_eq!(moves(&blog), [""; 0]);
    blog.configure_as_default("[redirects]\n'/old' = '/two/'\n'/x' = '/never/'");
    assert_eq!(moves(&blog), ["/old /two/", "/old/ /two/"]);

    std::fs::remove_file(blog.path("content/two.md")).unwrap();
    blog.sweep();
    assert_eq!(moves(&blog), [""; 0]);
    assert_eq!(blog.json(&["redirects"])["left_out"].as_array().unwrap().len(), 3);
}
