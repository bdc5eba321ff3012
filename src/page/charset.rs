//! Decodes bytes as a browser does: by BOM, then by header, then by the document's own word.

use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use regex::bytes::Regex;

/// A browser scans 1024 bytes first, and starts over if a later `<meta>` names a charset.
const META_WITHIN: usize = 64 << 10;

pub struct DecodedText {
    /// The text, without its BOM.
    pub text: String,
    pub encoding: &'static Encoding,
    /// Whether some bytes were not valid. They are U+FFFD in `text`.
    pub malformed: bool,
    /// The encoding that the bytes are really in, where that is plain and another was named.
    pub misdeclared: Option<&'static Encoding>,
}

/// Decodes a served text or a site's source file, as UTF-8 unless a BOM says otherwise.
pub fn decode_plain(bytes: &[u8]) -> DecodedText {
    decode(bytes, UTF_8)
}

/// Decodes an HTML file, as UTF-8 unless a BOM or a `<meta>` says otherwise.
pub fn decode_html_file(bytes: &[u8]) -> DecodedText {
    decode(bytes, meta_charset(bytes).unwrap_or(UTF_8))
}

pub(crate) fn decode_css(bytes: &[u8], content_type: Option<&str>) -> DecodedText {
    let own = || Encoding::for_label(bytes.strip_prefix(b"@charset \"")?.split(|byte| *byte == b'"').next()?);
    decode(bytes, header_charset(content_type).or_else(|| own().map(Encoding::output_encoding)).unwrap_or(UTF_8))
}

pub(crate) fn decode_html(bytes: &[u8], content_type: Option<&str>) -> DecodedText {
    let header = header_charset(content_type);
    let is_utf8 = || std::str::from_utf8(bytes).is_ok();
    // With no declaration a browser guesses from the bytes, and so does this.
    let guess = || if is_utf8() { UTF_8 } else { guess_legacy(bytes) };
    let mut decoded = decode(bytes, header.or_else(|| meta_charset(bytes)).unwrap_or_else(guess));
    if Encoding::for_bom(bytes).is_some() {
        return decoded;
    }
    if decoded.encoding != UTF_8 && !bytes.is_ascii() && is_utf8() {
        decoded.misdeclared = Some(UTF_8);
    } else if decoded.malformed && header.is_some() {
        let fits = |own: &&'static Encoding| *own != decoded.encoding && !decode(bytes, own).malformed;
        decoded.misdeclared = meta_charset(bytes).filter(fits);
    }
    decoded
}

fn guess_legacy(bytes: &[u8]) -> &'static Encoding {
    let mut detector = chardetng::EncodingDetector::new(chardetng::Iso2022JpDetection::Deny);
    detector.feed(&bytes[..bytes.len().min(1 << 20)], true);
    detector.guess(None, chardetng::Utf8Detection::Deny)
}

fn decode(bytes: &[u8], without_bom: &'static Encoding) -> DecodedText {
    let (text, encoding, malformed) = without_bom.decode(bytes);
    DecodedText { text: text.into_owned(), encoding, malformed, misdeclared: None }
}

fn header_charset(content_type: Option<&str>) -> Option<&'static Encoding> {
    let mut parameters = content_type?.split(';').skip(1).filter_map(|parameter| parameter.split_once('='));
    let (_, label) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))?;
    Encoding::for_label(label.trim().trim_matches(['"', '\'']).as_bytes())
}

fn meta_charset(bytes: &[u8]) -> Option<&'static Encoding> {
    static TAGS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?is-u)<!--.*?-->|<script\b.*?</script|<meta[\s/](?:"[^"]*"|'[^']*'|[^>])*"#).unwrap()
    });
    static CHARSET: LazyLock<Regex> = LazyLock::new(|| {
        let own = r#"^<meta(?:[\s/]+[\w-]+(?:\s*=\s*(?:"[^"]*"|'[^']*'|[^\s"']+))?)*?[\s/]+"#;
        let label = r#"charset\s*=\s*["']?\s*[\w.:-]+"#;
        Regex::new(&format!(
            r#"(?is-u)(?:{own}|http-equiv\s*=\s*["']?content-type.*?|content\s*=\s*["']?text/html\s*;\s*){label}"#
        ))
        .unwrap()
    });
    static XML: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?-u)^<\?xml[^>]*encoding\s*=\s*["'][\w.:-]+"#).unwrap());
    let start = &bytes[..bytes.len().min(META_WITHIN)];
    // A match ends with the label. Capturing it would cost many times the search.
    let named = |pattern: &Regex, text: &[u8]| {
        let mut words =
            pattern.find(text)?.as_bytes().rsplit(|byte| b"=\"'\x0b".contains(byte) || byte.is_ascii_whitespace());
        Encoding::for_label(words.next()?)
    };
    let mut metas = TAGS.find_iter(start).map(|tag| tag.as_bytes()).filter(|tag| tag[1].eq_ignore_ascii_case(&b'm'));
    let encoding = metas.find_map(|tag| named(&CHARSET, tag)).or_else(|| named(&XML, start))?;
    // A declaration that could be read as ASCII is not in UTF-16.
    Some(match encoding {
        _ if encoding == UTF_16LE || encoding == UTF_16BE => UTF_8,
        _ if encoding == encoding_rs::X_USER_DEFINED => WINDOWS_1252,
        _ => encoding,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bom_beats_the_header_which_beats_the_meta() {
        let latin = Some("text/html; Charset=\"ISO-8859-1\"");
        assert_eq!(decode_html("\u{feff}é".as_bytes(), latin).text, "é");
        let garbled = decode_html("<meta charset=utf-8>é".as_bytes(), latin);
        assert_eq!((garbled.text.as_str(), garbled.misdeclared), ("<meta charset=utf-8>Ã©", Some(UTF_8)));
        let lost = decode_html(b"<meta charset=latin1>\xe9 ", Some("text/html; charset=utf-8"));
        assert_eq!(lost.misdeclared, Some(WINDOWS_1252));
    }

    #[test]
    fn a_meta_counts_only_where_it_declares() {
        for (html, expected) in [
            ("<META CHARSET='koi8-r'>", Some("KOI8-R")),
            ("<meta http-equiv=Content-Type content=\"text/html; charset=Shift_JIS\">", Some("Shift_JIS")),
            ("<meta content='text/html;charset=gbk' http-equiv='content-type'>", Some("GBK")),
            ("<!-- <meta charset=koi8-r> --><meta id=a charset=utf-16>", Some("UTF-8")),
            ("<meta charset = \n gbk/>", Some("GBK")),
            ("<?xml version='1.0' encoding='ISO-8859-2'?>", Some("ISO-8859-2")),
            ("<meta name=description content='set charset=koi8-r'>", None),
            ("<script>'<meta charset=koi8-r>'</script><meta charset=nonsense>", None),
        ] {
            assert_eq!(meta_charset(html.as_bytes()).map(Encoding::name), expected, "{html}");
        }
    }

    #[test]
    fn an_undeclared_encoding_is_guessed() {
        let russian = "<p>Новая камера снимает быстро и точно, даже ночью.</p>";
        for encoding in [UTF_8, encoding_rs::WINDOWS_1251] {
            assert_eq!(decode_html(&encoding.encode(russian).0, Some("text/html")).text, russian);
        }
    }
}
