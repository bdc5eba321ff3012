//! Shows what is suggested for links.

use std::borrow::Cow;
use std::io::{self, Write};

use sitemend_base::wording::{count, printable, short_address, shorten};
use sitemend_heal::candidates::{CandidateOffer, OfferPreview};
use sitemend_rules::suggestions::{CandidateKind, Suggestions};

use crate::formats::human::{BOLD, DIM, GOOD};

/// A command names so many bugs by their ids, and no more.
const MAX_IDS: usize = 10;
/// So many of one cause's offers are listed.
const OFFERS_SHOWN: usize = 3;
const TEXT_LENGTH: usize = 200;

fn shown(text: &str) -> String {
    printable(&shorten(text, TEXT_LENGTH)).into_owned()
}

/// Lists the numbered candidates, and any suggestion to remove the link.
pub(crate) fn write_suggestions(
    suggestions: &Suggestions,
    preview: &OfferPreview,
    site: &str,
    indent: &str,
    out: &mut dyn Write,
) -> io::Result<()> {
    for (index, candidate) in suggestions.candidates.iter().take(Suggestions::MAX_CANDIDATES).enumerate() {
        let label = if candidate.kind == CandidateKind::Proven { "proven" } else { "candidate" };
        let address = printable(short_address(candidate.url.as_str(), site));
        let title =
            if candidate.title.is_empty() { String::new() } else { format!(" \"{}\"", shown(&candidate.title)) };
        let (number, evidence) = (index + 1, shown(&candidate.evidence));
        writeln!(out, "{indent}{number}. {GOOD}{address}{GOOD:#}{title} {DIM}({label}: {evidence}){DIM:#}")?;
        if let Some(words) = preview.first_words(index) {
            writeln!(out, "{indent}   {}", printable(words))?;
        }
    }
    suggestions.removal.iter().try_for_each(|why| writeln!(out, "{indent}Removal is suggested: {}", shown(why)))
}

/// Lists the offers of one cause, each with the command that follows it.
pub(crate) fn write_offers(
    offers: &[CandidateOffer],
    is_untried: bool,
    site: &str,
    out: &mut dyn Write,
) -> io::Result<()> {
    for offer in offers.iter().take(OFFERS_SHOWN) {
        if offers.len() > 1 {
            let ids = offer.bug_ids();
            let others = if ids.len() > 1 { format!(" and {}", count(ids.len() - 1, "other")) } else { String::new() };
            writeln!(out, "  For #{}{others}:", ids[0])?;
        }
        write_suggestions(&offer.suggestions, &OfferPreview::default(), site, "  ", out)?;
        if is_untried && offer.suggestions.proven().is_some() {
            writeln!(out, "  `sitemend heal` repairs it without asking you to choose.")?;
        } else {
            write_command(offer, offers.len() == 1, site, "  ", out)?;
        }
    }
    if let Some(next) = offers.get(OFFERS_SHOWN) {
        writeln!(out, "  For the others: sitemend bugs accept -i --target {}", target_argument(next, site))?;
    }
    Ok(())
}

/// Gives the command that does what the offer suggests first. `is_only` tells that its cause has no other offer.
pub(crate) fn write_command(
    offer: &CandidateOffer,
    is_only: bool,
    site: &str,
    indent: &str,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (ids, target) = (offer.bug_ids(), target_argument(offer, site));
    let first = offer.suggestions.candidates.first();
    let (which, reach) = if ids.len() <= MAX_IDS {
        (ids.iter().map(|id| format!("{id} ")).collect(), "")
    } else if is_only && first.is_none_or(|first| first.kind != CandidateKind::Archived) {
        (String::new(), " on every page")
    } else {
        return writeln!(out, "{indent}To decide: sitemend bugs accept -i --target {target}");
    };
    let what = if offer.suggestions.candidates.len() > 1 { "the first" } else { "it" };
    match first {
        Some(_) => writeln!(out, "{indent}To accept {what}{reach}: sitemend bugs accept {which}--target {target}"),
        None => writeln!(out, "{indent}To remove it{reach}: sitemend bugs fix {which}--target {target} --unlink"),
    }
}

/// Spells the offer's target for a command that a person will paste into a shell.
fn target_argument(offer: &CandidateOffer, site: &str) -> String {
    // `--target` would take a path that starts with two slashes for a host.
    let short = Some(short_address(&offer.target, site)).filter(|short| !short.starts_with("//"));
    shell_word(&printable(short.unwrap_or(&offer.target))).into_owned()
}

fn shell_word(text: &str) -> Cow<'_, str> {
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "/:.-_%@+,=".contains(c)) {
        return text.into();
    }
    // In fish, a backslash acts even between single quotes.
    let escaped = |c: char| if matches!(c, '\'' | '\\') { format!("'\\{c}'") } else { c.into() };
    format!("'{}'", text.chars().map(escaped).collect::<String>()).into()
}

/// Shows an offer as a question. It has its number among so many in all.
pub fn write_question(
    offer: &CandidateOffer,
    preview: &OfferPreview,
    (number, total): (usize, usize),
    site: &str,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (cause, pages) = (shorten(&offer.cause, 2 * TEXT_LENGTH), offer.bug_ids().len());
    writeln!(out, "\n{DIM}[{number}/{total}]{DIM:#} {BOLD}{cause}{BOLD:#} {DIM}{}{DIM:#}", offer.rule)?;
    let others = if pages > 1 { format!(" and {}", count(pages - 1, "other page")) } else { String::new() };
    write!(out, "  On {}{others}", shown(&offer.links[0].page))?;
    if let Some(sentence) = &preview.sentence {
        let [before, link, after] = [&sentence.before, &sentence.link, &sentence.after].map(|part| printable(part));
        write!(out, ":\n     {before}{BOLD}[{link}]{BOLD:#}{after}")?;
    }
    writeln!(out)?;
    write_suggestions(&offer.suggestions, preview, site, "  ", out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_stays_one_word_of_a_command() {
        assert_eq!(shell_word("/old-page_1/caf%C3%A9.html"), "/old-page_1/caf%C3%A9.html");
        assert_eq!(shell_word("/a?b=$(id)&c=it's\\"), r"'/a?b=$(id)&c=it'\''s'\\''");
    }
}
