mod dialects;

use proptest::prelude::*;
use proptest::sample::select;

use crate::edit::EditResult;
use crate::{Page, Syntax, edit};

fn page(source: &str) -> Page {
    Page::sample_stored(source, Syntax::Markdown)
}

fn addresses(source: &str) -> Vec<String> {
    let page = page(source);
    page.links.iter().map(|link| page.address(link).as_str().replace("https://example.com", "")).collect()
}

fn prose(source: &str) -> String {
    let page = page(source);
    let stretches: Vec<&str> = page.text.prose().into_iter().map(|range| &page.text[range]).collect();
    crate::text::collapse(&stretches.join(" "))
}

fn edited(source: &str, repair: impl Fn(&Page) -> EditResult) -> Option<String> {
    Some(edit::apply(source, [repair(&page(source)).ok()?.as_slice()]).0)
}

fn swap(page: &Page, old: &str, new: &str) -> EditResult {
    if let Some(at) = page.text.find(old) {
        return edit::replace_text(page, at..at + old.len(), new);
    }
    let mut attributes =
        page.elements().flat_map(|element| element.attributes().map(move |(name, value)| (element, name, value)));
    let (element, name, at) =
        attributes.find_map(|(element, name, value)| Some((element, name, value.find(old)?))).ok_or("absent")?;
    edit::replace_in_attribute(page, element, name, at..at + old.len(), new)
}

#[test]
fn every_kind_of_link_is_found() {
    for (source, expected) in [
        ("[a](/a 't') ![b](</b c>) [c](/c_(1)) [d](/d\\)?x&amp;y)", vec!["/a", "/b%20c", "/c_(1)", "/d)?x&y"]),
        ("[a][R] [r][] [r] [no]\n\n[r]: /r\n[unused]: /u", vec!["/r", "/r", "/r"]),
        ("<https://example.com/a> <me@example.com> (https://example.com/_b_/c).", vec!["/a", "/_b_/c"]),
        ("**www.example.org/a**, x.www.no.org", vec!["http://www.example.org/a"]),
        ("|a|b|\n|-|-|\n|https://example.com/a|[b](/b)|", vec!["/a", "/b"]),
        ("<div>\r\n<a\r\n href='/a'>a</a></div>\r\n\r\nb <img src=/b>", vec!["/a", "/b"]),
        ("[![i](/i)](/a) [https://example.com/text](/b)", vec!["/a", "/i", "/b"]),
        ("`[a](/a)` <code>https://example.com/</code>\n\n    [b](/b)\n\n```\n[c](/c)\n```\n<!-- [d](/d) -->", vec![]),
        (
            "[a]({{< ref \"a b\" >}}) [b]({{ site.url }}/b) <a href=\"{% link c.md %}\">c</a> https://example.com/{{ x }}",
            vec![],
        ),
        ("{{< figure\n  link=\"https://example.com/a\" >}}\n\n{{% note %}}\n[b](/b)\n{{% /note %}}", vec!["/b"]),
        ("`{{` [a](/a) `}}`", vec!["/a"]),
        ("$$\nE[g](t)\n$$\n\n$h[i](j)$ and \\(k[l](m)\\) cost $5 [a](/a) or $6", vec!["/a"]),
        ("`$` [a](a) `$` [b](/b?$c=1&$d=2) [[1]](/c)", vec!["/blog/a", "/b?$c=1&$d=2", "/c"]),
        ("!!! note\n\n    [a](/a)\n\n    === \"Tab\"\n\n        [b](/b)\n\n            [no](/no)", vec!["/a", "/b"]),
        ("```\n!!! note\n```\n\n    [no](/no)", vec![]),
    ] {
        assert_eq!(addresses(source), expected, "{source}");
    }
}

#[test]
fn prose_is_the_title_and_the_text_outside_code_and_templates() {
    for (source, expected) in [
        (
            "\u{feff}---\r\nslug: no\r\ntitle: 'It''s'\r\nx:\r\n  title: no\r\n---\r\n# A\r\nb &amp; \\*c",
            "It's A b & *c",
        ),
        ("---\rtitle: T\rslug: no\r---\ra\r\r```\rno\r```\rb", "T a b"),
        ("+++\ntitle = \"T\"\n[x]\ntitle = 'no'\n+++\na", "T a"),
        ("{\n \"title\": \"T\"\n}\na", "T a"),
        (
            "a {{< highlight go >}}\nno\n\nno\n{{< /highlight >}} b {% highlight c %}no{% endhighlight %} {{ no }}",
            "a b",
        ),
        ("import X from './no'\n\n<div>a {{< no >}}</div>\n\n<script>{{ no }} no</script>", "a"),
    ] {
        assert_eq!(prose(source), expected, "{source}");
    }
    assert_eq!(page("---\ndescription: >\n  a\n  b\n---").meta("description"), Some("a b"));
}

