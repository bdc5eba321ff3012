//! Parses one sitemap: XML or plain text, maybe gzipped, in whichever encoding it was saved.

use std::hash::BuildHasher;
use std::io::Read;

use quick_xml::events::Event;
use rustc_hash::FxBuildHasher;
use sitemend_page::charset;

use super::MAX_BYTES;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Sitemap {
    pub is_index: bool,
    pub locations: Vec<String>,
    /// For each location, a hash of its `lastmod`, or 0. The list may be shorter than `locations`.
    pub lastmod_hashes: Vec<u64>,
    /// Why the list may be short.
    pub fault: Option<String>,
}

/// Returns `None` if the bytes are not a sitemap.
pub(super) fn parse(bytes: &[u8]) -> Option<Sitemap> {
    let (mut unpacked, mut fault) = (Vec::new(), None);
    let is_packed = bytes.starts_with(&[0x1f, 0x8b]);
    if is_packed
        && flate2::read::MultiGzDecoder::new(bytes).take(MAX_BYTES as u64 + 1).read_to_end(&mut unpacked).is_err()
    {
        fault = Some("its gzip data is damaged".to_string());
    }
    let bytes = if is_packed { &unpacked } else { bytes };
    if bytes.len() > MAX_BYTES {
        fault = Some(format!("it is larger than {} MB", MAX_BYTES >> 20));
    }
    let text = decode(bytes);
    let text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let sitemap = if text.starts_with('<') { parse_xml(text) } else { parse_lines(text, fault.is_some()) };
    match (sitemap, fault) {
        (sitemap, None) => sitemap,
        (sitemap, fault) => Some(Sitemap { fault, ..sitemap.unwrap_or_default() }),
    }
}

/// Decodes as UTF-8 or what a BOM says, or else in the encoding that the XML declaration names.
fn decode(bytes: &[u8]) -> String {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(200)]);
    let label = head.split_once("encoding=").and_then(|(_, rest)| rest.split(['"', '\'']).nth(1));
    match label.and_then(|label| encoding_rs::Encoding::for_label(label.as_bytes())) {
        Some(encoding) if str::from_utf8(bytes).is_err() => encoding.output_encoding().decode(bytes).0.into(),
        _ => charset::decode_plain(bytes).text,
    }
}

fn parse_lines(text: &str, is_cut: bool) -> Option<Sitemap> {
    // Half an address would be reported as a page that is gone.
    let text = if is_cut { text.rsplit_once('\n')?.0 } else { text };
    let is_address =
        |line: &&str| line.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("http")) && line.contains("://");
    let locations: Vec<_> = text.split(['\n', '\r']).map(str::trim).filter(is_address).map(String::from).collect();
    (!locations.is_empty()).then_some(Sitemap { locations, ..Sitemap::default() })
}

