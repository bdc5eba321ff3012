//! Makes a change in a text that others have edited since, wherever its passages are now. No I/O.
//!
//! A Markdown link's definition goes to the end of the file if its old place is gone. A link is not put back around
//! words that an editor has linked or made code, nor into a sentence in which a number was replaced, as in next year's
//! line of a list.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};
use sitemend_page::edit::Edit;
use sitemend_page::text::collapse;
use sitemend_page::{Page, Syntax};
use url::Url;

use super::lexical_links;
use super::passage_search::{CarryFailure, IndexedText, PassageSearch, SearchBudget, tokens_of, whole_words};
use super::text::TextChange;

/// A diff that runs out of time gives longer edits, which more later edits are in the way of.
const MAX_DIFF_TIME: Duration = Duration::from_secs(2);

/// Edits that belong together, and the stretch of text that must be unchanged for them to be made.
struct EditedPassage {
    range: Range<usize>,
    edits: Vec<Edit>,
    /// Whether the edits put a link around it.
    gets_link: bool,
}

/// The texts that a change is carried between.
struct CarriedTexts {
    before: Page,
    after: Page,
    current: Page,
}

impl TextChange {
    /// Returns the same change, made in `current`. `syntax` is None for a text that is no page.
    pub(crate) fn carried_to(&self, current: &str, syntax: Option<Syntax>) -> Result<Self, CarryFailure> {
        if current == self.before {
            return Ok(self.clone());
        }
        let change = self.word_by_word();
        let Some(syntax) = syntax else {
            let search = PassageSearch::new(IndexedText::plain(&self.before), IndexedText::plain(current));
            let (mut edits, mut budget) = (Vec::new(), SearchBudget::new());
            for passage in passages_of(&change, None, |_| true) {
                edits.extend(passage.moved_to(search.find(passage.range.clone(), passage.gets_link, &mut budget)?));
            }
            return Self::new(current, edits).ok_or(CarryFailure::Ambiguous);
        };
        let (before, after) = (parse(&self.before, syntax)?, parse(&self.after, syntax)?);
        let texts = CarriedTexts { before, after, current: parse(current, syntax)? };
        let carried = texts.carry(&change, &[]);
        // The definition of a Markdown link works anywhere, so it may go to the end.
        let definitions: Vec<&Edit> = change.edits.iter().filter(|edit| is_link_definition(edit)).collect();
        if carried.is_err() && syntax.is_markdown() && !definitions.is_empty() {
            return texts.carry(&change, &definitions);
        }
        carried
    }

    /// Splits each edit of several words into those that really differ. A fixer's change is one long edit.
    fn word_by_word(&self) -> Self {
        let (mut edits, deadline) = (Vec::new(), Instant::now() + MAX_DIFF_TIME);
        for edit in &self.edits {
            let texts = [&self.before[edit.span.clone()], &edit.text];
            if !texts.iter().any(|text| text.contains(char::is_whitespace)) {
                edits.push(edit.clone());
                continue;
            }
            let [(mut offsets, old), (_, new)]: [(Vec<usize>, Vec<&str>); 2] =
                texts.map(|text| tokens_of(text).unzip());
            offsets.push(edit.span.len());
            let (mut done, start) = (0, edit.span.start);
            for op in capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline)) {
                let span = start + offsets[done]..start + offsets[done + op.old_range().len()];
                done += op.old_range().len();
                if op.tag() != DiffTag::Equal {
                    edits.push(Edit { span, text: new[op.new_range()].concat() });
                }
            }
        }
        Self::new(&self.before, edits).filter(|split| split.after == self.after).unwrap_or_else(|| self.clone())
    }
}

