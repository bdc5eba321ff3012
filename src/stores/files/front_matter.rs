//! The front matter parser is shared with the page reader.

pub use sitemend_page::front_matter::{FrontMatter, MAX_BYTES};
