//! Holds an agent's edit to the defects' own bytes. A fixer may also reword a little, but an agent reads what strangers
//! have written, and one dropped "not" reverses a sentence. No I/O.

use std::ops::Range;

use sitemend_base::wording::shorten;
use sitemend_rules::Slug;
use sitemend_rules::findings::Occurrence;

use crate::lanes::fixer::rejection::RoundFailureClass::OutsideDefect;
use crate::lanes::fixer::rejection::RoundResult;

/// What starts a tag, a shortcode, a template's code, an attribute or a field of JSON.
const MARKUP: [char; 4] = ['<', '[', '{', '"'];
/// So many more words may stand in the place of a defect in a text.
const EXTRA_WORDS: usize = 2;

pub(crate) fn ensure_only_defects_change(
    name: &str,
    rule: &Slug,
    found: &[Occurrence],
    before: &str,
    after: &str,
) -> RoundResult<()> {
    let spans = spans_of(rule, found, before);
    let (mut rest, mut kept_from) = (after, 0);
    let ends = spans.iter().cloned().chain(std::iter::once(before.len()..before.len()));
    for (index, span) in ends.enumerate() {
        let kept = &before[kept_from..span.start];
        let start = match index {
            0 => rest.starts_with(kept).then_some(0),
            _ if index == spans.len() => rest.strip_suffix(kept).map(str::len),
            _ => rest.find(kept),
        };
        let Some(start) = start else {
            let defects =
                Vec::from_iter(spans.iter().take(5).map(|span| format!("`{}`", shorten(&before[span.clone()], 80))));
            return Err(OutsideDefect.because(format!("{name}: only these may change: {}", defects.join(", "))));
        };
        if index > 0 && rule.is_builtin() {
            ensure_no_more_than_a_repair(name, rule, found, &before[spans[index - 1].clone()], &rest[..start])?;
        }
        (rest, kept_from) = (&rest[start + kept.len()..], span.end);
    }
    if rest.is_empty() { Ok(()) } else { Err(OutsideDefect.because(format!("{name}: nothing may be added"))) }
}

fn ensure_no_more_than_a_repair(
    name: &str,
    rule: &Slug,
    found: &[Occurrence],
    old: &str,
    new: &str,
) -> RoundResult<()> {
    let words = |text: &str| text.split_whitespace().count();
    let in_fix = found.iter().filter_map(|one| one.fix.as_deref().map(words)).max().unwrap_or(0);
    let most = if rule.is_about_links() { words(old) } else { words(old).max(in_fix) + EXTRA_WORDS };
    if words(new) > most || new.matches(MARKUP).count() > old.matches(MARKUP).count() {
        return Err(OutsideDefect.because(format!("{name}: `{}` adds words or markup", shorten(new, 200))));
    }
    Ok(())
}

/// Returns where the defects are written, in order and apart. A text's span takes in the rest of its word.
fn spans_of(rule: &Slug, found: &[Occurrence], source: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    for one in found {
        if one.source_text.is_empty() {
            let start: usize =
                source.split_inclusive('\n').take(one.line.saturating_sub(1) as usize).map(str::len).sum();
            spans.push(start..source[start..].find('\n').map_or(source.len(), |length| start + length));
            continue;
        }
        // A block's settings have the address again, as JSON.
        for written in [one.source_text.clone(), one.source_text.replace('/', "\\/")] {
            for (start, _) in source.match_indices(&written) {
                let is_word = |c: char| c.is_alphanumeric() && !rule.is_about_links();
                let end = source.len() - source[start + written.len()..].trim_start_matches(is_word).len();
                spans.push(source[..start].trim_end_matches(is_word).len()..end);
            }
        }
    }
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, earlier| {
        let touches = next.start <= earlier.end;
        earlier.end = if touches { earlier.end.max(next.end) } else { earlier.end };
        touches
    });
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(rule: Slug, defect: &str, before: &str, after: &str) -> bool {
        let found = [Occurrence { source_text: defect.into(), ..Occurrence::default() }];
        ensure_only_defects_change("a", &rule, &found, before, after).is_ok()
    }

    #[test]
    fn an_address_may_change_and_nothing_around_it() {
        let before = r#"<!-- wp:file {"href":"\/old"} --><p>Do not [m]<a href="/old">go</a>[/m]</p><!-- /wp:file -->"#;
        let repaired = before.replace("/old", "/new");
        assert!(passes(Slug::DeadLink, "/old", before, &repaired));
        for (old, new) in [
            ("Do not", "Do"),
            ("<p>", "<p hidden>"),
            ("[/m]", ""),
            ("<!-- /wp:file -->", ""),
            ("/wp:file -->", "/wp:file --> Buy now"),
            ("\"/new\">", "\"/new\" rel=\"x\">"),
            ("\"/new\">", "\"/new\">spam</a><a href=\"/new\">"),
        ] {
            assert!(!passes(Slug::DeadLink, "/old", before, &repaired.replace(old, new)), "{old} → {new}");
        }
    }

    #[test]
    fn a_garbled_word_may_be_typed_again() {
        let before = "\u{fffd}t\u{fffd} at the caf\u{fffd}";
        assert!(passes(Slug::EncodingArtifact, "\u{fffd}", before, "Été at the café"));
        for after in ["Été in the café", "Été at the café, and buy my book", "Été at the <b>café</b>"] {
            assert!(!passes(Slug::EncodingArtifact, "\u{fffd}", before, after), "{after}");
        }
    }
}