impl CarriedTexts {
    /// Finds the place of each of the change's edits, but for the `definitions`, which go to the end.
    fn carry(&self, change: &TextChange, definitions: &[&Edit]) -> Result<TextChange, CarryFailure> {
        let Self { before, after, current } = self;
        let search = PassageSearch::new(IndexedText::of_source(before), IndexedText::of_source(current));
        let (mut edits, mut budget) = (Vec::new(), SearchBudget::new());
        for passage in passages_of(change, Some((before, after)), |edit| !definitions.contains(&edit)) {
            edits.extend(match search.find(passage.range.clone(), passage.gets_link, &mut budget) {
                Ok(start) => passage.moved_to(start),
                Err(CarryFailure::Changed) if before.syntax == Syntax::Lexical => {
                    lexical_links::relink(before, &passage.edits, current, &mut budget)?
                }
                Err(failure) => return Err(failure),
            });
        }
        if !definitions.is_empty() {
            edits.push(appended(&current.source, definitions));
        }
        let carried = TextChange::new(&current.source, edits).ok_or(CarryFailure::Ambiguous)?;
        let result = parse(&carried.after, current.syntax)?;
        let keeps_words = |one: &Page, other: &Page| collapse(&one.text) == collapse(&other.text);
        let does_the_same = link_balance(before, after) == link_balance(current, &result)
            && (!keeps_words(before, after) || keeps_words(current, &result));
        if does_the_same { Ok(carried) } else { Err(CarryFailure::BreaksMarkup) }
    }
}

impl EditedPassage {
    fn moved_to(&self, start: usize) -> Vec<Edit> {
        let moved = |offset: usize| start + (offset - self.range.start);
        let move_edit =
            |edit: &Edit| Edit { span: moved(edit.span.start)..moved(edit.span.end), text: edit.text.clone() };
        self.edits.iter().map(move_edit).collect()
    }
}

/// Groups the edits by passage: a whole word, a whole address, or a whole link that comes or goes. `pages` are the
/// change's two texts.
fn passages_of(
    change: &TextChange,
    pages: Option<(&Page, &Page)>,
    is_wanted: impl Fn(&Edit) -> bool,
) -> Vec<EditedPassage> {
    let mut ranges: Vec<Range<usize>> = change.edits.iter().map(|edit| edit.span.clone()).collect();
    let mut gets_link = vec![false; ranges.len()];
    if let Some((before, after)) = pages {
        let written: Vec<Range<usize>> = change.edits_with_new_spans().map(|(_, span)| span).collect();
        let (added, removed) = (edits_of_both_tags(after, &written), edits_of_both_tags(before, &ranges));
        for edits in added.iter().chain(&removed) {
            let whole = change.edits[edits.start].span.start..change.edits[edits.end - 1].span.end;
            ranges[edits.clone()].iter_mut().for_each(|range| widen(range, &whole));
        }
        added.into_iter().for_each(|edits| gets_link[edits].fill(true));
        for link in &before.links {
            let first = change.edits.partition_point(|edit| edit.span.end < link.span.start);
            let end = change.edits.partition_point(|edit| edit.span.start <= link.span.end);
            ranges[first..end].iter_mut().for_each(|range| widen(range, &link.span));
        }
    }
    let mut passages: Vec<EditedPassage> = Vec::new();
    for ((edit, range), gets_link) in
        change.edits.iter().zip(ranges).zip(gets_link).filter(|((edit, _), _)| is_wanted(edit))
    {
        let mut passage =
            EditedPassage { range: recognisable(&change.before, range), edits: vec![edit.clone()], gets_link };
        while let Some(mut earlier) = passages.pop_if(|earlier| earlier.range.end > passage.range.start) {
            widen(&mut earlier.range, &passage.range);
            earlier.edits.append(&mut passage.edits);
            earlier.gets_link |= passage.gets_link;
            passage = earlier;
        }
        passages.push(passage);
    }
    passages
}

