//! `dead-link`: a link whose target is known to be dead. Whoever asked the target supplies that fact.

use std::sync::Arc;

use sitemend_base::mistyped_address::{is_mistyped, starts_with_host};
use sitemend_base::wording::shorten;
use sitemend_page::edit::EditResult;
use sitemend_page::{Link, LinkKind, Notation, Page, Syntax, edit};
use url::Url;

use crate::RuleOutcome;
use crate::builtin::link_spelling::{names_its_host, retargeted};
use crate::builtin::{BuiltinRule, RepairMethod, RuleContext, RuleSubject, WordAllowance};
use crate::findings::Occurrence;
use crate::suggestions::Suggestions;

pub(crate) static RULE: BuiltinRule = BuiltinRule {
    name: "dead-link",
    aliases: "broken-link bad-link link-rot link-dead link-broken dead-url broken-url 404 404-link",
    check,
    subject: RuleSubject::LinkTarget,
    repair: RepairMethod::Edit,
    depends_on_headers: false,
    word_allowance: WordAllowance::for_links,
    guard_advice: "check each draft's links with `sitemend lint`, or the daemon's `lint` route, \
        and add a redirect whenever a page moves",
};

/// Why an image, a stylesheet or a script is dead although its address answers.
pub const PAGE_FOR_FILE: &str = "the address answers with a web page, and not with the file";
pub const MISSING_SYMBOL: &str = "the SVG file has no such symbol";

#[derive(Clone, Debug)]
pub struct DeadTarget {
    /// Why the target is dead, such as "404 Not Found".
    pub reason: String,
    pub hint: Option<String>,
    pub remedy: LinkRemedy,
    pub suggestions: Option<Arc<Suggestions>>,
}

impl DeadTarget {
    pub fn new(reason: impl Into<String>, remedy: LinkRemedy) -> Self {
        Self { reason: reason.into(), hint: None, remedy, suggestions: None }
    }
}

/// A link in a source that names a missing file or id. Its address in a browser says nothing.
#[derive(Clone, Debug)]
pub struct DeadSourceLink {
    pub target: DeadTarget,
    /// What to write instead, in the link's own style, where that is proven.
    pub correction: Option<String>,
}

/// What the healer has proven that it may do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LinkRemedy {
    None,
    Unlink,
    /// A person has ordered the removal, so a menu item, a button or a picture may lose its link too.
    UnlinkOnOrder,
    Retarget(Url),
}

fn check(context: &RuleContext, outcome: &mut RuleOutcome) {
    let RuleContext { page, facts, settings, .. } = *context;
    let undefined = page.notated_links.iter().filter(|link| link.notation == Notation::UndefinedReference);
    let hint = |link: &Link| facts.reference_hints.get(&link.span.start).cloned();
    outcome
        .occurrences
        .extend(undefined.map(|link| Occurrence { hint: hint(link), ..undefined_reference(page, link) }));
    for link in page.all_links().take_while(|_| !facts.dead_source_links.is_empty()) {
        let Some(dead) = facts.dead_source_links.get(&link.span.start) else { continue };
        let found = with_verdict(Occurrence::at_link(page, link, String::new()), link.kind, &dead.target);
        outcome.occurrences.push(match &dead.correction {
            Some(new) => retargeted(found, page, link, new.clone()),
            None => found,
        });
    }
    if facts.dead_targets.is_empty() {
        return;
    }
    for link in &page.links {
        let whole = facts.dead_targets.get(page.target(link).as_str());
        let exact = link.fragment.as_ref().and_then(|_| facts.dead_targets.get(page.address(link).as_str()));
        let Some(dead_target) = exact.or(whole) else { continue };
        // `absolute-self-link` reports these, and one defect is one bug.
        if settings.former_hosts.contains(page.target(link), &facts.site) {
            continue;
        }
        let found = with_verdict(Occurrence::at_link(page, link, String::new()), link.kind, dead_target);
        outcome.occurrences.push(match &dead_target.remedy {
            _ if !page.stored => found,
            LinkRemedy::None => found,
            LinkRemedy::Unlink => found.with_repair(unlink(page, link)),
            LinkRemedy::UnlinkOnOrder => found.with_repair(unlink_on_order(page, link)),
            LinkRemedy::Retarget(new) => repointed(found, context, link, new, whole.is_some()),
        });
    }
}