#[test]
fn a_name_in_an_extension_is_not_prose() {
    for (source, expected) in [
        ("a [[no#no|no]] b ![[no.png]]", "a b !"),
        ("a{: .no #no} b{#no} c{ data-no=\"no\" }\n{:no}", "a b c"),
        (":::no a\nb :no[c]{.no} :no:\n:::", "a b c] :::"),
        ("???+ no inline \"a\"\n    b\n\n> [!NO]\n> c", "\"a\" b c"),
        ("(no)=\na {no}`no` [b][no]\n\n:::{no}\n:class: no\n\n*[no]: c\n\n--8<-- \"no\"", "a [b c"),
        (":::{include} no\n:::\n\na [no][] b", "a b"),
        (":::{toctree}\nno\n\nno/no\n:::\n\na", "a"),
        ("::: no.no\n    options:\n      no: no\n\na", "a"),
        ("a $no$ b $$no$$", "a b"),
        ("At 10:30:00, note:this: {a} or [1][] is $5", "At 10:30:00, note:this: {a} or [1][] is $5"),
    ] {
        assert_eq!(prose(source), expected, "{source}");
    }
}

#[test]
fn a_bare_address_is_never_made_a_link() {
    assert_eq!(edited("See https://e.com/a.", |page| edit::retarget(page, &page.links[0], "/a")), None);
}

#[test]
fn a_definition_stays_while_anything_may_use_it() {
    for rest in ["<div>\n[b][The  Map]\n</div>", "{{< box >}}[the map]{{< /box >}}", "```{unknown}\n[the map][]\n```"] {
        let source = format!("[a][the map]\n\n{rest}\n\n[the map]: /x\n");
        let unlinked = edited(&source, |page| edit::unlink(page, &page.links[0]));
        assert_eq!(unlinked, Some(source.replace("[a][the map]", "a")));
    }
    let unlinked = edited("[a][r]\n\n!!! tip\n    [b][r]\n\n[r]: /x\n", |page| edit::unlink(page, &page.links[0]));
    assert_eq!(unlinked.as_deref(), Some("a\n\n!!! tip\n    b\n\n"));
}

#[test]
fn headings_get_the_ids_that_generators_give_them() {
    let page = page("# Hello, `World`!\n## Hello World\n### Café {#own}\n<a name=raw></a>");
    assert_eq!(page.anchors().collect::<Vec<_>>(), ["hello-world", "hello-world-1", "own", "raw"]);
}

#[test]
fn a_link_is_retargeted_in_its_own_spelling() {
    for (source, new, expected) in [
        ("\u{feff}[a]( https://e.com/a \"t\" )\r\n", "/a", "\u{feff}[a]( /a \"t\" )\r\n"),
        ("[a](<https://e.com/a b>)", "/a b", "[a](</a b>)"),
        ("[a](https://e.com/?a&amp;b)", "/?a&b", "[a](/?a&amp;b)"),
        ("[a](/a)", "/b) c", "[a](</b) c>)"),
        ("[a][r] [r]\n\n> [r]:\n> https://e.com/r 't'", "/r", "[a][r] [r]\n\n> [r]:\n> /r 't'"),
        ("<https://e.com/a_b>", "/a_b", "[https://e.com/a_b](/a_b)"),
        ("- a\n\n  - <a href='https://e.com/a'>b</a>", "/a", "- a\n\n  - <a href='/a'>b</a>"),
    ] {
        assert_eq!(
            edited(source, |page| edit::retarget(page, &page.links[0], new)).as_deref(),
            Some(expected),
            "{source}"
        );
    }
}

#[test]
fn unlinking_keeps_the_text_or_is_refused() {
    for (source, expected) in [
        ("See [**this** `a*`](/x \"t\").", Some("See **this** `a*`.")),
        ("[a][r], [r][] and [r].\r\n\r\n[r]: /x\r\n[s]: /y\r\n", Some("a, r and r.\r\n\r\n[s]: /y\r\n")),
        ("[a][r] ![b][r]\n\n[r]: /x", Some("a ![b][r]\n\n[r]: /x")),
        ("a <a href=/x>b</a>", Some("a b")),
        ("[1.](/x) First", None),
        ("[# a](/x)", None),
        ("a[_b_](/x)c", None),
        ("[www.example.org](/x)", None),
        ("<https://example.com/x>", None),
        ("[a](/x){: .button}", None),
        ("[a](/x){ target=_blank }", None),
        ("[[a]]\n\n[a]: /x", None),
        ("<p><a href=/x>a</a></p>", Some("<p>a</p>")),
    ] {
        assert_eq!(edited(source, |page| edit::unlink(page, &page.links[0])).as_deref(), expected, "{source}");
    }
}

