//! The hashes by which stored state names addresses and texts. They must never change. A fingerprint is 64-bit FNV-1a.

use sha2::{Digest, Sha256};
use url::{Position, Url};

/// Hashes an address without its fragment.
pub fn fingerprint(url: &Url) -> u64 {
    fingerprint_of(&url[..Position::AfterQuery])
}

pub fn fingerprint_of(text: &str) -> u64 {
    fingerprint_of_parts([text])
}

/// Gives the [`fingerprint_of`] the parts, without joining them first.
pub fn fingerprint_of_parts<'a>(parts: impl IntoIterator<Item = &'a str>) -> u64 {
    let bytes = parts.into_iter().flat_map(str::bytes);
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// Hashes an element on one of the site's pages, from the page's path or name and the [`fingerprint_of`] the id. `/a`,
/// `/a/`, `/a.html`, `/a/index.html` and `/a?b` are often one page, so they count as one.
pub fn fingerprint_of_anchor(page: &str, id: u64) -> u64 {
    let path = page.split('?').next().unwrap_or(page);
    let path = [".html", ".htm", ".php"].iter().find_map(|ending| path.strip_suffix(ending)).unwrap_or(path);
    let path = path.strip_suffix("/index").unwrap_or(path).trim_end_matches('/');
    fingerprint_of_parts([path, "#"]) ^ id
}

/// Returns a hash that stands for a text which is compared but not kept: the first half of its SHA-256.
pub fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}