fn undefined_reference(page: &Page, link: &Link) -> Occurrence {
    let label = shorten(page.written_address(link), 200);
    let found = Occurrence::at_link(page, link, format!("the reference `{label}` has no definition"));
    Occurrence { key: format!("[{label}]"), target: None, ..found }.with_fix("define it, or correct its label")
}

/// Gives the occurrence the repair that leads its link to `new`. If the `page_moved`, the link's fragment goes along.
pub(super) fn repointed(
    found: Occurrence,
    context: &RuleContext,
    link: &Link,
    new: &Url,
    page_moved: bool,
) -> Occurrence {
    let RuleContext { page, facts, self_links, .. } = *context;
    let mut whole = new.clone();
    if page_moved && new.fragment().is_none() {
        whole.set_fragment(link.fragment.as_deref());
    }
    match page.resolver().and_then(|resolver| resolver.spell(page, link, &whole)) {
        Some(Ok(styled)) => return retargeted(found, page, link, styled),
        Some(Err(why)) => return found.with_repair(Err(why)),
        None => {}
    }
    // Generators put the site's path before a link that starts with `/`.
    let is_under_path = facts.site.path() != "/";
    let keeps_origin = names_its_host(page, link) && (is_under_path || self_links.are_usual_on(page));
    let is_usual = self_links.are_usual_on(page) || page.syntax == Syntax::Lexical;
    // Whatever reads a setting may not resolve a path.
    let keeps_origin = keeps_origin
        || is_usual && was_meant_to_name_a_host(page, link)
        || page.element(link.element).is_setting() && names_its_host(page, link);
    retargeted(found, page, link, address_to_write(page, link, new, &facts.site, page_moved, keeps_origin))
}

fn was_meant_to_name_a_host(page: &Page, link: &Link) -> bool {
    is_mistyped(page.target(link)) || starts_with_host(page.written_address(link))
}

/// Completes an occurrence that was placed before its target's verdict was known.
pub fn with_verdict(placed: Occurrence, kind: LinkKind, dead_target: &DeadTarget) -> Occurrence {
    let fix = match kind {
        _ if dead_target.remedy == LinkRemedy::Unlink && kind == LinkKind::Anchor => "unlink, and keep the text",
        LinkKind::Anchor => "correct the address, or unlink and keep the text",
        kind if kind.is_document() => "correct the address",
        _ => "restore the file, or correct the address",
    };
    let DeadTarget { reason: message, hint, suggestions, .. } = dead_target.clone();
    Occurrence { message, fix: Some(fix.into()), hint, suggestions, ..placed }
}

/// Removes a link and keeps its text, unless the reader would lose something by that.
pub fn unlink(page: &Page, link: &Link) -> EditResult {
    let anchor = page.element(link.element);
    if link.kind != LinkKind::Anchor {
        return Err("an image or another embedded file is never removed".into());
    }
    if anchor.is_setting() {
        return edit::unlink(page, link);
    }
    let text = anchor.text();
    if !text.contains(char::is_alphanumeric) && !anchor.descendants().any(|inner| inner.name() == "img") {
        return Err("the link has no text to keep".into());
    }
    if anchor.descendants().any(|inner| matches!(inner.name(), "img" | "picture" | "svg" | "video")) && text.is_empty()
    {
        return Err("the link is an image".into());
    }
    if shows_address(&text, &page.address(link)) {
        return Err("the link's text is its address, which would stay on the page".into());
    }
    edit::unlink(page, link)
}

/// Removes a link as [`unlink`] does, or else as only a person may.
pub fn unlink_on_order(page: &Page, link: &Link) -> EditResult {
    match unlink(page, link) {
        Err(_) if page.element(link.element).is_setting() => edit::unlink_on_order(page, link),
        Err(why) if link.kind == LinkKind::Anchor => edit::unlink_on_order(page, link).or(Err(why)),
        unlinked => unlinked,
    }
}

/// Whether the text is the address, in full or cut short as people do.
fn shows_address(text: &str, address: &Url) -> bool {
    let bare = |text: &str| {
        let text = percent_encoding::percent_decode_str(text).decode_utf8_lossy().to_lowercase();
        let text = text.split_once("://").map_or(&*text, |(_, rest)| rest);
        text.trim_start_matches("www.").trim_end_matches(['/', '.', '…']).to_owned()
    };
    let (shown, whole, path) = (bare(text), bare(address.as_str()), bare(&address[url::Position::BeforePath..]));
    let host = bare(address.host_str().unwrap_or_default());
    text.contains("://") && !text.contains(' ')
        || shown.starts_with(&host) && whole.starts_with(&shown)
        || shown.starts_with('/') && path.starts_with(&shown)
}