#[test]
fn text_is_replaced_wherever_it_is_written_or_is_refused() {
    for (source, old, new, expected) in [
        ("a OLD b", "OLD", "*x* R&D", Some("a \\*x\\* R&D b")),
        ("<div>OLD</div>", "OLD", "*<", Some("<div>*&lt;</div>")),
        ("a &amp;amp; b", "&amp;", "&", Some("a &amp; b")),
        ("> a OLD\r\n> ONE b", "OLD\nONE", "x", Some("> a x b")),
        ("![a *b* OLD](/i)", "OLD", "x", Some("![a *b* x](/i)")),
        ("[a](/a \"OLD\")", "OLD", "\"x\"", Some("[a](/a \"&quot;x&quot;\")")),
        (
            "---\ntitle: 'It''s OLD'\nslug: OLD\n---\na",
            "OLD",
            "x's",
            Some("---\ntitle: 'It''s x''s'\nslug: OLD\n---\na"),
        ),
        ("+++\ndescription = \"OLD\"\n+++\n", "OLD", "\"", Some("+++\ndescription = \"\\\"\"\n+++\n")),
        ("---\ntitle: a OLD\n---\n", "OLD", "b: c", None),
        ("OLD a", "OLD", "1.", None),
        ("a*OLD*b", "OLD", "“x”", None),
        ("[OLD]\n\n[old]: /x", "OLD", "new", None),
        ("# OLD\n\n[up](#old)", "OLD", "new", None),
        ("# Café OLD\n\n[up](#cafe-old)", "OLD", "new", None),
        ("# OLD\n## B {#b}\n[up](#old)", "OLD", "new", Some("# new {#old}\n## B {#b}\n[up](#old)")),
        ("`OLD`", "OLD", "new", None),
        ("{{< a OLD >}}", "OLD", "new", None),
        ("https://example.com/OLD", "OLD", "new", None),
    ] {
        assert_eq!(edited(source, |page| swap(page, old, new)).as_deref(), expected, "{source}");
    }
}

const SOUP: &[&str] = &[
    "OLD",
    "OLD",
    "[t](/x)",
    "[*u*](/x)",
    "[v][r]",
    "\n\n[r]: /x\n",
    "*",
    "**",
    "_",
    "`",
    "[",
    "]",
    "(",
    ")",
    "\\",
    "!",
    " ",
    " ",
    "\n",
    "\r\n",
    "\n\n",
    "> ",
    "- ",
    "1",
    ". ",
    "# ",
    "    ",
    "|",
    "\n|-|\n",
    "---",
    "```",
    "<b>",
    "</b>",
    "<",
    "&",
    "amp;",
    "é",
    "~~",
    "=",
];
const ODD: &[&str] = &[
    "{{<",
    ">}}",
    "{%",
    "%}",
    "{{< /a >}}",
    "{{< a >}}",
    "https://e.com/",
    "www.",
    "<div>",
    "<a href=",
    "\u{feff}",
    "title: ",
    "+++",
    "![",
    "[^1]",
    "]:",
    "\t",
    "\0",
    "{#",
    "}",
    "$",
    "$$",
    "[[",
    "]]",
    "!!! ab",
    "=== \"",
    ":::a",
];

/// The parser's own HTML, which owes nothing to the reader under test.
fn html(markdown: &str) -> String {
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, super::parser(markdown).map(|(event, _)| event));
    html
}

proptest! {
    #![proptest_config(sitemend_base::seeded(1500))]

    #[test]
    fn an_edit_changes_nothing_else_in_the_html(parts in prop::collection::vec(select(SOUP), 1..14), new in "[n*_`\\[#1.“ -]{1,3}") {
        let source = format!("start\n\n{}", parts.concat());
        let before = html(&source);
        if let Some(after) = edited(&source, |page| swap(page, "OLD", &new)) {
            prop_assert_eq!(html(&after), before.replacen("OLD", &new, 1), "{:?}", source);
        }
        let Some(link) = page(&source).links.first().cloned() else { return Ok(()) };
        if let Some(after) = edited(&source, |page| edit::retarget(page, &link, "/y(")) {
            let addresses = regex::Regex::new("(href|src)=\"[^\"]*\"").unwrap();
            let after = html(&after);
            prop_assert_eq!(addresses.replace_all(&after, ""), addresses.replace_all(&before, ""), "{:?}", source);
            prop_assert!(after.contains("=\"/y(\""));
        }
        if let Some(after) = edited(&source, |page| edit::unlink(page, &link)) {
            let anchors = regex::Regex::new("</?a( [^>]*)?>").unwrap();
            let after = html(&after);
            prop_assert_eq!(anchors.replace_all(&after, ""), anchors.replace_all(&before, ""), "{:?}", source);
            prop_assert!(after.matches("<a ").count() < before.matches("<a ").count());
        }
    }

    #[test]
    fn any_source_reads_with_its_spans_in_place(parts in prop::collection::vec(select([SOUP, ODD, ODD].concat()), 0..24)) {
        let page = page(&parts.concat());
        prop_assert!(page.elements().all(|element| page.source.get(element.span()).is_some()));
        for link in &page.links {
            prop_assert!(page.source.get(link.span.clone()).is_some());
            let repairs = [edit::unlink(&page, link), edit::retarget(&page, link, "/y"), swap(&page, "OLD", "new")];
            prop_assert!(repairs.iter().flatten().flatten().all(|edit| page.source.get(edit.span.clone()).is_some()));
        }
    }
}