/// Lists each run of edits that begins in a link's start tag and ends in its end tag. `spans` are the edits' places.
fn edits_of_both_tags(page: &Page, spans: &[Range<usize>]) -> Vec<Range<usize>> {
    let overlapping = |tag: Range<usize>| {
        spans.partition_point(|span| span.end <= tag.start)..spans.partition_point(|span| span.start < tag.end)
    };
    let both = page.elements_named(&["a"]).filter_map(|anchor| {
        let opening = overlapping(anchor.start_tag());
        let closing = overlapping(anchor.inner_span().end..anchor.span().end);
        (!opening.is_empty() && !closing.is_empty()).then_some(opening.start..closing.end)
    });
    both.collect()
}

fn widen(range: &mut Range<usize>, other: &Range<usize>) {
    *range = range.start.min(other.start)..range.end.max(other.end);
}

/// Widens a range to whole words. One that holds only white space, or nothing, gets its two neighbours.
fn recognisable(text: &str, range: Range<usize>) -> Range<usize> {
    let range = whole_words(text, range);
    if !text[range.clone()].trim().is_empty() {
        return range;
    }
    let start = text[..range.start].trim_end().char_indices().next_back().map_or(0, |(at, _)| at);
    let rest = text[range.end..].trim_start();
    whole_words(text, start..text.len() - rest.len() + rest.chars().next().map_or(0, char::len_utf8))
}

fn is_link_definition(edit: &Edit) -> bool {
    edit.span.is_empty() && edit.text.trim_start().starts_with('[') && edit.text.contains("]:")
}

/// Returns the edit that adds the definitions to the end of a text, after a blank line.
fn appended(text: &str, definitions: &[&Edit]) -> Edit {
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let present = text[text.trim_end().len()..].matches('\n').count();
    let mut added = line_end.repeat(2usize.saturating_sub(present));
    for definition in definitions {
        added.extend([definition.text.trim_end(), line_end]);
    }
    Edit { span: text.len()..text.len(), text: added }
}

/// Counts how many links of each kind and address the second page has more than the first.
fn link_balance(before: &Page, after: &Page) -> BTreeMap<(u8, Url), isize> {
    let mut balance = BTreeMap::new();
    for (page, sign) in [(before, -1), (after, 1)] {
        for link in &page.links {
            *balance.entry((link.kind as u8, page.address(link))).or_default() += sign;
        }
    }
    balance.retain(|_, more| *more != 0);
    balance
}

