use serde_json::json;
use tempfile::TempDir;

use sitemend_stores::move_keeper::{LinkedAddress, ServedRedirect};

use super::*;
use crate::support::wordpress::WordPress;

const CHECKED: &str = "guard = 'checked'";

struct WordPressFixture {
    wordpress: WordPress,
    /// More keys for `[cms]`.
    keys: &'static str,
}

impl WordPressFixture {
    fn start(keys: &'static str) -> Self {
        let wordpress = WordPress::start();
        if keys == CHECKED {
            wordpress.remove_plugin("sitemend");
        }
        Self { wordpress, keys }
    }

    async fn open_as(&self, user: &str) -> Box<dyn Store> {
        open(TempDir::new().unwrap().path(), &self.wordpress.url, &(self.wordpress.cms_section(user) + self.keys)).await
    }

    fn id(&self, slug: &str) -> u64 {
        self.wordpress
            .php(&format!("return (int) $wpdb->get_var(\"SELECT ID FROM wp_posts WHERE post_name = '{slug}'\");"))
            .as_u64()
            .unwrap()
    }
}

#[async_trait(?Send)]
impl StoreFixture for WordPressFixture {
    async fn open(&self) -> Box<dyn Store> {
        self.open_as("editor").await
    }

    fn add(&self, slug: &str, html: &str) -> Page {
        served(&self.wordpress.post(slug, &format!("{html}\r\n<iframe src=\"/x\"></iframe>\n\n")).url)
    }

    fn edit(&self, slug: &str, old: &str, new: &str) {
        let change = json!({ "content": self.stored(slug).0.replace(old, new) });
        self.wordpress.rest("POST", &format!("/wp/v2/posts/{}", self.id(slug)), change);
    }

    fn unpublish(&self, slug: &str) {
        self.wordpress.rest("POST", &format!("/wp/v2/posts/{}", self.id(slug)), json!({ "status": "draft" }));
    }

    fn stored(&self, slug: &str) -> (String, String) {
        let id = self.id(slug);
        let mut row = self.wordpress.row(id);
        let content = row["post_content"].take().as_str().unwrap().into();
        if self.keys == CHECKED {
            row.as_object_mut().unwrap().retain(|column, _| !column.starts_with("post_modified"));
        } else {
            // A queued ping would be post meta.
            row["meta"] = self.wordpress.php(&format!("return get_post_meta({id});"));
        }
        (content, row.to_string())
    }
}

#[tokio::test]
async fn the_store_conforms() {
    conforms(&WordPressFixture::start("")).await;
}

#[tokio::test]
async fn the_store_conforms_without_the_plugin_if_told_to() {
    conforms(&WordPressFixture::start(CHECKED)).await;
}

#[tokio::test]
async fn of_writers_with_one_version_exactly_one_wins_on_either_engine() {
    let site = WordPressFixture::start("");
    let (page, cms) = (site.add("a", "OLD"), site.open().await);
    let id = cms.locate(&page).await.unwrap();
    for engine in ["InnoDB", "MyISAM"] {
        assert_eq!(
            site.wordpress.php(&format!("return $wpdb->query('ALTER TABLE wp_posts ENGINE = {engine}');")),
            true
        );
        for round in 0..10 {
            let read = cms.read(&id).await.unwrap();
            let bodies = [1, 2, 3, 4].map(|writer| format!("{engine} {round} {writer}"));
            let outcomes = futures::future::join_all(bodies.iter().map(|body| cms.write(&read, body, ""))).await;
            let winners: Vec<_> = bodies
                .iter()
                .zip(&outcomes)
                .filter(|(_, outcome)| !matches!(outcome, Err(StoreError::Conflict)))
                .collect();
            assert!(matches!(winners[..], [(_, Ok(_))]), "{outcomes:?}");
            assert_eq!(cms.read(&id).await.unwrap().text(), *winners[0].0);
        }
    }
}

