//! Reads the ids that WordPress's editor leaves beside an address: `data-id`, `wp-image-N` and a block's `id`.

use std::collections::BTreeSet;

use regex::regex;
use serde_json::Value;
use sitemend_base::address::without_fragment;
use sitemend_page::{Page, Syntax};
use url::Url;

use crate::move_keeper::LinkId;
use crate::url_shape::names_a_file;

const ATTACHMENT: &str = "attachment";
/// In these blocks, `id` or `mediaId` names the file that the block shows.
const MEDIA_BLOCKS: [&str; 6] = ["image", "cover", "file", "audio", "video", "media-text"];

/// Returns the ids of all links to `target` in a stored text, which shows at `page`. Links to its other fragments count.
pub fn in_document(text: &str, page: &Url, target: &Url) -> BTreeSet<LinkId> {
    let (mut ids, target) = (BTreeSet::new(), without_fragment(target));
    let Ok(document) = Page::stored(page.clone(), text.into(), Syntax::WordPress) else { return ids };
    let comments = block_comments(text);
    for link in document.links.iter().filter(|link| without_fragment(&document.address(link)) == target) {
        let element = document.element(link.element);
        let tag = element.start_tag();
        ids.extend(in_start_tag(&document.source[tag.clone()]));
        // A link around a picture may lead anywhere, and a video's poster is another file.
        let is_shown = |block: &str| link.attribute == Some("src") || block == "file";
        let block = comments.iter().rfind(|comment| comment.start < tag.start);
        let block = block.filter(|block| names_a_file(&target) && is_shown(block.name));
        ids.extend(block.and_then(BlockComment::media_id));
        if element.name() == "a" && names_a_file(&target) {
            let pictures = element.descendants().filter(|inner| inner.name() == "img");
            let of_same_file =
                pictures.filter(|picture| picture.attribute("src").is_some_and(|src| is_size_of(src, &target)));
            ids.extend(of_same_file.filter_map(|picture| in_start_tag(&document.source[picture.start_tag()])));
        }
    }
    for comment in &comments {
        let mut addresses = ["url", "href", "mediaUrl"].iter().filter_map(|name| comment.settings[*name].as_str());
        if addresses.any(|address| page.join(address).is_ok_and(|address| without_fragment(&address) == target)) {
            ids.extend(comment.media_id().or_else(|| comment.navigation_id()));
        }
    }
    ids
}

/// Returns the id in the tag that a piece of HTML starts with. The tag may be cut short, as in a finding's excerpt.
pub fn in_start_tag(html: &str) -> Option<LinkId> {
    let tag = regex!(r#"^<\w(?:[^>"']|"[^"]*"?|'[^']*'?)*"#).find(html)?.as_str();
    let attribute = |wanted: &str| {
        let mut attributes = regex!(r#"\s([\w:-]+)=(?:"([^"]*)"|'([^']*)')"#).captures_iter(tag);
        let found = attributes.find(|found| found[1].eq_ignore_ascii_case(wanted))?;
        found.get(2).or(found.get(3)).map(|value| value.as_str())
    };
    let mut classes = attribute("class").unwrap_or_default().split_ascii_whitespace();
    match classes.find_map(|class| class.strip_prefix("wp-image-")?.parse().ok()) {
        Some(number) => link_id(ATTACHMENT, number),
        None => link_id(attribute("data-type")?, attribute("data-id")?.parse().ok()?),
    }
}

fn link_id(kind: &str, number: u64) -> Option<LinkId> {
    regex!(r"^[a-z0-9_-]{1,32}$").is_match(kind).then(|| LinkId { kind: kind.into(), number })
}

/// Whether `src` is the file at `target`, or a resized copy of it.
fn is_size_of(src: &str, target: &Url) -> bool {
    let plain = |address: &str| regex!(r"^.*/|(-\d+x\d+|-scaled)?\.\w+(\?.*)?$").replace_all(address, "").into_owned();
    plain(src) == plain(target.path())
}

/// A comment that opens or closes a block.
struct BlockComment<'t> {
    start: usize,
    name: &'t str,
    /// It is null in a closing comment.
    settings: Value,
}

fn block_comments(text: &str) -> Vec<BlockComment<'_>> {
    let comments =
        regex!(r"(?s)<!--\s+/?wp:(?:core/)?([a-z][a-z0-9_/-]*)\s+(?:(\{.*?\})\s+)?/?-->").captures_iter(text);
    let comments = comments.map(|found| BlockComment {
        start: found.get_match().start(),
        name: found.get(1).map_or("", |name| name.as_str()),
        settings: found.get(2).and_then(|json| serde_json::from_str(json.as_str()).ok()).unwrap_or_default(),
    });
    comments.collect()
}

