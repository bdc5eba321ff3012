//! Compares the links, ids and addresses that sitemend reads from odd markup with those that Chromium reads.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;
use sitemend_page::{LinkKind, Page, Syntax};

use super::{SITE, TestBrowser};

const PAGES: usize = 600;

/// `@` stands for an attribute's value, and `%` for an id.
const PIECES: &[&str] = &[
    "<a href=@>text</a>",
    "<A HREF=@ id=%>open",
    "<a\nhref\n=\n@ href='/second' name=%>",
    "<a title='>' href=@/>",
    "<a href=@ name=%><b>bold<p>across</a></b>",
    "<area href=@>",
    "<img src=@ id=%>",
    "<img alt=\"<a href='/no'>\"src=@ >",
    "<link rel='Alternate Stylesheet' href=@>",
    "<script src=@></script>",
    "<iframe src=@><a href=/no id=no></a></iframe>",
    "<base href=/based/>",
    "<base target=_top>",
    "<svg><a href=@ id=%><text>t</text></a><style/></svg>",
    "<svg><foreignObject><a href=@>f</a></foreignObject></svg>",
    "<h2 id=%>Heading",
    "<div id=% ID=second name=no/>",
    "<table id=%><a href=@>stray</a><tr><td><a href=@>cell</table>",
    "<ul><li><a href=@>one<li id=%>two</ul>",
    "<details><summary id=%>s</summary><a href=@>d</a></details>",
    "<!-- <a href=/no id=no> -->",
    "<!--> <a href=@>after</a> <!-- -- > <a href=/no> --!>",
    "<!--[if IE]><a href=/no></a><![endif]-->",
    "<![CDATA[ <a href=/no> ]]>",
    "<?php echo '<a' ?>",
    "<script>'<a href=/no id=no>'; '<\\/script>'</script>",
    "<style>/* <a href=/no> */</style>",
    "<textarea id=%><a href=/no></textarea>",
    "<title><a href=/no></title>",
    "<xmp><a href=/no></xmp>",
    "<noframes><a href=/no></noframes>",
    "<template id=%><a href=/no id=no></a></template>",
    "</a></p></div></br></body></html>",
    "a < b && c <3 &amp d",
];
const VALUES: &[&str] = &[
    "plain",
    "'../up/./x'",
    "\" /spaced out \"",
    "'/line\nbreak\ttab'",
    "'?a=1&amp;b=2&copy=3&reg;'",
    "'#part two'",
    "'/caf&eacute;/é?é#é'",
    "'&#47;numeric&#x2F;x'",
    "//Other.EXAMPLE:443/a/../b",
    "'\\back\\slash'",
    "HTTPS://other.example",
    "'https:relative'",
    "'http:///other.example//x'",
    "'https://bücher.example/%7e/%2e%2e/a%2Fb'",
    "'http://0x7f.1:80/'",
    "/a;b=c?d?e#f#g",
    "'mailto:ann@example.org'",
    "' javascript:void(0)'",
];
const IDS: &[&str] = &["one", "'Two Words'", "\"caf&eacute;\"", "a.b:c", "'1'", "é"];

/// Reads each page as a document without scripts, and shows what it has as JSON.
const READER: &str = r#"<!doctype html><pre></pre><script>fetch("/pages.json").then((answer) => answer.json()).then((pages) => {
  document.querySelector("pre").textContent = JSON.stringify(pages.map((html) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    const all = (selector, read) => [...page.querySelectorAll(selector)].map(read);
    const resolve = (element) => new URL(element.getAttribute("href") ?? element.getAttribute("src"), page.baseURI).href;
    return [
      all("a[href], area[href], link[href], img[src], script[src], iframe[src]", resolve).filter((url) => url.startsWith("http")),
      [...all("[id]", (element) => element.id), ...all("a[name]", (element) => element.getAttribute("name"))],
    ];
  }));
})</script>"#;

fn generated_page(random: &mut fastrand::Rng) -> String {
    let mut html = String::from("<!doctype html><body>");
    for _ in 0..random.usize(1..12) {
        let piece = random.choice(PIECES).unwrap();
        // What a page loads is never a part of itself.
        let values = VALUES.iter().filter(|value| piece.starts_with("<a") || !value.starts_with("'#"));
        let values: Vec<&str> = values.copied().collect();
        for character in piece.chars() {
            match character {
                '@' => html += random.choice(&values).unwrap(),
                '%' => html += random.choice(IDS).unwrap(),
                _ => html.push(character),
            }
        }
    }
    html
}

/// The two escape a few characters differently, which changes no request's meaning.
fn decoded(addresses: impl Iterator<Item = impl AsRef<str>>) -> BTreeSet<String> {
    addresses.map(|address| percent_decode_str(address.as_ref()).decode_utf8_lossy().into()).collect()
}

#[tokio::test]
async fn links_ids_and_addresses_are_those_that_chromium_reads() {
    let mut random = fastrand::Rng::with_seed(7);
    let pages: Vec<String> = (0..PAGES).map(|_| generated_page(&mut random)).collect();
    let json = serde_json::to_string(&pages).unwrap();
    let shown = TestBrowser::new(&[("/docs/page", READER), ("/pages.json", &json)]).render("/docs/page").await;
    let shown = Page::sample(&shown.html);
    let answer = &shown.text[shown.elements_named(&["pre"]).next().unwrap().text_range()];
    let expected: Vec<(Vec<String>, BTreeSet<String>)> = serde_json::from_str(answer.trim()).unwrap();
    assert_eq!(expected.len(), PAGES);

    let mut kinds = std::collections::HashSet::new();
    for (html, (addresses, ids)) in pages.iter().zip(expected) {
        let page = Page::parse(format!("{SITE}/docs/page").parse().unwrap(), html.clone(), Syntax::Html).unwrap();
        assert_eq!(decoded(page.links.iter().map(|link| page.address(link))), decoded(addresses.iter()), "{html}");
        assert_eq!(page.anchors().map(String::from).collect::<BTreeSet<_>>(), ids, "{html}");
        kinds.extend(page.links.iter().map(|link| link.kind));
    }
    assert!(
        [LinkKind::Anchor, LinkKind::Image, LinkKind::Frame, LinkKind::Stylesheet]
            .iter()
            .all(|kind| kinds.contains(kind))
    );
}
