//! Keeps a cause that is on hundreds of pages, such as a link in a menu, to a few lines of a list for people.

use std::io::{self, Write};

use sitemend_base::wording::count;

use crate::formats::human::DIM;

/// What more bugs than this have in common is site-wide.
const MAX_LISTED: usize = 20;
/// So many bugs stand for all that have a site-wide cause.
pub const EXAMPLES: usize = 3;

pub fn is_site_wide(bugs: usize) -> bool {
    bugs > MAX_LISTED
}

/// Says how many pages were left out, and which command or flag lists them.
pub fn write_rest(bugs: usize, lister: &str, indent: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{indent}{DIM}and {}, which `{lister}` lists{DIM:#}", count(bugs, "more page"))
}