#[tokio::test]
async fn an_old_table_keeps_its_guard_and_refuses_what_it_cannot_hold() {
    let site = WordPressFixture::start("");
    let (page, cms) = (site.add("a", "café OLD"), site.open().await);
    site.wordpress
        .php("return $wpdb->query('ALTER TABLE wp_posts MODIFY post_content LONGTEXT CHARACTER SET latin1');");
    let version = repair(&*cms, &page).await.unwrap();
    let read = cms.read(&cms.locate(&page).await.unwrap()).await.unwrap();
    assert!(read.version == version && read.text().starts_with("café NEW"));
    fails(cms.write(&read, "Москва", "").await, "Refused", "utf8mb4");
}

#[tokio::test]
async fn a_write_clears_caches_and_sets_off_no_save_hook() {
    let site = WordPressFixture::start("");
    let page = site.add("a", "OLD");
    let hooks = "['clean_post_cache', 'sitemend_repaired', 'save_post', 'publish_post', 'post_updated']";
    let record = "fn () => update_option('fired', [...get_option('fired', []), $hook])";
    site.wordpress.add_plugin("spy", &format!("<?php foreach ({hooks} as $hook) add_action($hook, {record});"));
    repair(&*site.open().await, &page).await.unwrap();
    assert_eq!(site.wordpress.php("return get_option('fired');"), json!(["clean_post_cache", "sitemend_repaired"]));
}

#[tokio::test]
async fn a_post_that_a_write_could_harm_is_left_alone() {
    let site = WordPressFixture::start("");
    let (wordpress, editor, author) = (&site.wordpress, site.open().await, site.open_as("author").await);
    let by_author =
        |content: &str| wordpress.insert(json!({ "post_title": "Own", "post_author": 3, "post_content": content }));
    let (plain, embedding) = (by_author("<p>OLD</p>"), by_author("OLD <iframe src=\"/x\"></iframe>"));
    let (others, built, open) = (wordpress.post("a", "OLD"), wordpress.post("b", "OLD"), wordpress.post("c", "OLD"));
    wordpress.php(&format!("update_post_meta({}, '_fl_builder_enabled', '1');", built.id));
    wordpress.php(&format!("update_post_meta({}, '_edit_lock', time() . ':2');", open.id));

    for (cms, post, kind, words) in [
        (&author, &embedding, "Refused", "unfiltered_html"),
        (&author, &others, "Refused", "Editor role"),
        (&editor, &built, "Refused", "?fl_builder"),
        (&editor, &open, "Busy", "open in the editor"),
    ] {
        fails(repair(&**cms, &served(&post.url)).await, kind, words);
        assert!(wordpress.content(post.id).starts_with("OLD"));
    }
    let own = author.read(&author.locate(&served(&plain.url)).await.unwrap()).await.unwrap();
    fails(author.write(&own, "<script>1</script>", "").await, "Refused", "unfiltered_html");
    repair(&*author, &served(&plain.url)).await.unwrap();

    let checked = WordPressFixture { keys: CHECKED, ..site };
    let rendered = checked.wordpress.post("d", "<div data-elementor-type=\"wp-post\">OLD</div>");
    fails(repair(&*checked.open().await, &served(&rendered.url)).await, "Refused", "Elementor");
    fails(repair(&*checked.open_as("author").await, &served(&plain.url)).await, "Refused", "unfiltered_html");
}

