//! Finds the addresses that a style sheet makes a browser load.

use std::ops::Range;

use cssparser::{ParseError, Parser, ParserInput, Token};

const MAX_NESTING: usize = 64;

pub(crate) struct CssReference {
    pub address: String,
    pub span: Range<usize>,
    pub is_import: bool,
}

pub(crate) fn references(css: &str) -> Vec<CssReference> {
    let mut found = Vec::new();
    if css.contains(['(', '@']) {
        scan(&mut Parser::new(&mut ParserInput::new(css)), CssContext::default(), &mut found);
    }
    found
}

#[derive(Clone, Copy, Default)]
struct CssContext {
    depth: usize,
    import: bool,
    /// The prelude of `@namespace`, `@supports` and the like names addresses without loading them.
    prelude: bool,
    /// A custom property's address resolves where it is used, which may be another sheet.
    variable: bool,
    /// In `url("…")` and `image-set("…")`, a string is an address.
    strings: bool,
}

fn scan(parser: &mut Parser, outer: CssContext, found: &mut Vec<CssReference>) {
    let (mut within, mut at_start) = (outer, true);
    loop {
        parser.skip_whitespace();
        let start = parser.position().byte_index();
        let Ok(token) = parser.next().cloned() else { return };
        let span = start..parser.position().byte_index();
        let mut enter = |inner: CssContext, found: &mut Vec<CssReference>| {
            if inner.depth < MAX_NESTING {
                let _ = parser.parse_nested_block(|parser| {
                    scan(parser, CssContext { depth: inner.depth + 1, ..inner }, found);
                    Ok::<(), ParseError<()>>(())
                });
            }
        };
        match &token {
            Token::AtKeyword(name) if name.eq_ignore_ascii_case("import") => within.import = true,
            Token::AtKeyword(_) => within.prelude = true,
            Token::Ident(name) if at_start && name.starts_with("--") => within.variable = true,
            Token::UnquotedUrl(address) => keep(address, span, within, found),
            Token::QuotedString(address) if within.strings || within.import => keep(address, span, within, found),
            Token::Function(name) => {
                let name = name.to_ascii_lowercase();
                let strings = name == "url" || name.ends_with("image-set");
                let prelude = within.prelude || within.import && !strings;
                enter(CssContext { strings, prelude, ..within }, found);
            }
            Token::ParenthesisBlock => enter(CssContext { strings: false, ..within }, found),
            Token::CurlyBracketBlock => enter(CssContext { depth: outer.depth, ..CssContext::default() }, found),
            _ => {}
        }
        at_start = matches!(token, Token::Semicolon | Token::CurlyBracketBlock);
        if at_start {
            within = outer;
        }
    }
}

fn keep(address: &str, span: Range<usize>, within: CssContext, found: &mut Vec<CssReference>) {
    let unplaced = within.variable && !address.contains("://");
    if !(within.prelude || unplaced || address.starts_with('#')) {
        found.push(CssReference { address: address.into(), span, is_import: within.import });
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_a_browser_loads_is_a_reference() {
        let css = r#"@import "a.css" screen; @import url(b.css) supports(x: "no"); @namespace url(http://no/);
            /* url(no) */ a::after { content: "url(no)"; fill: url(#no); background: URL( 'c\(1\).png' ), url(d.png) }
            @supports (background: url(no)) { b { --no: url(no.png); mask: image-set("e.png" type("no")) } }
            @font-face { src: local("no"), url(f.woff2) format("no") }"#;
        let found: Vec<String> = super::references(css).into_iter().map(|reference| reference.address).collect();
        assert_eq!(found, ["a.css", "b.css", "c(1).png", "d.png", "e.png", "f.woff2"]);
    }
}
