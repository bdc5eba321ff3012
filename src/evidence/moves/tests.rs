use std::convert::Infallible;

use sitemend_page::{Page, Syntax};
use sitemend_rules::suggestions::CandidateKind;

use super::*;
use crate::identity::PageIdentity;

/// Makes a text of its own for each topic. A range of it stands for an edited or a partial copy.
fn prose(topic: &str, words: std::ops::Range<usize>) -> String {
    let word = |number: usize| {
        format!("{topic}{}{} ", char::from(b'a' + (number % 26) as u8), char::from(b'a' + (number / 26) as u8))
    };
    format!("<p>{}</p>", words.map(word).collect::<String>())
}

fn article(title: &str, topic: &str) -> String {
    format!("<h1>{title}</h1>{}", prose(topic, 0..120))
}

fn url(name: &str) -> Url {
    Url::parse(Page::SAMPLE_SITE).unwrap().join(name).unwrap()
}

fn parse(name: &str, html: &str) -> Page {
    Page::parse(url(name), html.into(), Syntax::Html).unwrap()
}

/// A site as sweeps have seen it. A text such as `file 2000 etag` stands for a file.
#[derive(Default)]
struct SweptSite {
    memory: SiteMemory,
    pages: Vec<(String, String)>,
}

impl SweptSite {
    /// Sweeps these pages, and a few that never change.
    fn sweep(mut self, pages: &[(&str, &str)]) -> Self {
        let others = ["lenses", "flash", "film", "bags"].map(|topic| (format!("/{topic}/"), article(topic, topic)));
        self.pages = pages.iter().map(|(name, html)| (name.to_string(), html.to_string())).chain(others).collect();
        let mut memory = SiteMemory::of_living(self.pages.iter().map(|(name, html)| {
            let identity = match html.split(' ').collect::<Vec<_>>()[..] {
                ["file", size, validator] => Identity::of_file(size.parse().unwrap(), Some(validator)),
                _ => Identity::of_page(&parse(name, html), None),
            };
            RememberedAddress::living(&**name, identity)
        }));
        let earlier = self.memory.addresses.into_iter().map(Ok::<_, Infallible>);
        memory.inherit(self.memory.sweep, earlier, |_| true).unwrap();
        Self { memory, pages: self.pages }
    }

    fn search(&self) -> MoveSearch {
        let memory =
            SiteMemory { sweep: self.memory.sweep, addresses: self.memory.addresses.clone(), is_changed: false };
        MoveSearch::new(SiteScope::around(&url("/")), memory, true)
    }

    fn find(&self, dead: &str) -> String {
        self.find_in(&self.search(), dead, "here")
    }

    /// Words the conclusion as `= /proven`, `? /first /second`, `remove`, or nothing.
    fn find_in(&self, search: &MoveSearch, dead: &str, text: &str) -> String {
        let (dead, page) = (url(dead), without_fragment(&url(dead)));
        let html = self.pages.iter().find(|(name, _)| name == name_of(&page)).map(|(_, html)| html);
        let ids = html.map(|html| Vec::from_iter(parse("/", html).anchors().map(String::from)));
        let living_page = ids.as_deref().map(|ids| (&page, ids));
        let link = DeadAddress { url: &dead, text, is_anchor: true, linked_from: "/lenses/", living_page };
        // A file may be there although no sweep has seen it.
        let found = search.suggest(&link, |url| search.has_seen(url) || url.path().contains("unlinked")).suggestions;
        let names: Vec<&str> = found.candidates.iter().map(|one| &one.url[url::Position::BeforePath..]).collect();
        match found.candidates.first().map(|first| first.kind) {
            Some(CandidateKind::Proven) => format!("= {}", names[0]),
            Some(_) => format!("? {}", names.join(" ")),
            None => found.removal.map_or("", |_| "remove").into(),
        }
    }
}

fn swept(days: &[&[(&str, &str)]]) -> SweptSite {
    days.iter().fold(SweptSite::default(), |site, pages| site.sweep(pages))
}

