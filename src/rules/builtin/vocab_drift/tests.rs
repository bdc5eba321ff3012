use sitemend_base::settings::toml_file::TomlFile;
use sitemend_page::{Page, Syntax, edit};

use crate::findings::Occurrence;
use crate::settings::RuleSettings;
use crate::{RuleFacts, RuleSet, Slug};

const TERMS: &str = r#"vocabulary = [
    { use = "mirrorless", instead-of = ["mirror-less", "EVIL camera", "C++", "C", "don"], safe = true },
    { use = "кошка", instead-of = "кот", safe = true },
    { use = "coffee shop", instead-of = ["café", "tea room", "Joe's place"], safe = true },
    { use = "GitHub", instead-of = ["Github", "git hub"], safe = true },
    { use = "internet", instead-of = ["Internet"], safe = true },
    { use = "prime lens", instead-of = ["prime"], safe = true },
    { use = "サーバー", instead-of = ["サーバ"], safe = true },
    { use = "相机", instead-of = ["照像机"], safe = true },
    { use = "United States", instead-of = ["US"], match-case = true, safe = true },
    { use = "photograph", instead-of = ["snap"] },
]"#;

fn judged(rules: &RuleSet, source: &str) -> Vec<Occurrence> {
    rules.check_rule(&Slug::VocabDrift, &Page::sample_stored(source, Syntax::Html), &RuleFacts::sample()).occurrences
}

#[test]
fn a_safe_term_is_replaced_in_the_capitalisation_that_it_had() {
    let rules = RuleSet::sample(TERMS);
    for (html, expected) in [
        ("a mirror-less, a Mirror‑less, a MIRROR-LESS's", "a mirrorless, a Mirrorless, a MIRRORLESS's"),
        ("An EVIL\r\n camera. EVIL&nbsp;camera", "An mirrorless. Mirrorless"),
        (
            "a Tea Room, a Tea room, a cafe\u{301}, Joe’s place",
            "a Coffee Shop, a Coffee shop, a coffee shop, Coffee shop",
        ),
        ("Кот и КОТ", "Кошка и КОШКА"),
        ("on Github, github, Git hub", "on GitHub, GitHub, GitHub"),
        ("Internet is the Internet", "Internet is the internet"),
        ("a prime and a prime lens", "a prime lens and a prime lens"),
        ("このサーバとサーバー、新的照像机很好", "このサーバーとサーバー、新的相机很好"),
        ("let us see the US", "let us see the United States"),
        ("a <b>mirror</b>-less, a mir&shy;ror-less", "a <b>mirror</b>less, a mirrorless"),
        ("<img alt='a mirror-less/SLR' src=mirror-less.png>", "<img alt='a mirrorless/SLR' src=mirror-less.png>"),
    ] {
        let fixed = edit::apply(html, judged(&rules, html).iter().map(|found| found.edits.as_slice())).0;
        assert_eq!(fixed, expected);
        assert_eq!(judged(&rules, &fixed), [], "{fixed}");
    }
}

#[test]
fn an_unsafe_term_and_one_across_markup_are_reported_without_an_edit() {
    let rules = RuleSet::sample(TERMS);
    for html in ["a snap", "An <em>EVIL</em>\n camera", "a tea<br>room"] {
        let found = judged(&rules, html);
        assert!(found.len() == 1 && found[0].edits.is_empty() && found[0].hold_reason.is_some(), "{html}: {found:?}");
    }
}

#[test]
fn parts_of_words_code_and_addresses_are_not_terms() {
    let rules = RuleSet::sample(TERMS);
    for html in [
        "который скот котёнок cafés cafe snapshot snap_on C++11 C# don't サーバント GitHub GITHUB",
        "<code>snap</code> <kbd>snap</kbd> <p>tea</p><p>room</p> tea <code>x</code> room <b>snap</b>shot",
        "https://a.org/snap?q=snap#snap www.snap.org snap.com a.org/x/snap snap@a.org me@snap.org /docs/snap snap.png",
        "https://a.org/кот <a href=/snap class=snap>x</a> @snap",
    ] {
        assert_eq!(judged(&rules, html), [], "{html}");
    }
}

#[test]
fn one_term_among_thousands_is_found() {
    let terms: String =
        (0..3000).map(|n| format!("[[vocabulary]]\nuse = 'new{n}'\ninstead-of = ['old {n}']\n")).collect();
    let found = judged(&RuleSet::sample(&terms), "old 3000, old 2999");
    assert_eq!(found.iter().map(|one| one.fix.as_deref()).collect::<Vec<_>>(), [Some("new2999")]);
}

#[test]
fn a_vocabulary_that_contradicts_itself_is_refused() {
    for (terms, words) in [
        ("{ use = 'a', instead-of = ['a'] }", "instead of itself"),
        ("{ use = 'a', instead-of = ['x'] }, { use = 'b', instead-of = ['X'] }", "both `a` and `b`"),
        ("{ use = 'a', instead-of = ['b'] }, { use = 'b', instead-of = ['a'] }", "also to replace it"),
        ("{ use = 'a', instead-of = [' '] }", "cannot be empty"),
        ("{ use = 'a', instead_of = ['b'] }", "did you mean `instead-of`"),
    ] {
        let config = RuleSettings::sample(&TomlFile::new("a.toml", format!("vocabulary = [{terms}]")));
        let refusal = config.and_then(|config| super::Vocabulary::new(&config.vocabulary)).err().unwrap().to_string();
        assert!(refusal.contains(words), "{refusal}");
    }
}
