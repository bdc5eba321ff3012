//! WordPress's places, and who may read and write them.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::command::Project;
use crate::support::ledger::LedgerCommands;
use crate::support::server::request;
use crate::support::wordpress::WordPress;

const REDIRECT: &str = "[redirects]\n'/old/' = '/new/'\n";

fn run_php(site: &WordPress, file: &str) -> Value {
    site.php(file.trim_start_matches("<?php"))
}

fn with_every_place() -> WordPress {
    let site = WordPress::start();
    site.add_plugin("theme", include_str!("theme.php"));
    run_php(&site, include_str!("every_place.php"));
    site
}

fn project(site: &WordPress, user: &str, mode: &str, settings: &str) -> Project {
    let (project, url, cms) = (Project::new(), &site.url, site.cms_section(user));
    let crawl = "crawl = { external = false, exclude = ['/**/feed/', '/feed/', '/wp-*', '/wp-*/**', '/*/author/**'] }";
    project.write(
        "sitemend.toml",
        format!("url = '{url}'\nmode = '{mode}'\nrender.mode = 'never'\n{crawl}\n{cms}{settings}"),
    );
    project
}

/// Returns every row that a place can be in, a line each.
fn rows(site: &WordPress) -> String {
    let rows = site.php(
        "$tables = ['posts', 'postmeta', 'comments', 'term_taxonomy', \"options WHERE option_name = 'widget_custom_html'\"];
         return array_merge(...array_map(fn ($table) => $wpdb->get_results(\"SELECT * FROM wp_$table\"), $tables));",
    );
    rows.as_array().unwrap().iter().map(|row| format!("{row}\n")).collect()
}

/// Returns the requests to the plugin since the last call.
fn take_requests(site: &WordPress) -> Vec<String> {
    let log = site.folder().join("requests.log");
    let lines = std::fs::read_to_string(&log).unwrap_or_default().lines().map(String::from).collect();
    std::fs::write(log, "").unwrap();
    lines
}

#[test]
fn every_place_that_a_page_shows_is_repaired_and_undone_exactly() {
    let site = with_every_place();
    let project = project(&site, "admin", "heal", REDIRECT);
    project.sweep();
    let before = rows(&site);
    let healed = project.run(&["heal", "--limit", "99", "--format", "json"]).json();
    let after = rows(&site);
    let left: Vec<&str> = after.lines().filter(|row| row.contains("/old") || row.contains(['Ã', '€'])).collect();
    // The unused menu's address, the inactive widget, the unapproved comment and the field that no page shows.
    assert_eq!(left.len(), 4, "{left:#?}\n{}", project.run(&["bugs"]).stdout);
    assert!(after.contains("\"post_name\":\"notes\"") && after.contains("The skipper’s notes"));
    assert_eq!(project.sweep()[..2], [0, 0], "{}", project.run(&["bugs"]).stdout);
    assert!(project.run(&["changes"]).stdout.contains("in the menu \"Footer\""));
    assert!(!project.run(&["export"]).stdout.contains("hunter2"));

    project.run(&["undo", "--run", &healed["run"].to_string()]).exits(0);
    assert_eq!(rows(&site), before);
    assert_eq!(project.json(&["bugs", "--status", "healed"])["bugs"], json!([]));
    // No other page's bug makes again what was undone in a menu, even once the undone bugs are ignored.
    project.run(&["bugs", "ignore", "--status", "blocked"]).exits(0);
    project.sweep();
    project.run(&["heal", "--limit", "99"]).exits(1);
    assert_eq!(rows(&site), before);
}

#[test]
fn replace_reaches_every_place_and_an_editor_is_told_what_is_out_of_reach() {
    let site = with_every_place();
    let built = "$id = $wpdb->get_var(\"SELECT ID FROM wp_posts WHERE post_title = 'Built'\");";
    site.php(&format!("{built} return add_post_meta($id, '_elementor_element_cache', 'stale');"));
    let as_editor = project(&site, "editor", "heal", "");
    assert!(as_editor.run(&["doctor"]).stdout.contains("would also reach menus, widgets and templates"));
    let said = as_editor.run(&["replace", "/old/", "/new/"]).exits(1).stdout;
    assert!(said.contains("the menu \"Footer\" (WordPress does not let") && said.contains("nav-menus.php"), "{said}");

    project(&site, "admin", "heal", "").run(&["replace", "/old/", "/new/"]).exits(0);
    let after = rows(&site);
    assert_eq!(after.lines().filter(|row| row.contains("/old")).count(), 4, "{after}");
    assert!(!after.contains("_elementor_element_cache"));
}

#[test]
fn a_menu_on_many_pages_is_one_diff_and_one_write_and_its_item_goes_only_on_an_order() {
    let site = WordPress::start();
    site.add_plugin("theme", include_str!("theme.php"));
    site.php(
        "foreach (['New', ...range('a', 'h')] as $title) {
             wp_insert_post(['post_type' => 'page', 'post_status' => 'publish', 'post_title' => $title, 'post_content' => 'Words.']);
         }
         $menu = wp_create_nav_menu('Footer');
         foreach (['old', 'lost'] as $name) {
             $item = ['menu-item-title' => $name, 'menu-item-url' => home_url(\"/$name/\"), 'menu-item-status' => 'publish'];
             wp_update_nav_menu_item($menu, 0, $item);
         }
         return 0;",
    );
    let project = project(&site, "admin", "review", &format!("{REDIRECT}[heal]\ndead-internal = 'unlink'"));
    let [bugs, ..] = project.sweep();
    let count = |statuses: Vec<String>, status| statuses.iter().filter(|line| line.starts_with(status)).count() as u64;
    assert!(bugs >= 10 && count(project.heal(), "review") == 1);
    project.run(&["bugs", "approve", "--all"]).exits(0);
    take_requests(&site);
    assert_eq!(count(project.heal(), "blocked"), bugs);
    let requests = take_requests(&site);
    let asked = |route: &str| {
        requests.iter().filter(|line| line.ends_with(route) || line.contains(&format!("{route}/"))).count()
    };
    assert!(asked("documents") <= 2 && asked("search") <= 4 && project.rows("undo").len() == 1, "{requests:#?}");
    project.assert_bug("dead-link: /h/", "blocked", "/lost/: it is in the menu \"Footer\": the link is a menu item");
    project.assert_bug("dead-link: /h/", "blocked", "To remove its link: sitemend bugs fix --target '/lost/' --unlink");

    project.write("sitemend.toml", project.read("sitemend.toml").replace("'review'", "'heal'"));
    let fixed = project.run(&["bugs", "fix", "--target", "/lost/", "--unlink", "--limit", "1", "--format", "json"]);
    assert_eq!(count(crate::support::ledger::statuses(&fixed.exits(0).json()), "healed"), bugs);
    assert_eq!(project.rows("undo").len(), 2);
}

#[test]
fn the_plugin_gives_no_secret_and_nothing_that_wordpress_would_not() {
    let site = with_every_place();
    let ask = |user: &str, route: &str, body: Value| {
        let login = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{}", site.password(user))));
        let method = if body.is_null() { "GET" } else { "POST" };
        let url = format!("{}index.php?rest_route=/sitemend/v1/{route}", site.url);
        request(method, &url, Some(&login), Some(&body).filter(|body| !body.is_null()))
    };
    let meta = |key: &str| {
        site.php(&format!("return (int) $wpdb->get_var(\"SELECT meta_id FROM wp_postmeta WHERE meta_key = '{key}'\");"))
    };
    let [hidden, related, elementor, menu] = ["never_shown", "related", "_elementor_data", "_menu_item_url"].map(meta);
    let before = rows(&site);
    for (user, id) in [
        ("admin", "option:siteurl".into()),
        ("admin", "option:wp_user_roles:0:/administrator/name".into()),
        ("admin", "option:widget_custom_html:0:/3/content".into()),
        ("admin", format!("meta:{hidden}")),
        ("admin", format!("field:{hidden}:0:/")),
        ("admin", format!("field:{related}:0:/key")),
        ("admin", format!("meta:{elementor}:0:/a2/settings/mailchimp_api_key")),
        ("editor", format!("meta:{menu}")),
        ("editor", "option:blogname".into()),
        ("author", format!("meta:{elementor}:0:/a1/settings/editor")),
        ("author", "comment:2".to_owned()),
    ] {
        let (read, _) = ask(user, &format!("places&id={id}"), Value::Null);
        let (written, _) = ask(user, "places", json!({ "id": id, "version": "", "content": "" }));
        assert!([404, 428].contains(&read) && read == written, "{user} got {read} and {written} for {id}");
    }
    assert_eq!(ask("author", "places/search", json!({ "words": ["old"], "is_address": true })).1["places"], json!([]));

    // WordPress would make an object of this.
    let id = format!("meta:{menu}");
    let version = &ask("admin", &format!("places&id={id}"), Value::Null).1["version"];
    let object = BASE64_STANDARD.encode("O:8:\"stdClass\":0:{}");
    assert_eq!(ask("admin", "places", json!({ "id": id, "version": version, "content": object })).0, 422);
    assert_eq!(rows(&site), before);
}

#[test]
fn any_string_of_a_packed_value_is_edited_and_restored_exactly() {
    assert_eq!(run_php(&WordPress::start(), include_str!("packed_values.php")), json!([true, []]));
}

#[test]
fn a_themes_file_is_named_with_its_editor() {
    let site = WordPress::start();
    let folder = site.folder().join("wp-content/themes/own");
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("style.css"), "/* Theme Name: Own */").unwrap();
    let page = "<!doctype html><title>Own<?php wp_title(); ?></title><?php wp_head(); $secret = '<a href=\"/hidden/\">'; ?><p>Welcome. <a href=\"/lost/\">Lost</a>";
    std::fs::write(folder.join("index.php"), page).unwrap();
    site.php("return [update_option('template', 'own'), update_option('stylesheet', 'own')];");
    let project = project(&site, "editor", "heal", "");
    project.sweep();
    project.heal();
    project.assert_bug("dead-link: /", "blocked", "it is in the theme's file own/index.php");
    assert!(
        project.bug("dead-link: /")["edit"].as_str().unwrap().ends_with("theme-editor.php?theme=own&file=index.php")
    );
}

/// Returns a site with three pages, whose footer has a menu item.
fn with_menu_item() -> WordPress {
    let site = WordPress::start();
    site.add_plugin("theme", include_str!("theme.php"));
    site.php(
        "foreach (['New', 'a', 'b'] as $title) {
             wp_insert_post(['post_type' => 'page', 'post_status' => 'publish', 'post_title' => $title, 'post_content' => 'Words.']);
         }
         $item = ['menu-item-title' => 'Old', 'menu-item-url' => home_url('/new/'), 'menu-item-status' => 'publish'];
         return wp_update_nav_menu_item(wp_create_nav_menu('Footer'), 0, $item);",
    );
    site
}

#[test]
fn a_menu_item_that_an_editor_keeps_putting_back_is_repaired_twice_in_all() {
    let site = with_menu_item();
    let project = project(&site, "admin", "heal", "[heal]\nattempts-per-day = 9");
    for expected in [1, 2, 2] {
        site.php("return $wpdb->update('wp_posts', ['post_title' => 'The cafÃ©'], ['post_type' => 'nav_menu_item']);");
        project.sweep();
        project.heal();
        assert_eq!(project.rows("undo").len(), expected, "{}", project.run(&["bugs"]).stdout);
    }
}

#[test]
fn a_title_is_left_alone_by_a_rule_for_the_content_and_once_it_is_ignored() {
    let site = WordPress::start();
    site.add_plugin("theme", include_str!("theme.php"));
    site.php(
        "$post = ['post_status' => 'publish', 'post_name' => 'a', 'post_title' => 'The cafÃ© in color', 'post_content' => 'In [word].'];
         $id = wp_insert_post($post);
         return wp_insert_comment(['comment_post_ID' => $id, 'comment_content' => 'I like the color.']);",
    );
    site.add_plugin("word", "<?php add_shortcode('word', fn () => 'color');");
    let project = project(&site, "admin", "heal", "[rules]\ndir = 'rules'");
    let rule = "summary = 'A word is not in the house style'
        check = [{ select = '.entry-content', forbid = { regex = 'color' }, message = 'write colour', replace = 'colour', safe = true }]
        fail = [{ html = '<p class=entry-content>color', fixed = '<p class=entry-content>colour' }]
        pass = [{ html = '<p>color' }]";
    project.write("rules/spelling.toml", rule);
    let before = rows(&site);
    project.sweep();
    project.run(&["bugs", "ignore", &project.bug("encoding-artifact: /blog/a/")["id"].to_string()]).exits(0);
    project.heal();
    project.assert_bug("encoding-artifact: /", "blocked", "a person ignored it on /blog/a/");
    project.assert_bug("spelling: /blog/a/", "blocked", "not in the stored source");
    assert_eq!(rows(&site), before);
}

#[test]
fn a_menus_repair_is_checked_with_few_requests_and_never_on_a_maintenance_page() {
    let site = with_menu_item();
    site.php(
        "foreach (range(1, 12) as $number) {
             $text = \"Walk $number led us over the hill, and $number miles along the river to the inn.\";
             wp_insert_post(['post_type' => 'page', 'post_status' => 'publish', 'post_title' => \"W$number\", 'post_content' => $text]);
         }
         return $wpdb->update('wp_posts', ['post_title' => 'The cafÃ©'], ['post_type' => 'nav_menu_item']);",
    );
    let project = project(&site, "admin", "heal", "");
    project.sweep();
    // The site goes down for maintenance once a page has been asked for.
    site.add_plugin(
        "maintenance",
        "<?php add_action('template_redirect', function () {
             file_put_contents(ABSPATH . 'requests.log', \"view $_SERVER[REQUEST_URI]\\n\", FILE_APPEND);
             is_page('w8') && add_option('is_down', 1);
             get_option('is_down') && exit('<!doctype html><title>Maintenance</title><p>We will be back soon.');
         });",
    );
    project.run(&["heal"]).exits(2);
    let fate = |page: &str| project.bug(&format!("encoding-artifact: /{page}/"))["occurrences"][0]["fate"].clone();
    assert!(fate("w7") == "gone" && fate("w8") != "gone");
    project.assert_bug("encoding-artifact: /w8/", "waiting", "not healthy");
    let views = take_requests(&site);
    // A health check views the front page and then two others, which may be these.
    let is_health_check = |at: usize| views[at.saturating_sub(2)..at].iter().any(|view| view == "view /");
    let after = |page: &str| {
        (0..views.len()).find(|&at| views[at].starts_with(&format!("view /{page}/")) && !is_health_check(at)).unwrap()
    };
    assert!(after("w7") - after("w2") < 15, "{views:#?}");
}
