use proptest::prelude::*;
use proptest::sample::select;

use crate::MarkdownFlavor::{self, *};
use crate::parse::tests::{assert_linear, assert_spans_and_edits, links, prose, retargeted};
use crate::{Dialect, Page, Syntax, edit};

fn page(flavor: MarkdownFlavor, source: &str) -> Page {
    Page::stored_in(Page::SAMPLE_SITE.parse().unwrap(), source.into(), Syntax::Markdown, flavor.into()).unwrap()
}

fn assert_links(flavor: MarkdownFlavor, cases: &[(&str, &[&str])]) {
    for (source, expected) in cases {
        assert_eq!(links(&page(flavor, source)), *expected, "{source}");
        assert_eq!(links(&page(flavor, &source.replace('\n', "\r\n"))), *expected, "with CRLF: {source}");
    }
}

#[test]
fn mkdocs_bodies_and_snippets_are_read() {
    assert_links(
        MkDocs,
        &[
            (
                "- a\n\n    ??? tip \"T\"\n        === \"U\"\n\n            [a](/a)\n\n                [no](/no)",
                &["/a"],
            ),
            ("!!! note\n    ```\n    [no](/no)\n    ```\n\n    [a](/a)", &["/a"]),
            ("Term\n:   One\n\n    [a](/a)", &["/a"]),
            ("<figure markdown=\"span\">\n    ![a](/a.png)\n</figure>\n\n<div>\n[no](/no)\n</div>", &["/a.png"]),
            (
                "```\n--8<-- \"a.py:part\"\n```\n\n--8<--\nb.md\n;no.md\n--8<--\n\n;--8<-- \"no\"",
                &["Snippet a.py", "Snippet b.md"],
            ),
        ],
    );
}

#[test]
fn hugo_refs_are_found_wherever_they_stand() {
    assert_links(
        Hugo,
        &[
            ("[a]({{< ref \"a b.md#c\" >}}) [d]({{% relref d %}}#e \"T\")", &["HugoRef a b.md#c", "HugoRef d#e"]),
            ("[r]: {{< ref `r` >}}\n[unused]: {{< ref path=\"u\" >}}\n\n[a][r]", &["HugoRef u", "HugoRef r"]),
            ("See {{<ref \"a\">}} or <a href=\"{{< ref \"b\" >}}\">b</a>", &["HugoRef a", "HugoRef b"]),
            ("{{</* ref \"no\" */>}} {{< ref path=\"no\" lang=\"ja\" >}} {% link no.md %}", &[]),
            ("{{< callout >}}\n[a](/a)\n{{< /callout >}}\n{{< chart >}}\n[no](/no)\n{{< /chart >}}", &["/a"]),
            ("{{< tab lang=\"go\" >}}\n[no](/no)\n{{< /tab >}}", &[]),
        ],
    );
    assert_links(GitHub, &[("[a]({{< ref \"no\" >}})", &[])]);
}

#[test]
fn jekyll_tags_and_includes_are_found() {
    assert_links(
        Liquid,
        &[
            (
                "[a]({{ site.baseurl }}{% link a.md %}#b) {%- post_url 2020-01-02-c -%}",
                &["JekyllLink a.md#b", "JekyllPost 2020-01-02-c"],
            ),
            (
                "{% include_relative a.md %} {% link {{ no }} %} {% raw %}{% link no.md %}{% endraw %}",
                &["Include a.md"],
            ),
        ],
    );
    assert_links(
        MdBook,
        &[(
            "{{#include a.md:2:}} \\{{#include no}}\n\n```\n{{#rustdoc_include b.rs:all}}\n```",
            &["Include a.md", "CodeInclude b.rs"],
        )],
    );
    assert_links(Unknown, &[("```\n{{#include no}}\n--8<-- \"no\"\n```", &[])]);
}

