//! Reads when a post says that it was published.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::rfc2822;
use jiff::tz::TimeZone;
use serde_json::Value;

use crate::{Element, Page, Selector};

const META_NAMES: [&str; 8] = [
    "article:published_time",
    "og:article:published_time",
    "datePublished",
    "dcterms.issued",
    "dc.date.issued",
    "dc.date",
    "pubdate",
    "date",
];

/// The places where themes put a post's date, the surest first.
static TIMES: LazyLock<[Selector; 2]> = LazyLock::new(|| {
    [
        "time[itemprop=datePublished], time[pubdate], time.published, time.dt-published, .wp-block-post-date time",
        "article time[datetime], main time[datetime]",
    ]
    .map(Selector::from_static)
});

impl Page {
    /// Reads the date of publication from the page's metadata. A listing, with a date for each of its posts, has none.
    pub fn published(&self) -> Option<Timestamp> {
        let in_meta = || META_NAMES.iter().find_map(|name| parse_timestamp(self.meta(name)?));
        let in_json = || {
            let is_json = |script: &Element| script.attribute("type") == Some("application/ld+json");
            let scripts = self.elements_named(&["script"]).filter(is_json);
            let scripts: Vec<Value> = scripts.filter_map(|one| serde_json::from_str(one.inner_source()).ok()).collect();
            let things = scripts.iter().flat_map(|script| {
                let list = script.get("@graph").unwrap_or(script);
                list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice)
            });
            if_all_equal(things.filter_map(|thing| parse_timestamp(thing["datePublished"].as_str()?)))
        };
        let in_time = || {
            let times = TIMES.iter().map(|selector| self.select(selector)).find(|times| !times.is_empty())?;
            if_all_equal(times.iter().filter_map(|time| parse_timestamp(time.attribute("datetime")?)))
        };
        in_meta().or_else(in_json).or_else(in_time)
    }
}

fn if_all_equal(mut dates: impl Iterator<Item = Timestamp>) -> Option<Timestamp> {
    dates.next().filter(|first| dates.all(|other| other == *first))
}

/// Parses ISO 8601 or RFC 2822. A time without a zone is UTC.
fn parse_timestamp(text: &str) -> Option<Timestamp> {
    let text = text.trim();
    let unzoned = || {
        let plain = text.replace('/', "-");
        let local: DateTime = [19, 16, 10].into_iter().find_map(|end| plain.get(..end)?.parse().ok())?;
        TimeZone::UTC.to_timestamp(local).ok()
    };
    text.parse().ok().or_else(|| rfc2822::parse(text).ok().map(|at| at.timestamp())).or_else(unzoned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_is_found_where_sites_put_it() {
        for html in [
            r#"<meta property="article:published_time" content="2027-01-05T01:00:00+01:00">"#,
            r#"<meta itemprop="datePublished" content="2027-01-05">"#,
            r#"<meta name="DC.date" content="2027/01/05">"#,
            r#"<meta name="date" content="Tue, 05 Jan 2027 00:00:00 GMT">"#,
            r#"<meta name="date" content="2027-01-05 00:00:00 +0000 UTC">"#,
            r#"<script type="application/ld+json">{"@graph": [{}, {"datePublished": "2027-01-05"}]}</script>"#,
            r#"<div class="wp-block-post-date"><time datetime="2027-01-05T00:00:00+00:00"></time></div>
               <article><time datetime="2027-02-01">a comment</time></article>"#,
            r#"<article><time datetime="2027-01-05">5 January</time></article>"#,
        ] {
            assert_eq!(Page::sample(html).published(), "2027-01-05T00:00Z".parse().ok(), "{html}");
        }
    }

    #[test]
    fn a_listing_or_a_mere_update_is_no_publication() {
        for html in [
            r#"<article><time datetime="2027-01-05"></time></article><article><time datetime="2027-01-06"></time>"#,
            r#"<meta property="article:modified_time" content="2027-01-05">"#,
            r#"<meta name="date" content="soon"><script type="application/ld+json">{</script>"#,
        ] {
            assert_eq!(Page::sample(html).published(), None, "{html}");
        }
    }
}
