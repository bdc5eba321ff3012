//! One reader for each syntax. Those for HTML, Markdown and Lexical feed the same tree builder.

pub(crate) mod css;
pub(crate) mod formulas;
pub(crate) mod html;
pub(crate) mod lexical;
pub(crate) mod markdown;
pub(crate) mod wordpress_settings;