#[test]
fn another_spelling_is_proof_only_where_one_page_has_it() {
    let (guide, other) = (article("Tripods", "tripod"), article("Legs", "leg"));
    let site = swept(&[&[
        ("/tripod-guide/", &guide),
        ("/tripod-guide/index.html", &guide),
        ("/a-b/", &guide),
        ("/a_b/", &other),
    ]]);
    assert_eq!(site.find("/Tripod_Guide.html"), "= /tripod-guide/");
    assert_eq!(site.find("/Tripod_Guide?utm_source=x"), "= /tripod-guide/?utm_source=x");
    assert_eq!(site.find("/tripod_guide.php?id=5"), "? /tripod-guide/?id=5 /tripod-guide/");
    assert_eq!(site.find("/tripod/guide/"), "= /tripod-guide/");
    assert_eq!(site.find("/AB/"), "? /a-b/ /a_b/");
}

#[test]
fn with_no_memory_a_like_name_or_title_is_only_a_candidate() {
    let page = |title| article(title, title);
    let site = swept(&[&[
        ("/blog/tripod-guide/", &page("Choosing a tripod")),
        ("/blog/part-3/", &page("Part 3")),
        ("/de/blog/stative/", &format!("<html lang=de>{}", page("Stative"))),
        ("/moved/", "<meta http-equiv=refresh content='0; url=/film/'>"),
    ]]);
    assert_eq!(site.find("/2019/tripod-guide/"), "? /blog/tripod-guide/");
    assert_eq!(site.find("/blog/tirpod-guide/"), "? /blog/tripod-guide/");
    assert_eq!(site.find_in(&site.search(), "/?p=12", "Choosing a tripod"), "? /blog/tripod-guide/");
    for unknown in ["/blog/part-4/", "/2019/stative/", "/old/moved/", "/darkroom/"] {
        assert_eq!(site.find(unknown), "", "{unknown}");
    }
}

#[test]
fn a_page_is_found_by_its_text_after_edits_and_a_second_move() {
    let edited = format!("<h1>Three legs</h1>{}{}", prose("tripod", 30..120), prose("new", 0..30));
    let days: [&[_]; 4] =
        [&[("/old/", &*article("Tripods", "tripod"))], &[], &[("/between/", &edited)], &[("/new/", &edited)]];
    assert_eq!(swept(&days[..2]).find("/old/"), "remove");
    assert_eq!(swept(&days[..3]).find("/old/"), "= /between/");
    assert_eq!([swept(&days).find("/old/"), swept(&days).find("/between/")], ["= /new/"; 2]);
}

#[test]
fn a_listing_that_shows_the_whole_post_is_not_taken_for_it() {
    let (post, listing) = (article("Tripods", "tripod"), format!("<h1>Tagged legs</h1>{}", prose("tripod", 0..120)));
    let before: &[_] = &[("/old/", &*post), ("/tag/legs/", &listing)];
    assert_eq!(swept(&[before, &[("/new/", &post), ("/tag/legs/", &listing)]]).find("/old/"), "= /new/");
    assert_eq!(swept(&[before, &[("/tag/legs/", &listing)]]).find("/old/"), "? /tag/legs/");
}

#[test]
fn a_sibling_from_the_same_template_is_not_the_deleted_page() {
    let page = |title: &str| format!("<h1>{title}</h1>{}{}", prose("form", 0..100), prose(title, 0..10));
    let [upper, lower, old_year, new_year] = ["upper", "lower", "Quiz 2019", "Quiz 2020"].map(page);
    let site = swept(&[&[("/upper/", &upper), ("/lower/", &lower)], &[("/lower/", &lower)]]);
    assert_eq!(site.find("/upper/"), "? /lower/");
    assert_eq!(swept(&[&[("/quiz/", &old_year)], &[("/next-quiz/", &new_year)]]).find("/quiz/"), "? /next-quiz/");
}

#[test]
fn a_text_that_many_pages_share_proves_nothing() {
    let page = |topic: &str| format!("<h1>{topic}</h1>{}{}", prose(topic, 0..15), prose("share", 0..200));
    let stay = ["a", "b", "c", "d", "e", "f"].map(|topic| (format!("/{topic}/"), page(topic)));
    let (old, new) = (page("raffle"), page("regatta"));
    let with = |name, html| Vec::from_iter(stay.iter().map(|(name, html)| (&**name, &**html)).chain([(name, html)]));
    assert!(!swept(&[&with("/old/", &old), &with("/new/", &new)]).find("/old/").contains("/new/"));
}