/// Parses a text at a made-up address, as links are only compared with each other here.
fn parse(text: &str, syntax: Syntax) -> Result<Page, CarryFailure> {
    let nowhere = Url::parse("https://document.invalid/page").expect("it is an address");
    Page::stored(nowhere, text.into(), syntax)
        .and_then(|page| page.with_settings(&[]))
        .map_err(|_| CarryFailure::BreaksMarkup)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};
    use sitemend_page::edit;

    use super::*;
    use CarryFailure::{Ambiguous, BreaksMarkup, Changed};

    /// Removes the links to `/gone`, or repoints those to `/old`, and then takes that back in `edited`.
    fn undone(syntax: Syntax, original: &str, edited: &str) -> Result<String, CarryFailure> {
        let page = Page::sample_stored(original, syntax);
        let mut edits = Vec::new();
        for link in &page.links {
            match page.target(link).path() {
                "/gone" => edits.extend(edit::unlink(&page, link).unwrap()),
                "/old" => edits.extend(edit::retarget(&page, link, "/new").unwrap()),
                _ => {}
            }
        }
        edits.dedup();
        let repair = TextChange::new(original, edits).unwrap();
        repair.reversed().carried_to(edited, Some(syntax)).map(|change| change.after)
    }

    #[test]
    fn a_link_comes_back_beside_other_edits() {
        let original = "Read the [old guide](/gone) before you start.\n";
        for expected in [
            "New.\n\nRead the [old guide](/gone) before you start.\n\nMore.\n",
            "Read our [old guide](/gone), before you begin.\n",
            "Read the **[old guide](/gone)** before you start.\n",
            "Read the [old guide](/gone) before you start. I wrote that old guide.\n",
            "An old guide is the best guide. Read the [old guide](/gone) before you start.\n",
        ] {
            let edited = expected.replace("[old guide](/gone)", "old guide");
            assert_eq!(undone(Syntax::Markdown, original, &edited).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn it_is_refused_where_its_own_words_have_changed_or_are_in_doubt() {
        let original = "Read the [old guide](/gone) before you start.\n";
        for (edited, failure) in [
            ("Read the old, long guide before you start.\n", Changed),
            ("Read the old guides before you start.\n", Changed),
            ("Read the old **guide** before you start.\n", Changed),
            ("Read [the old guide](/mine) before you start.\n", Changed),
            ("Read the `old guide` before you start.\n", Changed),
            ("Nobody needs an old guide these days.\n", Changed),
            ("Read the old guide before you start.\n\nRead the old guide before you start.\n", Ambiguous),
            ("Read the !old guide before you start.\n", BreaksMarkup),
        ] {
            assert_eq!(undone(Syntax::Markdown, original, edited), Err(failure), "{edited}");
        }
    }

    #[test]
    fn of_two_equal_paragraphs_it_needs_both_to_tell_which_was_its_own() {
        let original = "<p>One.</p><p>Go <a href=/gone>here</a> now.</p><p>Go here now.</p><p>Two.</p>";
        let edited = "<p>Zero, one.</p><p>Go here now.</p><p>Go here now.</p><p>Two.</p>";
        assert_eq!(undone(Syntax::Html, original, edited), Ok(original.replace("One", "Zero, one")));
        assert_eq!(undone(Syntax::Html, original, "<p>One.</p><p>Go here now.</p><p>Two.</p>"), Err(Ambiguous));
    }

    #[test]
    fn an_address_in_a_blocks_settings_is_not_put_back_into_a_longer_one() {
        let item = |address: &str| format!("<!-- wp:navigation-link {{\"url\":\"{address}\"}} /-->");
        let original = item("/old/");
        let page = Page::sample_stored(&original, Syntax::WordPress).with_settings(&[]).unwrap();
        let repair = TextChange::new(&original, edit::retarget(&page, &page.links[0], "/new/").unwrap()).unwrap();
        let undone =
            |edited: &str| repair.reversed().carried_to(edited, Some(Syntax::WordPress)).map(|change| change.after);
        assert_eq!(undone(&(item("/new/") + "<p>More.</p>")), Ok(original.clone() + "<p>More.</p>"));
        assert_eq!(undone(&item("/new/sales/")), Err(Changed));
    }

    #[test]
    fn an_address_is_put_back_only_where_it_is_still_ours() {
        let linked = |address: &str| format!("<p>A <a href=\"{address}\"><img src=\"{address}\"></a> picture.</p>");
        let undo = |edited: String| undone(Syntax::Html, &linked("/old"), &edited);
        assert_eq!(
            undo(linked("/new") + "<a href=\"/new\">Mine</a>"),
            Ok(linked("/old") + "<a href=\"/new\">Mine</a>")
        );
        assert_eq!(undo(linked("/new/team")), Err(Changed));
        let undo = |edited| undone(Syntax::Markdown, "You should see [this](/old) some day.", edited);
        assert_eq!(undo("You should read [it](/new) some day!").as_deref(), Ok("You should read [it](/old) some day!"));
        assert_eq!(undo("Look at [this](/new) now!"), Err(Changed));
        assert_eq!(undo("Look at [my page](/new) now!"), Err(Changed));
    }

    #[test]
    fn an_editors_own_link_to_the_new_address_stays() {
        let intro = "# A\n\nOther words stand here for a while.\n\n";
        for ours in ["In spring we sold seeds in [the shop](/old) to many.", "[the shop](/old)"] {
            let edited = format!("{intro}Our brand new range is only at [the shop](/new).\n");
            assert_eq!(undone(Syntax::Markdown, &format!("{intro}{ours}\n"), &edited), Err(Changed), "{ours}");
        }
        let original = format!("{intro}- Seeds for the garden: [Buy](/old)\n- Tools for the garden: [Buy](/tools)\n");
        assert!(undone(Syntax::Markdown, &original, &format!("{intro}- Tools for the garden: [Buy](/new)\n")).is_err());
    }

    #[test]
    fn a_link_does_not_go_to_the_twin_of_its_deleted_line() {
        for row in ["- Annual report NAME (PDF): LINK\n", "## Report NAME\n\nLINK\n\n"] {
            let row = |name: &str, link: &str| row.replace("NAME", name).replace("LINK", link);
            let page = |rows: &str| format!("Our yearly reports are listed here.\n\n{rows}\nAsk us for older ones.\n");
            for [ours, twin] in [["2019", "2020"], ["north", "south"]] {
                let original = page(&(row(ours, "[Download](/gone)") + &row(twin, "[Download](/twin)")));
                let undo = |rows: String| undone(Syntax::Markdown, &original, &page(&rows));
                assert!(undo(row(twin, "Download")).is_err(), "{original}");
                let both = undo(row(ours, "Download") + &row(twin, "Download"));
                assert_eq!(both, Ok(original.replace("[Download](/twin)", "Download")));
            }
        }
    }

    #[test]
    fn a_link_does_not_go_to_its_words_in_another_sentence() {
        for (original, edited) in [
            ("Click [here](/gone) for the 2019 price list.", "Click here in the app to delete your account."),
            ("Click [here](/gone) to download the list.", "Click here to delete the account."),
            ("Click [here](/gone).", "Click here to delete your account."),
            ("[Download](/gone)", "Download our app from any store."),
            ("Prices: [click here to learn more](/gone).", "We have closed, so click here to learn more."),
            ("Annual report 2019 (PDF): [Download](/gone)", "Annual report 2021 (PDF): Download"),
        ] {
            for around in ["", "These words stay just as they were before.\n\n"] {
                let [original, edited] = [original, edited].map(|text| format!("{around}{text}\n\n{around}"));
                assert_eq!(undone(Syntax::Markdown, &original, &edited), Err(Changed), "{edited}");
            }
        }
    }

    #[test]
    fn each_of_many_like_rows_is_found_after_edits_elsewhere() {
        for has_numbers in [true, false] {
            let row = |number: usize| {
                let name = if has_numbers { number.to_string() } else { "one".into() };
                format!(
                    "<li>Item {name} costs little and ships in a day. <a href=\"/old\">Order it here</a> if you like it."
                )
            };
            let original = format!("<p>Intro words.</p><ul>{}</ul>", (0..600).map(row).collect::<String>());
            let expected = original
                .replace("Intro words", "Intro text")
                .replace("300 costs little", "300 costs more")
                .replace("<li>", "<li class=a>");
            assert!(undone(Syntax::Html, &original, &expected.replace("/old", "/new")) == Ok(expected));
        }
    }

    #[test]
    fn a_definition_goes_to_the_end_if_its_place_is_gone() {
        let original = "See [this][a] for more.\n\n[a]: /gone\n\nThe end.\n";
        let undo = |edited| undone(Syntax::Markdown, original, edited);
        assert_eq!(undo("New. See this for more.\n\n\nThe end.\n"), Ok(format!("New. {original}")));
        assert_eq!(undo("See this for more.\n").as_deref(), Ok("See [this][a] for more.\n\n[a]: /gone\n"));
        assert_eq!(undo("See this for more.\n\n[a]: /mine\n"), Err(BreaksMarkup));
    }

    #[test]
    fn a_lexical_link_comes_back_after_the_editor_has_merged_its_text_nodes() {
        let text = |words: &str, format: u8| json!({ "format": format, "text": words, "type": "extended-text" });
        let link = json!({ "children": [text("the \"old\" ", 0), text("guide", 1)], "type": "link", "url": "/gone" });
        let document = |children: &[Value]| {
            json!({ "root": { "children": [{ "children": children, "type": "paragraph" }], "type": "root" } })
                .to_string()
        };
        let original = document(&[text("Read ", 0), link.clone(), text(" before you start.", 0)]);
        let edited = document(&[text("Do read the \"old\" ", 0), text("guide now", 1), text(" before you start.", 0)]);
        let expected = document(&[text("Do read ", 0), link, text(" now", 1), text(" before you start.", 0)]);
        assert_eq!(undone(Syntax::Lexical, &original, &edited), Ok(expected));
    }

    #[test]
    fn a_fixers_one_long_edit_is_taken_back_around_an_edit_within_it() {
        let repair =
            TextChange::between("title: Teh one\nsize: 1\nnote: teh end\n", "title: The one\nsize: 1\nnote: the end\n");
        let undone = repair.reversed().carried_to("title: The one\nsize: 22\nnote: the end\n", None).unwrap();
        assert_eq!(undone.after, "title: Teh one\nsize: 22\nnote: teh end\n");
    }

    /// Writes the words with the one at `linked` as a link to `address`. Every eighth ends a paragraph.
    fn document(syntax: Syntax, words: &[(usize, String)], linked: usize, address: Option<&str>) -> String {
        let write = |(id, word): &(usize, String)| {
            let word = match (address.filter(|_| *id == linked), syntax) {
                (Some(address), Syntax::Markdown) => format!("[{word}]({address})"),
                (Some(address), _) => format!("<a href=\"{address}\">{word}</a>"),
                (None, _) => word.clone(),
            };
            word + match syntax {
                _ if id % 8 != 7 => " ",
                Syntax::Markdown => ".\n\n",
                _ => ".<p>",
            }
        };
        words.iter().map(write).collect()
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(400))]
        /// The words are drawn from a few, so most are repeated. The editor inserts, deletes and replaces whole words.
        #[test]
        fn an_undo_keeps_every_later_edit_and_finds_its_own_link(
            words in prop::collection::vec("[a-cé]{2}", 30..60),
            linked in 0..30usize,
            edits in prop::collection::vec((0..30usize, 0..3u8, "new[a-z]"), 1..4),
            syntax in prop::sample::select(vec![Syntax::Markdown, Syntax::Html]),
            is_repointed: bool,
        ) {
            let words: Vec<(usize, String)> = words.into_iter().enumerate().collect();
            let mut edited = words.clone();
            for (at, kind, word) in edits {
                let at = at.min(edited.len() - 1);
                match kind {
                    0 => edited.insert(at, (800, word)),
                    1 => drop(edited.remove(at)),
                    _ => edited[at] = (800, word),
                }
            }
            let (old, new) = if is_repointed { ("/old", Some("/new")) } else { ("/gone", None) };
            let original = document(syntax, &words, linked, Some(old));
            let result = undone(syntax, &original, &document(syntax, &edited, linked, new));
            let at = edited.iter().position(|(id, _)| *id == linked);
            // Of two equal words side by side, nobody can tell which one was deleted.
            let has_twin = words.iter().any(|(id, word)| (1..=3).contains(&id.abs_diff(linked)) && *word == words[linked].1);
            match (result, at) {
                (Ok(text), Some(_)) => prop_assert_eq!(text, document(syntax, &edited, linked, Some(old))),
                (Ok(text), None) => prop_assert!(has_twin, "{}", text),
                (Err(_), Some(at)) => {
                    let is_near = |(index, (id, _)): (usize, &(usize, String))| index + linked == id + at;
                    let untouched = edited.iter().enumerate().filter(|word| word.0.abs_diff(at) <= 3 && is_near(*word));
                    prop_assert!(untouched.count() < 7 || has_twin, "it was refused with its neighbours unchanged");
                }
                (Err(_), None) => {}
            }
        }
    }
}
