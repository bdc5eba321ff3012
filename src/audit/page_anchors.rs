//! The anchors of a page, and how far they can be believed.

use regex::regex;
use sitemend_browser::{has_scripts, is_script_shell};
use sitemend_crawl::link_graph::anchors::Anchors;
use sitemend_crawl::link_graph::{AnchorTrust, Forward, PageAnchors};
use sitemend_page::{Element, LinkKind, Page};

/// A script that only passes its reader on is shorter than this.
const FORWARDING_SCRIPT_BYTES: usize = 600;

/// Returns the anchors of a page that will not be rendered. Those of a shell or a redirect stub prove nothing.
pub(crate) fn anchors_without_render(served: &Page) -> PageAnchors {
    let is_complete = !is_redirect_stub(served) && !is_script_shell(served);
    PageAnchors { forward: forward_of(served), ..PageAnchors::new(Anchors::of(served), is_complete) }
}

/// Returns the anchors of both views, since a browser jumps to a served anchor before scripts can remove it.
pub(crate) fn anchors_after_render(served: &Page, rendered: &Page, lacks_something: bool) -> PageAnchors {
    let trust = if is_redirect_stub(rendered) {
        AnchorTrust::None
    } else if lacks_something {
        AnchorTrust::Withheld
    } else if has_scripts(served) {
        AnchorTrust::UntilTried
    } else {
        AnchorTrust::Complete
    };
    PageAnchors { anchors: served.anchors().chain(rendered.anchors()).collect(), trust, forward: forward_of(served) }
}

/// Whether the page sends its reader on, most likely with the fragment.
pub(crate) fn is_redirect_stub(page: &Page) -> bool {
    page.links.iter().any(|link| link.kind == LinkKind::Refresh && page.targets[link.target as usize] != page.url)
}

/// Returns where the page's refresh leads, unless it or a script may give the reader another fragment.
fn forward_of(served: &Page) -> Option<Box<Forward>> {
    let link = served.links.iter().find(|link| link.kind == LinkKind::Refresh)?;
    let only_forwards = |script: Element| {
        let code = script.inner_source();
        script.attribute("src").is_none()
            && code.len() < FORWARDING_SCRIPT_BYTES
            && !regex!(r"#\w|\[|\bif\b|\bswitch\b").is_match(code)
            // A script that takes the fragment apart must also put it back.
            && (!code.contains("hash.") || regex!(r##"["']#["']"##).is_match(code))
    };
    let is_at_once = regex!(r"^\s*0+[^0-9]").is_match(served.element(link.element).attribute("content")?);
    let names_target = |script: Element| script.inner_source().contains(served.written_address(link));
    let is_certain = is_at_once && served.elements_named(&["script"]).all(names_target);
    (link.fragment.is_none() && served.elements_named(&["script"]).all(only_forwards))
        .then(|| Box::new(Forward { to: served.target(link).as_str().into(), is_certain }))
}