/// Parses a sitemap or an index, or an RSS or Atom feed, which the protocol accepts as a sitemap.
fn parse_xml(text: &str) -> Option<Sitemap> {
    let mut reader = quick_xml::Reader::from_str(text);
    reader.config_mut().allow_dangling_amp = true;
    let mut sitemap = Sitemap::default();
    // The open elements. An image's `loc` lies one deeper than a page's.
    let mut path: Vec<String> = Vec::new();
    let (mut location, mut lastmod_hash) = (String::new(), 0);
    let is_at = |path: &[String], places: &[&[&str]]| places.iter().any(|place| path == *place);
    const LOCATIONS: &[&[&str]] =
        &[&["urlset", "url", "loc"], &["sitemapindex", "sitemap", "loc"], &["rss", "channel", "item", "link"]];
    loop {
        match reader.read_event() {
            Ok(Event::Start(tag) | Event::Empty(tag)) if path.is_empty() => {
                let root = tag.local_name().as_ref().to_ascii_lowercase();
                if !matches!(&*root, "urlset" | "sitemapindex" | "rss" | "feed") {
                    return None;
                }
                sitemap.is_index = root == "sitemapindex";
                if text[..reader.buffer_position() as usize].ends_with("/>") {
                    return Some(sitemap);
                }
                path.push(root);
            }
            Ok(Event::Start(_)) if path.len() > 32 => break,
            Ok(Event::Start(tag)) => {
                path.push(tag.local_name().as_ref().to_ascii_lowercase());
                location.clear();
            }
            Ok(Event::Empty(tag)) if is_at(&path, &[&["feed", "entry"]]) && tag.local_name().as_ref() == "link" => {
                let attribute = |name| Some(tag.try_get_attribute(name).ok()??.value.to_string());
                if attribute("rel").is_none_or(|rel| rel == "alternate") {
                    sitemap.locations.extend(attribute("href").map(|href| htmlize::unescape_attribute(href).into()));
                }
            }
            Ok(Event::Text(piece)) => location.push_str(&piece.into_inner()),
            Ok(Event::CData(piece)) => location.push_str(&piece.into_inner()),
            Ok(Event::GeneralRef(name)) => {
                location.push_str(&htmlize::unescape_attribute(format!("&{};", name.into_inner())))
            }
            Ok(Event::End(_)) => {
                if is_at(&path, LOCATIONS) && !location.trim().is_empty() {
                    sitemap.locations.push(location.trim().into());
                } else if is_at(&path, &[&["urlset", "url", "lastmod"]]) {
                    lastmod_hash = FxBuildHasher.hash_one(location.trim());
                } else if path.len() == 2 {
                    sitemap.lastmod_hashes.resize(sitemap.locations.len(), std::mem::take(&mut lastmod_hash));
                }
                path.pop();
                if path.is_empty() {
                    return Some(sitemap);
                }
            }
            Ok(Event::Eof) | Err(_) => break,
            Ok(_) => {}
        }
    }
    let line = text.bytes().take(reader.buffer_position() as usize).filter(|&byte| byte == b'\n').count() + 1;
    sitemap.fault = Some(format!("its XML breaks off or is malformed at line {line}"));
    (!path.is_empty()).then_some(sitemap)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;

    use super::*;

    const XML: &str = "<?xml version='1.0' encoding='ISO-8859-1'?>\r\n<s:urlset xmlns:s='s' xmlns:image='i'>\
        <s:url><s:loc>\r\n https://a.example/caf\u{e9}?a=1&amp;b=2&c=3 </s:loc>\
        <image:image><image:loc>https://a.example/1.png</image:loc></image:image></s:url>\
        <!-- <url><loc>no</loc></url> --><url><loc><![CDATA[https://a.example/b]]></loc></url></s:urlset>";
    const PAGES: [&str; 2] = ["https://a.example/caf\u{e9}?a=1&b=2&c=3", "https://a.example/b"];

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packer.write_all(bytes).unwrap();
        packer.finish().unwrap()
    }

    #[test]
    fn every_way_of_saving_a_sitemap_gives_the_same_pages() {
        let feed = format!(
            "<feed><link href='/'/><entry><link href='{}'/></entry><entry><link href='{}'/></entry></feed>",
            PAGES[0], PAGES[1]
        );
        for text in [XML.into(), PAGES.join("\r\n"), feed] {
            let marked = format!("\u{feff}\n{text}");
            let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [text.as_bytes(), marked.as_bytes(), &utf16, &gzip(&utf16)] {
                let sitemap = parse(bytes).unwrap();
                assert_eq!((sitemap.locations, sitemap.fault), (PAGES.map(String::from).into(), None));
            }
        }
        assert_eq!(parse(&encoding_rs::WINDOWS_1252.encode(XML).0).unwrap().locations, PAGES);
    }

    #[test]
    fn a_web_page_is_no_sitemap_and_an_empty_one_is_no_fault() {
        assert_eq!(parse(b"<!doctype html><html><loc>https://a.example/</loc>"), None);
        assert_eq!(parse(b"Not found"), None);
        assert_eq!(parse(b"<urlset/>"), Some(Sitemap::default()));
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(256))]

        #[test]
        fn a_file_cut_short_says_so_and_invents_no_address(end in 0..XML.len()) {
            if let Some(sitemap) = parse(&XML.as_bytes()[..end]) {
                prop_assert!(sitemap.fault.is_some());
                prop_assert!(sitemap.locations.iter().all(|location| PAGES.contains(&&**location)));
            }
        }
    }
}