#[test]
fn mdx_links_are_found_in_components_and_indented_markdown() {
    assert_links(
        Mdx,
        &[
            (
                "<Cards>\n  <Card href=\"/a\">\n    <Link to={'/b'}>b</Link>\n\n      [c](/c)\n  </Card>\n</Cards>",
                &["/a", "/b", "/c"],
            ),
            ("<Tab>\n    ```md\n    [no](/no) {\n    ```\n    [a](/a)\n</Tab>", &["/a"]),
            ("- ```js\n  {\n  ```\n- [a](/a)", &["/a"]),
            (
                "<img src={require('./a.png').default} alt={a > b} /> <img src={useBaseUrl('/b.png')} />",
                &["Module ./a.png", "/b.png"],
            ),
            (
                "import A from './_a.mdx';\nimport B from './no';\n\nexport const c = {\n\n  d: '[no](/no)'};\n\n[e](@site/e.md)",
                &["Module ./_a.mdx", "PathAlias @site/e.md"],
            ),
            ("{/* [no](/no)\n\n} */}\n\n{list.map(x => <b>it's [no](/no)</b>)} `{` [a](/a)", &["/a"]),
            ("````mdx-code-block\n<A href=\"/a\">\n\n```\n<B href=\"/no\"/>\n```\n\n</A>\n````", &["/a"]),
            ("<Sandbox src=\"/src/no.js\" to=\"no\" />\n<CodeBlock>{`require('./no.png')`}</CodeBlock>", &[]),
            (
                "<!-- { -->\n<b>see https://example.org/a</b> <https://example.org/b>",
                &["https://example.org/a", "https://example.org/b"],
            ),
        ],
    );
}

#[test]
fn mdx_prose_and_ids_leave_out_the_javascript() {
    let read =
        page(Mdx, "# A <Badge text=\"no\" />\n## B {#own}\n## C {/* #also */}\n\n<Tip>\n    d {no} e\n    f\n</Tip>");
    assert_eq!(prose(&read), "A B C d e f");
    assert_eq!(read.anchors().collect::<Vec<_>>(), ["a", "own", "also"]);
    let at = read.text.find('f').unwrap();
    let edits = edit::replace_text(&read, at..at + 1, "g").unwrap();
    assert_eq!(edit::apply(&read.source, [edits.as_slice()]).0, read.source.replace('f', "g"));
}

#[test]
fn what_cannot_be_understood_is_skipped_and_the_rest_is_read() {
    for (flavor, piece, what) in [
        (Mdx, "{ open", "an expression with no end"),
        (Mdx, "<A b=>", "a tag that cannot be read"),
        (Mdx, "<A href={b} />", "an address that the build computes"),
        (Liquid, "[b]({{ b }})", "an address that the build computes"),
        (Hugo, "{{< b >}}c{{< /b >}}", "the content of a shortcode that is not known"),
        (Myst, "```{b}\n```", "a directive that is not known"),
    ] {
        let read = page(flavor, &format!("Text\n\n{piece}\n\n[a](/a)"));
        let skipped: Vec<_> =
            read.skipped.iter().map(|one| (read.line_and_column(one.span.start).0, one.what)).collect();
        assert_eq!((skipped, links(&read)), (vec![(3, what)], vec!["/a".into()]), "{piece}");
    }
}

#[test]
fn vue_components_and_includes_are_read() {
    assert_links(
        Vue,
        &[
            (
                "<Cards>\n    <Card href=\"/a\" @click=\"a > b\" />\n</Cards>\n\n<a :href=\"no\">x</a> <Teleport to=\"#no\" />",
                &["/a"],
            ),
            (
                "<A>\n<template #one>\n\n[a](/a)\n\n</template>\n</A>\n\n<img :src=\"withBase('/b.png')\">",
                &["/a", "/b.png"],
            ),
            (
                "<!--@include: ./a.md#part{2,}-->\n\n<<< @/b.js{2} [T]\n\n```\n<<< @/no.js\n<A href=\"/no\"/>\n```",
                &["Include ./a.md", "CodeInclude @/b.js"],
            ),
            ("::: details T\n[a](/a)\n:::\n\n<script setup>\nconst a = '<A href=\"/no\"/>'\n</script>", &["/a"]),
        ],
    );
}