#[test]
fn a_page_in_two_places_or_in_another_language_is_not_proven() {
    let page = article("Tripods", "tripod");
    let german = format!("<html lang=de>{page}");
    assert_eq!(swept(&[&[("/old/", &page)], &[("/v2/a/", &page), ("/v3/a/", &page)]]).find("/old/"), "? /v2/a/ /v3/a/");
    assert_eq!(swept(&[&[("/old/", &format!("<html lang=en>{page}"))], &[("/neu/", &german)]]).find("/old/"), "");
}

#[test]
fn a_document_is_followed_by_its_place_although_its_text_is_new() {
    let post = |title, topic| {
        format!("<link rel=alternate type=application/json href=/wp-json/wp/v2/pages/7>{}", article(title, topic))
    };
    let before: &[_] = &[("/team/", &*post("Our team", "anna"))];
    assert_eq!(swept(&[before, &[("/people/", &post("Our team", "ben"))]]).find("/team/"), "= /people/");
    // After a migration, the number is another page's.
    assert_eq!(swept(&[before, &[("/prices/", &post("Prices", "euro"))]]).find("/team/"), "? /prices/");
}

#[test]
fn a_change_of_folder_is_proof_once_two_moves_share_it() {
    let [a, b, c] = ["a", "b", "c"].map(|topic| article(topic, topic));
    let after: &[_] = &[("/guide/a/", &*a), ("/guide/b/", &b), ("/guide/setup/", &c), ("/shop/setup/", &c)];
    assert_eq!(swept(&[&[("/docs/a/", &a)], after]).find("/docs/setup/"), "? /guide/setup/ /shop/setup/");
    let site = swept(&[&[("/docs/a/", &a), ("/docs/b/", &b)], after]);
    assert_eq!(site.find("/docs/setup/"), "= /guide/setup/");
    assert_eq!(site.find("/docs/img/unlinked.png"), "= /guide/img/unlinked.png");
    assert_eq!(site.find("/docs/darkroom/"), "");
}

#[test]
fn a_fragment_is_followed_to_its_renamed_heading_or_to_another_page() {
    let section = |id: &str, topic: &str| format!("<h2 id={id}>{}</h2>{}", id.replace('-', " "), prose(topic, 0..60));
    let page = |sections: &[(&str, &str)]| {
        sections.iter().fold("<h1>FAQ</h1>".to_owned(), |html, (id, topic)| html + &section(id, topic))
    };
    let before =
        page(&[("what-to-wear", "wear"), ("parking", "car"), ("fees", "fee"), ("dogs", "dog"), ("cats", "cat")]);
    let after = page(&[("clothes", "wear"), ("Getting_Here", "way"), ("cancellations", "cancel")]);
    let fees = format!("<h1>Fees</h1>{}", prose("fee", 0..60));
    let site = swept(&[
        &[("/faq/", &before)],
        &[("/faq/", &after), ("/visit/", &page(&[("cars", "car")])), ("/prices/", &fees)],
    ]);
    for (id, found) in [
        ("what-to-wear", "= /faq/#clothes"),
        ("getting-here", "= /faq/#Getting_Here"),
        ("parking", "= /visit/#cars"),
        ("fees", "= /prices/"),
        ("cancelations", "? /faq/#cancellations"),
        ("cancellations-2019", "? /faq/#cancellations"),
        ("dogs", ""),
    ] {
        assert_eq!(site.find(&format!("/faq/#{id}")), found, "{id}");
    }
    let split = swept(&[
        &[("/faq/", &before)],
        &[
            ("/help/", &page(&[("clothes", "wear"), ("fees", "fee"), ("dogs", "dog"), ("cats", "cat")])),
            ("/visit/", &page(&[("parking", "car")])),
        ],
    ]);
    assert_eq!(split.find("/faq/#what-to-wear"), "= /help/#clothes");
    assert_eq!(split.find("/faq/#parking"), "= /visit/#parking");
}

#[test]
fn a_like_section_that_was_there_all_along_is_not_the_lost_one() {
    let section = |id: &str| format!("<h2 id={id}>Example</h2>{}", prose("code", 0..60));
    let site = swept(&[&[("/a/", &(section("example-1") + &section("example-2")))], &[("/a/", &section("example-2"))]]);
    assert_eq!(site.find("/a/#example-1"), "");
}

