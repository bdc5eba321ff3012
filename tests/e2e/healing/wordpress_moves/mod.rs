//! Moves on a real WordPress: what it knows of a dead address, and the redirects that its plugin serves.

mod evidence;
mod recorded_renames;
mod sent_redirects;

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;
use url::Url;

use crate::support::wordpress::WordPress;

/// PHP that tests use to make and edit content. Like the block editor's, a post that it makes has no address as its GUID.
const EDITING: &str = "
    function make($title, $more = []) {
        return wp_insert_post($more + ['post_title' => $title, 'post_type' => 'page', 'post_status' => 'publish',
            'post_date' => '2019-03-14 10:00:00', 'guid' => home_url('/?p=' . crc32($title))]);
    }
    function edit($id, $fields) { return wp_update_post(['ID' => $id] + $fields); }
    function rename_to($id, $slug) { return edit($id, ['post_name' => $slug]); }
    function upload($name, $month) {
        $file = wp_upload_bits($name, null, 'A file.', $month);
        return wp_insert_attachment(['post_title' => 'File', 'post_mime_type' => $file['type']], $file['file']);
    }
    function forget_renames() { $GLOBALS['wpdb']->query(\"DELETE FROM wp_options WHERE option_name LIKE 'sitemend_renamed%'\"); }";

fn edit(site: &WordPress, code: &str) -> Value {
    site.php(&format!("{EDITING} {code}"))
}

/// Requests a path, and returns the answer as `301 /new/ by sitemend`, or only its status.
fn answer(site: &WordPress, path: &str) -> String {
    let home = Url::parse(&site.url).unwrap();
    let (mut stream, mut response) = (TcpStream::connect(home.authority()).unwrap(), String::new());
    // PHP's server drops a request whose first line comes in pieces.
    stream.write_all(format!("HEAD {path} HTTP/1.0\r\nHost: {}\r\n\r\n", home.authority()).as_bytes()).unwrap();
    stream.read_to_string(&mut response).unwrap();
    let header = |name: &str| response.lines().find_map(|line| line.strip_prefix(name));
    match header("Location: ").zip(header("X-Redirect-By: ")) {
        Some((to, by)) => {
            format!("{} {} by {by}", &response[9..12], to.replace(&home.origin().ascii_serialization(), ""))
        }
        None => response[9..12].into(),
    }
}

#[track_caller]
fn assert_answers(site: &WordPress, expected: &[(&str, &str)]) {
    let found: Vec<_> = expected.iter().map(|(path, _)| format!("{path} {}", answer(site, path))).collect();
    assert_eq!(found, Vec::from_iter(expected.iter().map(|(path, answer)| format!("{path} {answer}"))));
}

fn add_redirection(site: &WordPress) {
    site.add_plugin("redirection", include_str!("redirection.php"));
    site.php("install_redirection();");
}

/// Publishes `/blog/SLUG/` with this HTML, further down than a listing shows.
fn post_with(site: &WordPress, slug: &str, html: &str) -> u64 {
    site.post(slug, &format!("<p>{}</p>{html}", "Words that a listing may repeat. ".repeat(15))).id
}