#[tokio::test]
async fn pages_and_custom_types_are_found_in_a_subfolder_with_any_permalinks() {
    let mut site = WordPressFixture { wordpress: WordPress::start_in("/news"), keys: "" };
    site.wordpress.add_plugin(
        "types",
        "<?php add_action('init', function () {
             register_post_type('book', ['public' => true, 'show_in_rest' => true, 'rest_base' => 'library']);
             register_post_type('note', ['public' => true]);
         });",
    );
    for (number, permalinks) in ["", "/%year%/%postname%.html"].into_iter().enumerate() {
        site.wordpress
            .php(&format!("update_option('permalink_structure', '{permalinks}'); delete_option('rewrite_rules');"));
        for (keys, kinds) in [("", &["post", "page", "book", "note"][..]), (CHECKED, &["post", "page", "book"])] {
            site.keys = keys;
            let cms = site.open().await;
            for kind in kinds {
                let title = format!("Café {kind} {number} {}", keys.len());
                let post =
                    site.wordpress.insert(json!({ "post_type": kind, "post_title": title, "post_content": "OLD" }));
                assert_eq!(cms.locate(&served(&post.url)).await.unwrap().to_string(), format!("{kind}/{}", post.id));
                repair(&*cms, &served(&post.url)).await.unwrap();
                assert_eq!(site.wordpress.content(post.id), "NEW");
                assert!(
                    matches!(cms.claim_on(&post.url.parse().unwrap()).await.unwrap(), AddressClaim::Owned(_)),
                    "{}",
                    post.url
                );
            }
            let category = site.wordpress.php("return get_category_link(1);");
            for listing in [&site.wordpress.url, category.as_str().unwrap()] {
                fails(cms.locate(&served(listing)).await, "Refused", "listing");
            }
        }
    }
}