#[test]
fn a_script_that_ends_in_an_import_hides_nothing_after_it() {
    for flavor in [Vue, Unknown] {
        assert_links(flavor, &[("<script setup>\nimport A from './a.vue'\n</script>\n\n[a](/a)", &["/a"])]);
    }
}

#[test]
fn myst_roles_and_directives_are_read() {
    assert_links(
        Myst,
        &[
            (
                "{doc}`a` {ref}`B <b\nc>` {download}`d.zip` {ref}`!no` {func}`no` ``{doc}`no` ``",
                &["Document a", "Label b c", "File d.zip"],
            ),
            ("````{note} See [a](/a)\n:class: x\n\n:::{tip}\n[b](/b)\n:::\n```\n[no](/no)\n```\n````", &["/a", "/b"]),
            (
                "```{toctree}\n:glob:\n\nself\na\nB <b/c>\nd/*\nhttps://example.org/\n```",
                &["ToctreeEntry a", "ToctreeEntry b/c", "https://example.org/"],
            ),
            (
                ":::{figure} a.png\n---\nalt: x\n---\n[b](/b)\n:::\n```{literalinclude} c.py\n```",
                &["File a.png", "/b", "CodeInclude c.py"],
            ),
            ("```{eval-rst}\nSee :doc:`a`.\n```\n% [no](/no)", &["Document a"]),
        ],
    );
    let read = page(Myst, "(My_label)=\n# A\n\n```{figure} a.png\n:name: fig\n```\n\n```\n(no)=\n```");
    assert_eq!(
        read.labels().map(|label| (label.name, label.id)).collect::<Vec<_>>(),
        [("my_label", "my-label"), ("fig", "fig")]
    );
}

#[test]
fn a_fence_has_its_language_as_a_class() {
    for (info, class) in [
        ("sh", Some("language-sh")),
        ("c++{4} x", Some("language-c++")),
        ("{.js}", Some("language-js")),
        ("title=a", None),
        ("", None),
    ] {
        let read = page(Unknown, &format!("```{info}\na\n```"));
        assert_eq!(read.elements_named(&["code"]).next().unwrap().attribute("class"), class, "{info}");
    }
}

#[test]
fn only_what_was_meant_as_a_reference_is_undefined() {
    assert_links(
        Unknown,
        &[
            (
                "See [the *map*][mpa], [atlas][] and ![a][pic].",
                &["UndefinedReference mpa", "UndefinedReference atlas", "UndefinedReference pic"],
            ),
            (
                "a[0][1], rows[row][col], [1][2], [x][y], [a-z][0-9], [one][two][three], [alone], `[no][no]`, \\[no][no]",
                &[],
            ),
            ("- [Feature][UI] Add it\n\nUse [it][pkg.Class] or [`Class`][].", &[]),
            ("See [the map][map].\n[map]: /map", &[]),
            ("See [the map][map].\n\n{% include links.md %}", &[]),
            ("See [the map][map].\n\n--8<-- \"links.md\"", &["Snippet links.md"]),
        ],
    );
    let dialect = Dialect { flavor: MkDocs, has_outside_definitions: true };
    let read = Page::stored_in(Page::SAMPLE_SITE.parse().unwrap(), "See [it][map].".into(), Syntax::Markdown, dialect);
    assert!(read.unwrap().notated_links.is_empty());
}