/// Returns the new address as it should be written: on the site itself without the origin, unless it `keeps_origin`.
pub(super) fn address_to_write(
    page: &Page,
    link: &Link,
    new: &Url,
    site: &Url,
    page_moved: bool,
    keeps_origin: bool,
) -> String {
    let mut new = new.clone();
    if page_moved && new.fragment().is_none() {
        new.set_fragment(link.fragment.as_deref());
    }
    // Where only the fragment changes, the rest stays as its author wrote it.
    if let Some(fragment) = new.fragment().filter(|_| new[..url::Position::AfterQuery] == *page.target(link).as_str()) {
        let written = page.written_address(link).trim();
        return format!("{}#{fragment}", written.split('#').next().unwrap_or_default());
    }
    let is_own = new.origin() == site.origin() && page.base.origin() == site.origin() && !new.path().starts_with("//");
    if is_own && !keeps_origin { new[url::Position::BeforePath..].into() } else { new.into() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{RuleFacts, RuleSet, Slug};

    fn repaired(html: &str, remedy: LinkRemedy) -> String {
        let mut facts = RuleFacts::sample();
        facts.dead_targets.insert("https://example.com/gone".into(), DeadTarget::new("404", remedy));
        let outcome = RuleSet::sample("").check_rule(&Slug::DeadLink, &Page::sample_stored(html, Syntax::Html), &facts);
        assert!(!outcome.occurrences.is_empty(), "{html}");
        edit::apply(html, outcome.occurrences.iter().map(|found| found.edits.as_slice())).0
    }

    #[test]
    fn only_a_link_with_words_of_its_own_is_unlinked() {
        assert_eq!(repaired("<a href='../gone#x'>gone</a>", LinkRemedy::Unlink), "gone");
        for kept in [
            "<img src=/gone>",
            "<a href=/gone><img src=/a.png></a>",
            "<a href=/gone></a>",
            "<a href=/gone>https://example.com/gone</a>",
            "<a href=/gone>Example.com/go…</a>",
            "<a href=/gone>/gone</a>",
        ] {
            assert_eq!(repaired(kept, LinkRemedy::Unlink), kept);
        }
    }

    #[test]
    fn on_wordpress_an_absolute_link_stays_absolute() {
        let mut facts = RuleFacts::sample();
        let remedy = LinkRemedy::Retarget(Url::parse("https://example.com/new").unwrap());
        facts.dead_targets.insert("https://example.com/gone".into(), DeadTarget::new("404", remedy));
        let page = Page::sample_stored("<a href=https://example.com/gone>a</a><a href=/gone>b</a>", Syntax::WordPress);
        let fixes = |settings| -> Vec<String> {
            let outcome = RuleSet::sample(settings).check_rule(&Slug::DeadLink, &page, &facts);
            outcome.occurrences.into_iter().filter_map(|found| found.fix).collect()
        };
        assert_eq!(fixes(""), ["https://example.com/new", "/new"]);
        assert_eq!(fixes("rules.enable = ['absolute-self-link']"), ["/new", "/new"]);
    }

    #[test]
    fn a_known_address_keeps_the_fragment() {
        let moved = LinkRemedy::Retarget(Url::parse("https://example.com/new?a&b").unwrap());
        assert_eq!(repaired("<a href=\"/gone#x\">x</a>", moved), "<a href=\"/new?a&amp;b#x\">x</a>");
    }

    #[test]
    fn on_a_site_under_a_path_an_absolute_link_stays_absolute() {
        let mut facts = RuleFacts::sample();
        facts.site.set_path("/blog/");
        let remedy = LinkRemedy::Retarget(Url::parse("https://example.com/blog/new").unwrap());
        facts.dead_targets.insert("https://example.com/blog/old".into(), DeadTarget::new("404", remedy));
        let page = Page::sample_stored("[a](https://example.com/blog/old)", Syntax::Markdown);
        let outcome = RuleSet::sample("").check_rule(&Slug::DeadLink, &page, &facts);
        assert_eq!(outcome.occurrences[0].fix.as_deref(), Some("https://example.com/blog/new"));
    }
}