#[test]
fn a_file_is_found_by_its_name_and_size_or_by_its_validator() {
    let before: &[_] = &[
        ("/a/map.pdf", "file 5000 x"),
        ("/a/form.pdf", "file 7000 y"),
        ("/a/boat.jpg", "file 9000 z"),
        ("/dot.gif", "file 43 d"),
    ];
    let after: &[_] = &[
        ("/b/map.pdf", "file 5000 new"),
        ("/c/form.pdf", "file 7100 new"),
        ("/d/yacht.jpg", "file 9000 z"),
        ("/spacer.gif", "file 43 d"),
    ];
    let site = swept(&[before, after]);
    for (dead, found) in [
        ("/a/map.pdf", "= /b/map.pdf"),
        ("/a/form.pdf", "? /c/form.pdf"),
        ("/a/boat.jpg", "= /d/yacht.jpg"),
        ("/a/boat-300x200.jpg", "= /d/yacht.jpg"),
        ("/dot.gif", "? /spacer.gif"),
        ("/up/unlinked-640x480.png", "= /up/unlinked.png"),
        ("/content/images/size/w600/2020/unlinked.png", "= /content/images/2020/unlinked.png"),
        ("/up/lost-640x480.png", ""),
        ("/film.pdf", ""),
    ] {
        assert_eq!(site.find(dead), found, "{dead}");
    }
}

#[test]
fn a_rename_is_applied_to_the_address_that_the_generator_gave() {
    let site = swept(&[&[
        ("/2020/05/new/", &article("New", "new")),
        ("/docs/v2.html", &article("Two", "two")),
        ("/else/", &article("Else", "else")),
    ]]);
    let source = |address: &str| SourceAddress { path: format!("{address}.md"), address: format!("{address}/") };
    let rename = |old, new, similarity| SourceRename {
        old: source(old),
        new: source(new),
        evidence: "renamed".into(),
        similarity,
    };
    let mut search = site.search();
    search.add_sources(["posts/new", "docs/v2", "else"].map(source).into());
    let renames =
        vec![rename("posts/first", "posts/new", 80), rename("docs/v1", "docs/v2", 80), rename("rewritten", "else", 35)];
    let deleted = vec![DeletedSource {
        address: "raffle/".into(),
        page: PageIdentity::of(&parse("/", &article("Raffle", "raffle")), None),
    }];
    search.add_history(StoreHistory { renames, deleted, ..StoreHistory::default() });
    for (dead, found) in [
        ("/2020/05/first/", "= /2020/05/new/"),
        ("/docs/v1.html", "? /docs/v2.html"),
        ("/rewritten/", "? /else/"),
        ("/raffle/", "remove"),
    ] {
        assert_eq!(site.find_in(&search, dead, "here"), found, "{dead}");
    }
}

#[test]
fn recorded_moves_are_followed_on_and_proofs_that_disagree_are_left_to_a_person() {
    let page = article("Tripods", "tripod");
    let site = swept(&[
        &[("/old/", &page), ("/second/", &article("Two", "two"))],
        &[("/new/", &page), ("/third/", &article("Two", "two"))],
    ]);
    let moved = |old: &str, new, authority| RecordedMove {
        old: old.into(),
        new: url(new),
        evidence: "known".into(),
        authority,
    };
    let mut search = site.search();
    search.add_moves([
        moved("/old/", "/unlinked/", RecordAuthority::Proof),
        moved("/first/", "/second/", RecordAuthority::Proof),
        moved("/chosen/", "/film/", RecordAuthority::OtherLink),
        moved("/here/", "/there/", RecordAuthority::Proof),
        moved("/there/", "/here/", RecordAuthority::Proof),
    ]);
    for (dead, found) in
        [("/old/", "? /new/ /unlinked/"), ("/first/", "= /third/"), ("/chosen/", "? /film/"), ("/here/", "")]
    {
        assert_eq!(site.find_in(&search, dead, "here"), found, "{dead}");
    }
}

#[test]
fn a_sweep_that_sees_the_same_changes_nothing() {
    let pages: &[_] = &[("/a/", "<h1 id=a>A</h1><p>one two three four"), ("/b.png", "file 10 x")];
    assert!(swept(&[&[], pages]).memory.is_changed);
    assert!(!swept(&[&[("/gone/", "<h1>Gone</h1>")], pages, pages]).memory.is_changed);
}

