//! `absolute-self-link`: an anchor in the content that names the site's own host.

use url::{Position, Url};

use super::{Facts, Outcome};
use crate::findings::Occurrence;
use crate::page::content::{Content, Platform};
use crate::page::{Link, LinkKind, Page, Selector, edit};

pub fn check(page: &Page, facts: &Facts, content: Option<&Selector>, outcome: &mut Outcome) {
    // Ghost makes every self-link absolute as it renders, whatever the author wrote.
    if page.syntax == crate::page::Syntax::Lexical || Platform::of(page) == Some(Platform::Ghost) {
        outcome.applied = false;
        return;
    }
    let content = Content::of(page, content);
    outcome.applied = content.is_found();
    for link in page.links.iter().filter(|link| link.kind == LinkKind::Anchor) {
        let anchor = page.element(link.element);
        let Some(rest) = link.attribute.and_then(|name| anchor.attribute(name)).and_then(after_origin) else {
            continue;
        };
        if !is_own(&page.targets[link.target as usize], &facts.site) || anchor.is_code() || !content.contains(anchor) {
            continue;
        }
        let relative = if rest.starts_with('/') { rest.into() } else { format!("/{rest}") };
        let found = Occurrence::at_link(page, link, "names the site's own host".into());
        outcome.occurrences.push(match leads_to_the_same_place(page, link, &relative, &facts.site) {
            true if page.stored => {
                Occurrence { fix: Some(relative.clone()), ..found }.with_repair(edit::retarget(page, link, &relative))
            }
            true => Occurrence { fix: Some(relative), ..found },
            false => found.with_repair(Err("without its origin the link would lead elsewhere".into())),
        });
    }
}

/// What follows the host, if the address names one.
fn after_origin(written: &str) -> Option<&str> {
    let written = written.trim_matches(|c: char| c <= ' ');
    let scheme = ["https:", "http:"]
        .into_iter()
        .find(|scheme| written.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme)));
    let authority = written[scheme.map_or(0, str::len)..].strip_prefix("//")?;
    Some(&authority[authority.find(['/', '\\', '?', '#']).unwrap_or(authority.len())..])
}

/// The same host and port, in either scheme.
fn is_own(target: &Url, site: &Url) -> bool {
    target.host() == site.host() && target.port() == site.port()
}

fn leads_to_the_same_place(page: &Page, link: &Link, relative: &str, site: &Url) -> bool {
    let before = page.address(link);
    let has_login = !before.username().is_empty() || before.password().is_some();
    let same = |after: Url| is_own(&after, site) && after[Position::BeforePath..] == before[Position::BeforePath..];
    !has_login && !relative.starts_with("//") && page.base.join(relative).is_ok_and(same)
}
