//! One reader for each syntax. Those for HTML, Markdown and Lexical feed the same tree builder.

pub mod css;
pub mod formulas;
pub mod html;
pub mod lexical;
pub mod markdown;
