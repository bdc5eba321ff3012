//! A real WordPress, which one test at a time gets as it was just after its install.
//! Posts live at `/blog/SLUG/`, pages at `/SLUG/`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sitemend_stores::wordpress::plugin_files;

use super::server::{Server, request, script};

pub(crate) struct WordPress {
    server: Server,
    /// The home page, ending in a slash.
    pub url: String,
}

pub(crate) struct Post {
    pub id: u64,
    pub url: String,
}

impl WordPress {
    /// Returns an empty site with the sitemend plugin, and the users `admin`, `editor` and `author`.
    pub(crate) fn start() -> Self {
        Self::start_in("")
    }

    /// Returns that site below the host's root, in a folder such as `/news`.
    pub(crate) fn start_in(folder: &str) -> Self {
        let server = Server::shared("wordpress", &[]);
        let reset = script("wordpress", "reset").args([server.detail("/work"), folder]).output().unwrap();
        assert!(reset.status.success(), "WordPress was not reset: {reset:?}");
        let site = Self { url: format!("{}{folder}/", server.detail("/origin")), server };
        site.add_plugin("sitemend", &plugin_files::single_file());
        site
    }

    /// Returns the user's application password. At wp-login.php, the password is `USER-login`.
    pub(crate) fn password(&self, user: &str) -> &str {
        self.server.detail(&format!("/passwords/{user}"))
    }

    /// Returns a config's `[cms]` section for `user`. It reads the password from a file that lasts as long as the test.
    pub(crate) fn cms_section(&self, user: &str) -> String {
        let file = self.folder().join(format!("{user}.secret"));
        fs::write(&file, self.password(user)).unwrap();
        format!("[cms]\nkind = \"wordpress\"\nuser = \"{user}\"\npassword = {{ file = {file:?} }}\n")
    }

    pub(crate) fn folder(&self) -> PathBuf {
        PathBuf::from(self.server.detail("/work")).join("www")
    }

    /// Installs or replaces a must-use plugin. `source` starts with `<?php`.
    pub(crate) fn add_plugin(&self, name: &str, source: &str) {
        fs::write(self.plugin_file(name), source).unwrap();
    }

    pub(crate) fn remove_plugin(&self, name: &str) {
        fs::remove_file(self.plugin_file(name)).unwrap();
    }

    /// Leaves the sitemend plugin in place, but has it accept any version.
    pub(crate) fn remove_guard(&self) {
        let (in_sql, in_php) = ("self::digest_of( $column ) . ' = %s'", "hash( 'sha256', $old ) !== $version || ");
        let plugin = plugin_files::single_file();
        assert!(plugin.contains(in_sql) && plugin.contains(in_php));
        self.add_plugin("sitemend", &plugin.replace(in_sql, "'%s IS NOT NULL'").replace(in_php, ""));
    }

    fn plugin_file(&self, name: &str) -> PathBuf {
        self.folder().join(format!("wp-content/mu-plugins/{name}.php"))
    }

    /// Sends a REST request as the administrator, such as `rest("POST", "/wp/v2/posts/4", json!({..}))`.
    pub(crate) fn rest(&self, method: &str, route: &str, body: Value) -> Value {
        let login = format!("Basic {}", BASE64_STANDARD.encode(format!("admin:{}", self.password("admin"))));
        let url = format!("{}index.php?rest_route={}", self.url, route.replacen('?', "&", 1));
        let (status, answer) = request(method, &url, Some(&login), Some(&body).filter(|body| !body.is_null()));
        assert!(status < 300, "{method} {route} answered {status}: {answer}");
        answer
    }

    /// Publishes a post, dated 2020, with exactly this content.
    pub(crate) fn post(&self, slug: &str, content: &str) -> Post {
        self.insert(json!({ "post_name": slug, "post_title": slug, "post_content": content }))
    }

    /// Calls `wp_insert_post` as the administrator. Unless `fields` say otherwise, the post is published in 2020.
    pub(crate) fn insert(&self, fields: Value) -> Post {
        let made = self.php(&format!(
            "$fields = json_decode(base64_decode('{}'), true)
                 + ['post_status' => 'publish', 'post_date' => '2020-01-02 03:04:05'];
             $id = wp_insert_post(wp_slash($fields), true);
             delete_post_meta($id, '_pingme');
             delete_post_meta($id, '_encloseme');
             return [$id, get_permalink($id)];",
            BASE64_STANDARD.encode(fields.to_string())
        ));
        Post { id: made[0].as_u64().unwrap(), url: made[1].as_str().unwrap().into() }
    }

    /// Returns the post's row in the database: `post_content`, `post_title`, `post_status`, `post_modified` and the rest.
    pub(crate) fn row(&self, id: u64) -> Value {
        self.php(&format!("return $wpdb->get_row('SELECT * FROM wp_posts WHERE ID = {id}');"))
    }

    pub(crate) fn content(&self, id: u64) -> String {
        self.row(id)["post_content"].as_str().unwrap().into()
    }

    /// Runs PHP inside WordPress as the administrator, with `$wpdb` at hand, and gives what it returns.
    pub(crate) fn php(&self, code: &str) -> Value {
        let program = format!(
            "$_SERVER['HTTP_HOST'] = '127.0.0.1'; require 'wp-load.php'; wp_set_current_user(1);
             echo json_encode((function () use ($wpdb) {{ {code} }})());"
        );
        let settings = format!("{}/php.ini", self.server.detail("/work"));
        let done =
            Command::new("php").args(["-c", &settings, "-r", &program]).current_dir(self.folder()).output().unwrap();
        serde_json::from_slice(&done.stdout).unwrap_or_else(|_| panic!("PHP failed: {done:?}"))
    }
}
