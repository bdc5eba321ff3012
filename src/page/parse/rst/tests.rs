use proptest::prelude::*;
use proptest::sample::select;

use crate::parse::tests::{assert_linear, assert_spans_and_edits, links, prose, retargeted};
use crate::{Page, Syntax, edit};

fn page(source: &str) -> Page {
    Page::sample_stored(source, Syntax::Rst)
}

#[test]
fn every_kind_of_link_is_found() {
    for (source, expected) in [
        (
            "`A <https://a.org/\nb>`_, `a`_ and (https://c.org/d_).",
            vec!["https://a.org/b", "https://a.org/b", "https://c.org/d_"],
        ),
        ("See a_, `B  c`_ and `d <a_>`__.\n\n.. _a: /a\n.. _b c: a_", vec!["/a", "/a", "/a"]),
        ("`A`__ and b__\n\n__ /a\n.. __: /b", vec!["/a", "/b"]),
        ("The end\n=======\n\n`The End`_, `nowhere`_, x_y and [1]_", vec!["#the-end", "UndefinedReference nowhere"]),
        (".. include:: a.txt\n.. include:: <isonum.txt>\n\n`elsewhere`_", vec!["Include a.txt"]),
        (
            ":doc:`/a` :ref:`B <b\nc>` :download:`d.zip` :ref:`!no` :func:`no`",
            vec!["Document /a", "Label b c", "File d.zip"],
        ),
        (".. toctree::\n   :maxdepth: 1\n\n   a\n   B <b>\n   c/*\n   self", vec!["ToctreeEntry a", "ToctreeEntry b"]),
        (
            ".. figure:: a.png\n   :target: https://b.org/\n\n   :doc:`c`\n\n.. |d| image:: d.*",
            vec!["File a.png", "https://b.org/", "Document c"],
        ),
        (
            "- .. note:: :doc:`a`\n\n     #. :doc:`b`\n\n:field: :doc:`c`",
            vec!["Document a", "Document b", "Document c"],
        ),
        (
            "+----------+---+\n| :doc:`a` | b |\n+----------+---+\n\n== ========\nc  :doc:`d`\n== ========",
            vec!["Document a", "Document d"],
        ),
        (".. raw:: html\n\n   <a href=\"/a\">a</a>\n\n.. literalinclude:: b.py", vec!["/a", "CodeInclude b.py"]),
        (
            "``no_`` \\no_ ::\n\n  :doc:`no`\n\n.. :doc:`no`\n\n.. code:: rst\n\n   no_\n\n>>> no_\n\n.. odd::\n\n   no_",
            vec![],
        ),
        ("- Code::\n\n    no_\n\n  :doc:`a`", vec!["Document a"]),
    ] {
        assert_eq!(links(&page(source)), expected, "{source}");
        assert_eq!(links(&page(&source.replace('\n', "\r\n"))), expected, "with CRLF: {source}");
    }
}

#[test]
fn titles_and_labels_have_the_ids_of_docutils() {
    let read = page(
        ".. _My_label:\n\n=====\n 1. A\n=====\n\nCafé & ``b``\n------------\n\n.. odd::\n\n   .. _inner:\n\nAn _`inline one`.",
    );
    assert_eq!(read.anchors().collect::<Vec<_>>(), ["my-label", "a", "cafe-b", "inner", "inline-one"]);
    assert_eq!(read.labels().map(|label| label.name).collect::<Vec<_>>(), ["my_label", "inner"]);
    assert_eq!(read.skipped.iter().map(|piece| read.line_and_column(piece.span.start).0).collect::<Vec<_>>(), [10]);
}

#[test]
fn prose_is_what_is_outside_literals_and_names() {
    let source = "A\n=\n\n*b* ``no`` :no:`no` |no| `c <no>`_ d::\n\n  no\n\n.. note:: e\n   :class: no\n\n   f\n\n.. no\n\n.. math:: no";
    assert_eq!(prose(&page(source)), "A b c d: e f");
}

#[test]
fn a_text_edit_that_could_break_the_markup_is_held() {
    for (source, new, is_made) in [
        ("An OLD word", "longer", true),
        ("OLD\n======", "longer", true),
        ("OLD\n=====", "longer", false),
        ("OLD\n====", "日本語", false),
        ("+-----+\n| OLD |\n+-----+", "new", true),
        ("+-----+\n| OLD |\n+-----+", "no", false),
        ("=== ===\nOLD b\n=== ===", "né", false),
        ("OLD\n===\n\n`OLD`_", "new", false),
        ("OLD b", "1.", false),
        ("``OLD``", "new", false),
    ] {
        let read = page(source);
        let at = read.text.find("OLD").unwrap();
        let edited = edit::replace_text(&read, at..at + 3, new).map(|edits| edit::apply(source, [edits.as_slice()]).0);
        assert_eq!(edited.ok(), is_made.then(|| source.replace("OLD", new)), "{source}");
    }
}

#[test]
fn a_link_is_retargeted_where_its_target_is_written() {
    for (source, new, expected) in [
        ("`A <https://a.org/>`_", "/b", Some("`A </b>`_")),
        ("a_ a_\n\n.. _a: /a", "/b", Some("a_ a_\n\n.. _a: /b")),
        ("See https://a.org/.", "https://b.org/", Some("See https://b.org/.")),
        ("See https://a.org/.", "/b", None),
        (".. toctree::\n\n   A <a>", "b/c", Some(".. toctree::\n\n   A <b/c>")),
        ("======== =\n:doc:`a` b\n======== =", "b/c", None),
        (":doc:`a`\n========", "b/c", None),
        ("A\n=\n\n`A`_", "#b", None),
    ] {
        assert_eq!(retargeted(&page(source), new).as_deref(), expected, "{source}");
    }
}

const PIECES: &str = "a¦é¦ ¦\n¦\n¦\n\n¦\r\n¦   ¦\t¦\u{a0}¦- ¦1. ¦| ¦:f: ¦`¦``¦*¦**¦|¦_¦__¦\\¦<¦>¦::¦.. ¦..¦====¦== ==¦+--+¦>>> ¦[1]¦`t </x>`_¦ x_ ¦\
    \n.. _x: /x\n¦.. _y:¦__ /x¦ :doc:`x` ¦:ref:`¦\n.. toctree::\n\n   x\n¦\n.. image:: x.png\n¦.. note::¦.. odd::¦.. raw:: html\n ¦:name: ¦\
    https://e.com/¦.. sitemend-disable-next-line";

proptest! {
    #![proptest_config(sitemend_base::seeded(3000))]

    #[test]
    fn any_source_reads_with_true_spans_and_edits_only_a_target(
        parts in prop::collection::vec(select(PIECES.split('¦').collect::<Vec<_>>()), 0..20),
    ) {
        assert_spans_and_edits(&page(&parts.concat()));
    }
}

#[test]
fn hostile_nesting_takes_linear_time() {
    for piece in [
        "- ",
        ".. note:: ",
        ".. note::\n ",
        "*a ",
        "`a <",
        "a-",
        "a_ ",
        "a::\n\n",
        "= =\n",
        ".. _a: a_\n\na_\n\n",
        "a\n=\n",
        ":a",
        ".. _",
    ] {
        assert_linear(piece, |source| drop(page(source)));
    }
}