#[test]
fn a_copy_that_stood_beside_the_page_or_a_later_page_from_its_template_is_only_a_candidate() {
    let install = article("Install", "install");
    let site = swept(&[&[("/docs/install/", &install), ("/old/install/", &install)], &[("/old/install/", &install)]]);
    assert_eq!(site.find("/docs/install/"), "? /old/install/");

    let job = |title: &str| format!("<h1>{title}</h1>{}{}", prose(title, 0..60), prose("about", 0..100));
    let [accountant, cook, driver] = ["accountant", "cook", "driver"].map(job);
    let days: [&[_]; 2] =
        [&[("/accountant/", &*accountant), ("/cook/", &cook)], &[("/driver/", &*driver), ("/cook/", &cook)]];
    assert!(swept(&days).find("/accountant/").starts_with('?'));
}

#[test]
fn the_next_years_page_file_or_heading_is_only_a_candidate() {
    let schedule = |year| format!("<h1>Schedule</h1>{}{}", prose("talks", 0..80), prose(year, 0..40));
    let notes =
        |id| format!("<h1>Changes</h1><h2 id={id}>{id}</h2><p>Many bug fixes and some small improvements here.");
    let site = swept(&[
        &[("/2019/schedule/", &schedule("a")), ("/1.0/sums.txt", "file 78 a"), ("/log/", &notes("version-1-2"))],
        &[("/2020/schedule/", &schedule("b")), ("/2.0/sums.txt", "file 78 b"), ("/log/", &notes("version-1-4"))],
    ]);
    assert_eq!(site.find("/2019/schedule/"), "? /2020/schedule/");
    assert_eq!(site.find("/1.0/sums.txt"), "? /2.0/sums.txt");
    assert_eq!(site.find("/log/#version-1-2"), "? /log/#version-1-4");
}

#[test]
fn what_stood_beside_the_dead_address_is_another_thing_in_any_spelling() {
    let [a, b, camera, printer] = ["a", "b", "camera", "printer"].map(|topic| article(topic, topic));
    let both = [("/printer/faq/", &*printer), ("/photo1.jpg", "file 9000 y")];
    let before = [("/camera/a/", &*a), ("/camera/b/", &b), ("/camera/faq/", &camera), ("/photo-1.jpg", "file 5000 x")];
    let site =
        swept(&[&[&before[..], &both].concat(), &[&[("/printer/a/", &*a), ("/printer/b/", &b)][..], &both].concat()]);
    for dead in ["/camera/faq/", "/camera/faq", "/photo-1.jpg"] {
        assert!(!site.find(dead).starts_with('='), "{dead}");
    }
}

#[test]
fn a_move_that_was_undone_or_whose_page_is_another_now_is_not_proven() {
    let (tripods, cakes) = (article("Tripods", "tripod"), article("Cakes", "cake"));
    for (now, authority) in [(&tripods, RecordAuthority::Withdrawn), (&cakes, RecordAuthority::Proof)] {
        let site = swept(&[&[("/old/", &tripods)], &[("/featured/", now)]]);
        let mut search = site.search();
        search.add_moves([RecordedMove {
            old: "/old/".into(),
            new: url("/featured/"),
            evidence: String::new(),
            authority,
        }]);
        assert!(!site.find_in(&search, "/old/", "here").starts_with('='));
    }
}

#[test]
fn a_renamed_source_is_not_taken_for_a_tag_of_its_name() {
    let site = swept(&[&[("/tags/unlinked/", &article("Tagged", "tag"))]]);
    let source = |address: &str| SourceAddress { path: format!("{address}.md"), address: format!("{address}/") };
    let (old, new, mut search) = (source("posts/legs"), source("posts/unlinked"), site.search());
    search.add_sources(vec![new.clone()]);
    let renames = vec![SourceRename { old, new, evidence: "renamed".into(), similarity: 100 }];
    search.add_history(StoreHistory { renames, ..StoreHistory::default() });
    assert!(!site.find_in(&search, "/tags/legs/", "here").starts_with('='));
    assert!(!site.find_in(&search, "/posts/legs/", "here").starts_with("= /tags"));
}
