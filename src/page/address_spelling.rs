//! An address less the differences that people slip on, for telling whether a dead one was meant for a living one.

use percent_encoding::percent_decode_str;

/// Without case, separators, the ending, and punctuation from the sentence around it.
pub fn normalize(address: &str) -> String {
    let address = percent_decode_str(address).decode_utf8_lossy().to_lowercase().replace(['_', ' '], "-");
    // Where the path is only `/`, the query is what names the page.
    let path = address.split('?').next().filter(|path| *path != "/").unwrap_or(&address);
    let path = path.trim_end_matches(['/', '.', ',', ';', ':', ')', '"', '\'', '-']);
    let path =
        [".html", ".htm", ".md", ".mdx", ".php"].iter().find_map(|ending| path.strip_suffix(ending)).unwrap_or(path);
    path.strip_suffix("/index").unwrap_or(path).into()
}

pub fn last_segment(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