#[test]
fn a_retargeted_link_keeps_its_notation() {
    for (flavor, source, new, expected) in [
        (Hugo, "[a]({{< ref \"a#b\" >}})", "c d#e", Some("[a]({{< ref \"c d#e\" >}})")),
        (Hugo, "[a]({{< ref a >}}#b)", "c#d", Some("[a]({{< ref c >}}#d)")),
        (Hugo, "[a]({{< ref a >}})", "c d", None),
        (Hugo, "[a]({{< ref \"a\" >}})", "c\" >}}", None),
        (Liquid, "[a]({% link a.md %})", "b.md#c", Some("[a]({% link b.md %}#c)")),
        (Liquid, "[a]({% link a.md %}#c)", "b.md", Some("[a]({% link b.md %})")),
        (Myst, "{doc}`A <a>`", "b/c", Some("{doc}`A <b/c>`")),
        (Mdx, "<Link\n  to=\"/a\">a</Link>", "/b", Some("<Link\n  to=\"/b\">a</Link>")),
        (Mdx, "![a](@site/a.png)", "@site/b.png", Some("![a](@site/b.png)")),
        (Mdx, "![a](@site/a.png)", "/b.png", None),
    ] {
        assert_eq!(retargeted(&page(flavor, source), new).as_deref(), expected, "{source}");
    }
}

const FLAVORS: &[MarkdownFlavor] = &[Unknown, GitHub, MkDocs, MdBook, Hugo, Liquid, Mdx, Mdx, Vue, Myst];

/// Pieces of every dialect, whole and broken, with `¦` between them.
const PIECES: &str = "a¦é¦ ¦\n¦\n¦\n\n¦\r\n¦    ¦\t¦> ¦- ¦# ¦`¦```¦````¦:::¦{¦}¦<¦>¦/>¦\"¦'¦[¦]¦](¦)¦\\¦$¦/*¦*/¦|¦\n|-|\n¦[t](/x)¦![t](@site/x.png)¦\
    [tt][r]¦\n[r]: ¦{{< ref \"x\" >}}¦[t]({{< ref x >}})¦{{< a >}}¦{{< /a >}}¦{% link x.md %}¦{{#include x.md}}¦\n--8<-- \"x\"\n¦\n<<< @/x.js\n¦\
    <A href=\"/x\">¦</A>¦<a href={b}>¦</a>¦<div markdown>¦</div>¦<pre>¦<!--¦-->¦<img src={require('./x.png')}/>¦import A from './x.md'¦export ¦\
    {note}¦{toctree}\nx\n¦{eval-rst}\n¦{figure} x.png\n¦:name: x\n¦---\n¦{doc}`x`¦\n(x)=\n¦!!! tip¦:   ¦{#id}¦ https://e.com/¦\
    <!-- sitemend-disable-next-line -->";

proptest! {
    #![proptest_config(sitemend_base::seeded(3000))]

    #[test]
    fn any_dialect_reads_with_true_spans_and_edits_only_a_target(
        flavor in select(FLAVORS),
        parts in prop::collection::vec(select(PIECES.split('¦').collect::<Vec<_>>()), 0..20),
    ) {
        assert_spans_and_edits(&page(flavor, &parts.concat()));
    }
}

#[test]
fn hostile_nesting_takes_linear_time() {
    for (flavor, pieces) in [
        (Mdx, &["{", "<A>", "<A b={", "<A>\n  ", "</A>", "{`${", "<!--", "{a}", "`` ` ", "export {\n\n"][..]),
        (Vue, &["<A><b>", "<A b=\"", "<script>"]),
        (Myst, &[":::{note}\n", "```{note}\n:a: b\n", "(a)=\n", "{doc}`a` "]),
        (Hugo, &["{{< a >}}", "{{< a >}}{{< /a >}}", "[a]({{< ref a >}})", "{{<"]),
        (Unknown, &["!!! note\n", " [aa][bb] ", "- ", "<!-- sitemend-disable-next-line -->"]),
    ] {
        for piece in pieces {
            assert_linear(piece, |source| drop(page(flavor, source).silenced_lines(|_| true)));
        }
    }
}
