//! One reader for each syntax. Those for HTML, Markdown, reStructuredText and Lexical feed the same tree builder.

pub(crate) mod css;
pub(crate) mod formulas;
pub(crate) mod html;
pub(crate) mod lexical;
pub(crate) mod markdown;
pub(crate) mod rst;
mod sphinx;
#[cfg(test)]
mod tests;
pub(crate) mod wordpress_settings;
mod written_link;