impl BlockComment<'_> {
    fn media_id(&self) -> Option<LinkId> {
        let number = self.settings["id"].as_u64().or(self.settings["mediaId"].as_u64())?;
        link_id(ATTACHMENT, number).filter(|_| MEDIA_BLOCKS.contains(&self.name))
    }

    fn navigation_id(&self) -> Option<LinkId> {
        link_id(self.settings["type"].as_str()?, self.settings["id"].as_u64()?)
            .filter(|_| self.name.starts_with("navigation-"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ids(text: &str, target: &str) -> String {
        let page = Url::parse("https://example.com/post/").unwrap();
        let ids = in_document(text, &page, &page.join(target).unwrap());
        Vec::from_iter(ids.iter().map(LinkId::to_string)).join(" ")
    }

    #[test]
    fn a_link_gives_only_the_ids_that_are_about_its_own_target() {
        let picture = r#"<!-- wp:image {"id":7} --><figure><a href="/big.jpg"><img src="/big-30x20.jpg" class="a wp-image-7"></a>
            <a href="/terms.pdf"><img src="/icon.png" class="wp-image-8"></a></figure><!-- /wp:image --><img src="/later.png">"#;
        let links = r#"<a href="../a/#one" data-type="page" data-id="1">x</a> <a data-id='2' data-type='post' href="/a/">y</a>
            <a href="/b/" data-type="URL" data-id="/b/">z</a> <a title=' data-type="page" data-id="3"' href="/c/">w</a>"#;
        for (text, target, expected) in [
            (links, "/a/", "page:1 post:2"),
            (links, "/b/", ""),
            (links, "/c/", ""),
            (picture, "/big-30x20.jpg", "attachment:7"),
            (picture, "/big.jpg", "attachment:7"),
            (picture, "/terms.pdf", ""),
            (picture, "/later.png", ""),
            (r#"<!-- wp:file {"id":4} --><a href="/f.pdf">f</a><!-- /wp:file -->"#, "/f.pdf", "attachment:4"),
            (r#"<!-- wp:cover {"url":"\/c.jpg","id":5} --><div></div><!-- /wp:cover -->"#, "/c.jpg", "attachment:5"),
            (r#"<!-- wp:navigation-link {"url":"/t/","id":6,"type":"tag"} /-->"#, "/t/", "tag:6"),
            (r#"<!-- wp:shop/item {"url":"/t/","id":6,"type":"post"} /-->"#, "/t/", ""),
        ] {
            assert_eq!(ids(text, target), expected, "{target}");
        }
    }

    #[test]
    fn an_id_that_is_cut_short_is_not_read() {
        assert_eq!(in_start_tag(r#"<a href="/a" data-type="page" data-id="12" title="lo…"#).unwrap().number, 12);
        for excerpt in
            [r#"<a data-type="page" data-id="1"#, r#"<img class="wp-image-1"#, r#"<a><img class="wp-image-1">"#]
        {
            assert_eq!(in_start_tag(excerpt), None, "{excerpt}");
        }
    }
}
