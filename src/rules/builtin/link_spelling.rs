//! What the rules about links share: how an address is written, and the edit that writes another.

use sitemend_page::{Link, Page, edit};

use crate::findings::Occurrence;

/// Gives the occurrence the link's new address as its fix, and on a stored page the edits that write it.
pub(crate) fn retargeted(found: Occurrence, page: &Page, link: &Link, new: String) -> Occurrence {
    let repair = if page.stored { edit::retarget(page, link, &new) } else { Ok(Vec::new()) };
    found.with_fix(new).with_repair(repair)
}

/// Whether the link is written with a host, and not as a path.
pub(super) fn names_its_host(page: &Page, link: &Link) -> bool {
    after_origin(page.written_address(link)).is_some()
}

/// Returns what follows the host, if the address names one.
pub(super) fn after_origin(written: &str) -> Option<&str> {
    let written = written.trim_matches(|c: char| c <= ' ');
    let scheme = ["https:", "http:"]
        .into_iter()
        .find(|scheme| written.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme)));
    let authority = written[scheme.map_or(0, str::len)..].strip_prefix("//")?;
    Some(&authority[authority.find(['/', '\\', '?', '#']).unwrap_or(authority.len())..])
}