#[tokio::test]
async fn a_translation_is_its_own_document_or_none() {
    let site = WordPressFixture::start("");
    // As Polylang and WPML do: a post for each language, here with one slug. Other plugins translate as they serve.
    site.wordpress.add_plugin(
        "languages",
        "<?php
         add_filter('wp_unique_post_slug', fn ($unique, $a, $b, $c, $d, $wanted) => $wanted, 10, 6);
         add_filter('post_link', fn ($url, $post) => str_replace('/blog/', \"/$post->post_excerpt/blog/\", $url), 10, 2);
         remove_action('template_redirect', 'redirect_canonical');
         add_filter('request', function ($query) {
             if (!preg_match('~^/(..)/blog/~', $_SERVER['REQUEST_URI'], $found)) return $query;
             $posts = array_column(get_posts(), 'ID', 'post_excerpt');
             return ['p' => $posts[$found[1]] ?? $posts['en']];
         });",
    );
    let cms = site.open().await;
    let posts = ["en", "fr"].map(|language| {
        site.wordpress.insert(
            json!({ "post_name": "menu", "post_excerpt": language, "post_content": "OLD", "post_title": "Menu" }),
        )
    });
    repair(&*cms, &served(&posts[1].url)).await.unwrap();
    assert_eq!(posts.each_ref().map(|post| site.wordpress.content(post.id)), ["OLD", "NEW"]);
    fails(cms.locate(&served(&posts[0].url.replace("/en/", "/de/"))).await, "Refused", "translation");
}

#[tokio::test]
async fn an_address_belongs_to_a_post_of_any_status() {
    let mut site = WordPressFixture::start("");
    let wordpress = &site.wordpress;
    for status in ["draft", "pending", "private"] {
        wordpress.insert(json!({ "post_title": format!("My {status}"), "post_status": status }));
    }
    wordpress
        .insert(json!({ "post_title": "My scheduled", "post_status": "future", "post_date": "2100-01-01 00:00:00" }));
    wordpress.insert(json!({ "post_title": "Москва", "post_status": "draft" }));
    wordpress.insert(json!({ "post_title": "A year", "post_name": "365", "post_status": "draft" }));
    let (trashed, renamed) = (wordpress.post("my-trashed", "x"), wordpress.post("before", "x"));
    wordpress.php(&format!(
        "wp_trash_post({}); wp_update_post(['ID' => {}, 'post_name' => 'after']);",
        trashed.id, renamed.id
    ));
    let home = Url::parse(&wordpress.url).unwrap();
    let at = |path: &str| home.join(path).unwrap();

    assert_eq!(
        site.open().await.claim_on(&at("/blog/before/")).await.unwrap(),
        AddressClaim::Moved(at("/blog/after/"))
    );
    assert!(matches!(site.open().await.claim_on(&at("/shop/before/")).await.unwrap(), AddressClaim::Owned(_)));
    let secret = site.open_as("author").await.claim_on(&at("/blog/my-private/")).await.unwrap();
    assert_eq!(secret, AddressClaim::Owned("the private post".into()));
    for keys in ["", CHECKED] {
        site.keys = keys;
        let cms = site.open().await;
        let statuses = ["draft", "pending", "private", "scheduled", "trashed"]
            .map(|status| (format!("/blog/my-{status}/"), status));
        let others = [
            (format!("/?p={}", trashed.id), "trashed"),
            ("/blog/москва/".into(), "draft"),
            ("/blog/365/".into(), "draft"),
            ("/x/uncategorized".into(), "category"),
        ];
        for (path, word) in statuses.into_iter().chain(others) {
            let claim = cms.claim_on(&at(&path)).await.unwrap();
            assert!(
                matches!(&claim, AddressClaim::Owned(by) if by.starts_with(&format!("the {word}"))),
                "{keys} {path}: {claim:?}"
            );
        }
        for path in ["/blog/my/", "/?p=9999", "/blog/%25'%22/"] {
            assert_eq!(cms.claim_on(&at(path)).await.unwrap(), AddressClaim::Nobody, "{keys} {path}");
        }
        for (path, words) in [("/files/prices.pdf", "a file"), ("/author/new/", "archive"), ("/?cat=77", "number")] {
            fails(cms.claim_on(&at(path)).await, "Refused", words);
        }
    }
    fails(site.open_as("author").await.claim_on(&at("/blog/my/")).await, "Refused", "other people's drafts");
}

#[tokio::test]
async fn a_site_does_not_speak_for_its_sisters_in_a_network() {
    let mut site = WordPressFixture::start("");
    let (wordpress, home) = (&site.wordpress, Url::parse(&site.wordpress.url).unwrap());
    let host = home.authority();
    wordpress.php(&format!(
        "require ABSPATH . 'wp-admin/includes/upgrade.php';
         foreach ($wpdb->tables('ms_global') as $name => $table) $wpdb->$name = $table;
         install_network(); populate_network(1, '{host}', 'admin@example.test', 'Network', '/', false);"
    ));
    let config = wordpress.folder().join("wp-config.php");
    let single = std::fs::read_to_string(&config).unwrap();
    let single: Vec<&str> = single.lines().filter(|line| !line.contains("WP_HOME")).collect();
    let network = format!(
        "<?php define('MULTISITE', true); define('SUBDOMAIN_INSTALL', false); define('DOMAIN_CURRENT_SITE', '{host}');
         define('PATH_CURRENT_SITE', '/'); if (PHP_SAPI === 'cli') $_SERVER['HTTP_HOST'] = '{host}';
         $_SERVER['REQUEST_URI'] ??= '/'; $_SERVER['REMOTE_ADDR'] ??= '127.0.0.1';"
    );
    std::fs::write(config, single.join("\n").replacen("<?php", &network, 1)).unwrap();
    wordpress.php(&format!(
        "update_site_option('using_application_passwords', true);
         $news = wp_insert_site(['domain' => 'news.test', 'path' => '/news/', 'user_id' => 1]);
         // `wp_insert_site` would drop the colon before the port.
         $wpdb->update($wpdb->blogs, ['domain' => '{host}'], ['blog_id' => $news]);
         wp_insert_site(['domain' => 'sister.test', 'path' => '/', 'user_id' => 1]);"
    ));

    let cms = site.open_as("admin").await;
    for (address, expected) in [("https://www.sister.test/a/", true), ("https://stranger.test/a/", false)] {
        assert_eq!(cms.has_site_at(&address.parse().unwrap()).await.unwrap(), expected, "{address}");
    }
    wordpress.insert(json!({ "post_type": "page", "post_title": "Results" }));
    let keeper = cms.move_keeper().unwrap();
    let dead = ["/old/results/", "/news/results/"]
        .map(|path| LinkedAddress { address: home.join(path).unwrap(), ids: [].into() });
    assert_eq!(Vec::from_iter(keeper.leads(&dead).await.unwrap().iter().map(Vec::len)), [1, 0]);
    let sisters = ServedRedirect { from: "/news/results/".into(), to: "/results/".into() };
    assert_eq!(keeper.add_redirects(&[sisters]).await.unwrap()[0].reason, "the old address belongs to another site");
    for keys in ["", CHECKED] {
        site.keys = keys;
        let cms = site.open_as("admin").await;
        fails(cms.claim_on(&home.join("/news/launch/").unwrap()).await, "Refused", "another site of the network");
        assert_eq!(cms.claim_on(&home.join("/blog/launch/").unwrap()).await.unwrap(), AddressClaim::Nobody);
    }
}

#[tokio::test]
async fn each_way_that_the_login_or_the_guard_fails_is_named() {
    let site = WordPressFixture::start("");
    let (wordpress, page) = (&site.wordpress, site.add("a", "OLD"));
    let before = site.stored("a");
    for (fault, kind, words) in [
        ("$_SERVER['PHP_AUTH_PW'] = 'wrong';", "Setup", "refused the application password"),
        ("$_SERVER['PHP_AUTH_USER'] = 'nobody';", "Setup", "has no user"),
        (
            "unset($_SERVER['PHP_AUTH_USER'], $_SERVER['HTTP_AUTHORIZATION']);",
            "Setup",
            "drops the Authorization header",
        ),
        (
            "add_filter('wp_is_application_passwords_available', '__return_false');",
            "Setup",
            "switched off on this site",
        ),
        (
            "add_filter('wp_is_application_passwords_available_for_user', '__return_false');",
            "Setup",
            "switched off for editor",
        ),
        ("header('WWW-Authenticate: Basic'); http_response_code(401); exit('Staging');", "Setup", "a login of its own"),
        (
            "if ($_SERVER['REQUEST_METHOD'] === 'POST') { http_response_code(403); exit('Blocked'); }",
            "Setup",
            "firewall",
        ),
        ("add_filter('rest_url', fn () => 'http://localhost:1/wp-json/');", "Setup", "another host"),
        ("http_response_code(503); exit;", "Unavailable", "503"),
    ] {
        wordpress.add_plugin("fault", &format!("<?php {fault}"));
        fails(site.open().await.prove_guard().await, kind, words);
    }
    wordpress.remove_plugin("fault");
    assert!(site.open().await.prove_guard().await.unwrap().ends_with("from overwriting an edit"));
    assert!(site.open_as("author").await.check().await.unwrap().contains("only their own posts"));

    wordpress.php("get_user_by('login', 'author')->set_role('subscriber');");
    fails(site.open_as("author").await.check().await, "Setup", "may not edit");

    wordpress.remove_guard();
    fails(site.open().await.prove_guard().await, "Setup", "accepted a stale write");
    for (protocol, words) in [(1, "older"), (3, "newer")] {
        let other = sitemend_stores::wordpress::plugin_files::single_file()
            .replace("PROTOCOL = 2", &format!("PROTOCOL = {protocol}"));
        wordpress.add_plugin("sitemend", &other);
        fails(site.open().await.check().await, "Setup", words);
    }
    wordpress.remove_plugin("sitemend");
    fails(site.open().await.check().await, "Setup", "sitemend wordpress-plugin");
    fails(repair(&*site.open().await, &page).await, "Setup", "sitemend wordpress-plugin");
    assert_eq!(site.stored("a"), before);
}
