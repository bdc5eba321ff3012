//! Finds a page's links and resolves them as a browser does.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;

use rustc_hash::FxHashMap;
use sitemend_base::address::is_web;
use sitemend_base::mistyped_address::is_local_file;
use sitemend_base::{mistyped_address, url_passwords};
use url::Url;

use crate::link_kinds::{self, LINK_ATTRIBUTES, LinkKind, is_unused_fallback};
use crate::parse::css;
use crate::span::shift;
use crate::tree::tags;
use crate::{Element, Notation, Page, Syntax};

/// The longest address that is read, which is far beyond what any server accepts.
const MAX_ADDRESS_BYTES: usize = 16 << 10;

#[derive(Clone, Debug)]
pub struct Link {
    pub kind: LinkKind,
    pub notation: Notation,
    /// An index for [`Page::element`].
    pub element: u32,
    /// The attribute that holds the address. A link in a style sheet has none.
    pub attribute: Option<&'static str>,
    /// For a plain address, an index into [`Page::targets`].
    pub target: u32,
    /// The fragment as it is written, without the `#`.
    pub fragment: Option<Box<str>>,
    /// Where the address is written in the source: only the target, without the notation around it.
    pub span: Range<usize>,
}

/// One entry of a `Link` response header.
#[derive(Clone, Debug)]
pub struct HeaderLink {
    pub url: Url,
    pub rel: String,
    pub media_type: Option<String>,
}

impl Page {
    /// Returns the address that a link leads to, without its fragment. That of a notated link is no web address.
    pub fn target(&self, link: &Link) -> &Url {
        let is_address = link.notation == Notation::Address || self.resolver.is_some();
        let targets = if is_address { &self.targets } else { &self.notated_targets };
        &targets[link.target as usize]
    }

    /// Returns the link's absolute address, with its fragment. A password in it is masked.
    pub fn address(&self, link: &Link) -> Url {
        let mut url = self.target(link).clone();
        url.set_fragment(link.fragment.as_deref());
        url
    }

    /// Returns the link's address as its author wrote it. One that is a whole attribute has its entities decoded.
    pub fn written_address(&self, link: &Link) -> &str {
        let is_whole = |name: &&str| !name.ends_with("srcset") && *name != "style" && link.kind != LinkKind::Refresh;
        let whole = link.attribute.filter(is_whole);
        let written = match whole {
            Some(name) => self.element(link.element).attribute(name),
            None => self.source.get(link.span.clone()),
        };
        written.unwrap_or_default().trim_matches(|c: char| c <= ' ')
    }

    /// Whether the link is an SVG `<use>`, which draws the element that its fragment names.
    pub fn uses_symbol(&self, link: &Link) -> bool {
        link.kind == LinkKind::Image && self.element(link.element).name() == "use"
    }

    /// Returns the `mailto:` links, each with its address. They are not among [`Page::links`], as nothing can check them,
    /// and their `target` means nothing.
    pub fn mail_links(&self) -> &[(Link, Url)] {
        self.mail_links.get_or_init(|| {
            let mail_link = |anchor: Element| {
                let address = Url::parse(anchor.attribute("href")?).ok().filter(|url| url.scheme() == "mailto")?;
                let (kind, span) = (LinkKind::Anchor, anchor.attribute_span("href").unwrap_or(anchor.start_tag()));
                let link = Link {
                    kind,
                    notation: Notation::Address,
                    element: anchor.index,
                    attribute: Some("href"),
                    target: 0,
                    fragment: None,
                    span,
                };
                Some((link, address))
            };
            self.elements_named(&["a", "area", tags::SETTING]).filter_map(mail_link).collect()
        })
    }

    /// Takes in the value of one `Link` response header.
    pub fn add_link_header(&mut self, value: &str) {
        for (address, parameters) in value.split('<').skip(1).filter_map(|entry| entry.split_once('>')) {
            let parameter = |wanted: &str| {
                let mut pairs = parameters.split([';', ',']).filter_map(|pair| pair.split_once('='));
                let (_, value) = pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted))?;
                Some(value.trim().trim_matches('"').to_ascii_lowercase())
            };
            let (Ok(mut url), Some(rel)) = (self.url.join(address), parameter("rel")) else { continue };
            self.targets_with_passwords.extend(url_passwords::take(&mut url));
            if rel == "canonical" {
                self.canonical.get_or_insert_with(|| url.clone());
            }
            self.header_links.push(HeaderLink { url, rel, media_type: parameter("type") });
        }
    }
}

pub(crate) fn collect(page: &mut Page) {
    let base = page.elements_named(&["base"]).find_map(|base| base.attribute("href"));
    if let Some(base) = base.and_then(|href| page.url.join(href).ok()).filter(|base| !base.cannot_be_a_base()) {
        page.base = base;
    }
    let (links, targets, resolved, is_without_scripts) = Default::default();
    let may_have_fallbacks = link_kinds::may_have_fallbacks(page);
    let mut found = LinkCollector { page, links, targets, resolved, may_have_fallbacks, is_without_scripts };
    if page.syntax == Syntax::Css {
        found.in_style_sheet(page.element(0), 0..page.source.len());
    }
    page.attributes(LINK_ATTRIBUTES).for_each(|(element, name, value)| found.in_element(element, name, value));
    page.elements_named(&["style"]).for_each(|element| found.in_style_sheet(element, element.inner_span()));
    let LinkCollector { mut links, mut targets, .. } = found;
    page.targets_with_passwords = targets.iter_mut().filter_map(url_passwords::take).collect();
    links.sort_by_key(|link| link.element);
    let canonical = links
        .iter()
        .find(|link| link.kind == LinkKind::Related && page.element(link.element).has_token("rel", "canonical"));
    page.canonical = canonical.map(|link| targets[link.target as usize].clone());
    (page.links, page.targets) = (links, targets);
}

struct LinkCollector<'p> {
    page: &'p Page,
    links: Vec<Link>,
    targets: Vec<Url>,
    /// The target of each address seen so far. Most links repeat another but for the fragment, and resolving is costly.
    resolved: FxHashMap<Cow<'p, str>, Option<u32>>,
    may_have_fallbacks: bool,
    is_without_scripts: OnceCell<bool>,
}

impl<'p> LinkCollector<'p> {
    fn in_element(&mut self, element: Element<'p>, attribute: &str, value: &'p str) {
        let Some(kind) = link_kinds::kind_of(element, attribute, value) else { return };
        let is_unused =
            self.may_have_fallbacks && matches!(kind, LinkKind::Image | LinkKind::Asset) && is_unused_fallback(element);
        if let Some(attribute) = LINK_ATTRIBUTES.iter().find(|known| **known == attribute)
            && element.is_effective_attribute(attribute, value)
            && !is_unused
            && !(attribute.starts_with("data-") && has_own_source(element) && self.is_without_scripts())
        {
            self.in_attribute(element, attribute, value, kind);
        }
    }

    fn in_attribute(&mut self, element: Element<'p>, attribute: &'static str, value: &'p str, kind: LinkKind) {
        let whole = element.attribute_span(attribute).unwrap_or_else(|| element.start_tag());
        let place = |part| {
            let exact = if whole.len() < MAX_ADDRESS_BYTES { element.attribute_part(attribute, part) } else { None };
            exact.unwrap_or(whole.clone())
        };
        let mut add = |address: Cow<'p, str>, span| {
            let (element, attribute) = (element.index, Some(attribute));
            self.add(
                address,
                Link { kind, notation: Notation::Address, element, attribute, target: 0, fragment: None, span },
            );
        };
        let add_part = |part: Range<usize>| add(value[part.clone()].into(), place(part));
        match attribute {
            _ if attribute.ends_with("srcset") => srcset(value).into_iter().for_each(add_part),
            _ if kind == LinkKind::Refresh => refresh(value).into_iter().for_each(add_part),
            "style" => css::references(value).into_iter().for_each(|url| add(url.address.into(), place(url.span))),
            _ => add(value.into(), whole.clone()),
        }
    }

    fn in_style_sheet(&mut self, element: Element, sheet: Range<usize>) {
        for found in css::references(&self.page.source[sheet.clone()]) {
            let kind = if found.is_import { LinkKind::Stylesheet } else { LinkKind::Asset };
            let span = shift(found.span, sheet.start);
            let link = Link {
                kind,
                notation: Notation::Address,
                element: element.index,
                attribute: None,
                target: 0,
                fragment: None,
                span,
            };
            self.add(found.address.into(), link);
        }
    }

    fn add(&mut self, written: Cow<'p, str>, mut link: Link) {
        let trimmed = written.trim_matches(|c: char| c <= ' ');
        let (resource, fragment) =
            trimmed.split_once('#').map_or((trimmed, None), |(before, after)| (before, Some(after)));
        // An empty `src` loads nothing.
        let is_link = !resource.is_empty() || link.kind == LinkKind::Anchor || self.names_own_symbol(&link, fragment);
        if !is_link || trimmed.len() > MAX_ADDRESS_BYTES {
            return;
        }
        link.fragment = fragment.map(|fragment| {
            let has_controls = fragment.bytes().any(|byte| byte < b' ');
            if has_controls { fragment.replace(['\t', '\n', '\r'], "").into() } else { fragment.into() }
        });
        let known = self.resolved.get(resource).copied();
        let target = known.unwrap_or_else(|| {
            let target = self.resolve(resource, fragment.is_some());
            let start = resource.as_ptr() as usize - written.as_ptr() as usize;
            let key = match &written {
                Cow::Borrowed(written) => Cow::Borrowed(&written[start..start + resource.len()]),
                Cow::Owned(_) => Cow::Owned(resource.into()),
            };
            self.resolved.insert(key, target);
            target
        });
        // A manual that is made to be read from the disk names its place there as canonical. No reader follows that.
        let is_met = |target: &u32| link.kind != LinkKind::Related || !is_local_file(&self.targets[*target as usize]);
        self.links.extend(target.filter(is_met).map(|target| Link { target, ..link }));
    }

    /// Whether it is `<use href="#icon">`, on a page to which no theme or script can add that symbol.
    fn names_own_symbol(&self, link: &Link, fragment: Option<&str>) -> bool {
        fragment.is_some()
            && self.page.uses_symbol(link)
            && self.page.base == self.page.url
            && self.is_without_scripts()
    }

    /// A theme may add scripts to a document that is only a page's body.
    fn is_without_scripts(&self) -> bool {
        *self.is_without_scripts.get_or_init(|| self.page.tree.is_whole_document && !self.page.has_element(&["script"]))
    }

    fn resolve(&mut self, resource: &str, before_fragment: bool) -> Option<u32> {
        // A space before the `#` belongs to the address, but the parser trims one at the end.
        let resource: Cow<str> =
            if before_fragment && resource.ends_with(' ') { format!("{resource}#").into() } else { resource.into() };
        // A browser encodes the query, and only that, in the page's own encoding.
        let encoding = self.page.encoding.output_encoding();
        let encode: &dyn Fn(&str) -> Cow<[u8]> = &|query| encoding.encode(query).0;
        let options = Url::options().base_url(Some(&self.page.base));
        let url = options.encoding_override((encoding != encoding_rs::UTF_8).then_some(encode)).parse(&resource).ok();
        let mut url = mistyped_address::target_of(&resource, url.as_ref()).or(url.filter(is_web))?;
        url.set_fragment(None);
        self.targets.push(url);
        Some(self.targets.len() as u32 - 1)
    }
}

fn has_own_source(element: Element) -> bool {
    element.attribute("src").is_some_and(|source| !source.is_empty() && !source.starts_with("data:"))
}

/// Finds the addresses in a `srcset`. An address runs to the next white space, so a comma within one does not split it.
fn srcset(value: &str) -> Vec<Range<usize>> {
    let (mut addresses, mut at) = (Vec::new(), 0);
    let seek = |from: usize, wanted: &dyn Fn(char) -> bool| {
        value[from..].find(wanted).map_or(value.len(), |found| from + found)
    };
    loop {
        let start = seek(at, &|c| c != ',' && !c.is_ascii_whitespace());
        if start == value.len() {
            return addresses;
        }
        at = seek(start, &|c| c.is_ascii_whitespace());
        let end = start + value[start..at].trim_end_matches(',').len();
        addresses.push(start..end);
        if end == at {
            at = seek(at, &|c| c == ',');
        }
    }
}

/// Returns the address in `5; url='/next'`, where everything but the delay is optional.
fn refresh(value: &str) -> Option<Range<usize>> {
    let after_delay = value.trim_ascii_start().trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    if after_delay.len() == value.trim_ascii_start().len() || !after_delay.starts_with([';', ',', ' ', '\t', '\n']) {
        return None;
    }
    let mut rest = after_delay.trim_ascii_start().trim_start_matches([';', ',']).trim_ascii_start();
    if rest.get(..3).is_some_and(|word| word.eq_ignore_ascii_case("url"))
        && let Some(address) = rest[3..].trim_ascii_start().strip_prefix('=')
    {
        rest = address.trim_ascii_start();
    }
    let start = value.len() - rest.len();
    Some(match rest.chars().next().filter(|quote| matches!(quote, '"' | '\'')) {
        Some(quote) => start + 1..rest[1..].find(quote).map_or(value.len(), |length| start + 1 + length),
        None => start..value.len(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn addresses(page: &Page) -> Vec<String> {
        page.links.iter().map(|link| page.address(link).as_str().replace("https://example.com", "")).collect()
    }

    #[test]
    fn links_are_found_and_resolved_as_in_a_browser() {
        for (html, expected) in [
            ("<A HREF=b href=no>x</a><a href=' /c d\n#é '>", vec!["/blog/b", "/c%20d#%C3%A9"]),
            ("<a href='?a=1&amp;b&copy=2'><a href='#x'><a href>", vec!["/blog/a?a=1&b&copy=2", "/blog/a#x", "/blog/a"]),
            ("<a href=x></a><base href=/k/><base href=/no/>", vec!["/k/x"]),
            ("<img src='' srcset='/w_1,h_2/a 1x,/b, /c 2x'>", vec!["/w_1,h_2/a", "/b", "/c"]),
            ("<meta http-equiv=Refresh content=\"0;URL='/n'\"><meta http-equiv=refresh content=45>", vec!["/n"]),
            (
                "<p style='background:url(&quot;/i.png&quot;)'><style>@import '/s.css';</style>",
                vec!["/i.png", "/s.css"],
            ),
            ("<svg><use href='#i'/><use xlink:href='/s.svg#i'/></svg><script></script>", vec!["/s.svg#i"]),
            ("<!doctype html><html><svg><use href='#i'/></svg>", vec!["/blog/a#i"]),
            (
                "<meta property=og:image content=/a.png><meta name=twitter:image content=b.png>",
                vec!["/a.png", "/blog/b.png"],
            ),
            ("<meta property=og:image content='Our logo'><meta property=og:image:type content=image/png>", vec![]),
            (
                "<img src=/a data-src=/a><img data-src=i/b.JPG data-srcset='/c 1x, /d 2x'>",
                vec!["/a", "/blog/i/b.JPG", "/c", "/d"],
            ),
            (
                "<img data-src=holder.js/100x80><img data-src=a.jpg><img data-src=/a_{width}x.jpg><div data-src=/no>",
                vec![],
            ),
            (
                "<object data=/a><embed src=/no><a href=/b></a></object><object><embed src=/c></object>",
                vec!["/a", "/b", "/c"],
            ),
            ("<object data=/a.swf><img src=/b></object><script nomodule src=/no></script>", vec!["/a.swf", "/b"]),
            (
                "<video><source src=/a><track src=/b><img src=/no></video><audio src=/c><source src=/no>",
                vec!["/a", "/b", "/c"],
            ),
            ("<template><a href=/no></a></template><template shadowrootmode=open><a href=/s>", vec!["/s"]),
            (
                "<link rel=preconnect href=/no><link rev=made href=no><link rel=canonical href=file:///a><link rel='shortcut ICON' href=/f>",
                vec!["/f"],
            ),
            ("<q cite='Ada Lovelace'></q><q cite=/src></q><a href='mailto:a@b.c'>", vec!["/src"]),
        ] {
            assert_eq!(addresses(&Page::sample(html)), expected, "{html}");
        }
    }

    #[test]
    fn a_mistyped_address_is_a_link_in_every_syntax() {
        let lexical = |address| {
            let link = serde_json::json!({ "type": "link", "url": address, "children": [] });
            serde_json::json!({ "root": { "type": "root", "children": [link] } }).to_string()
        };
        for (written, expected) in [
            ("hhttp://example.org/a#b", "hhttp://example.org/a#b"),
            ("http//example.org/a#b", "invalid:http//example.org/a#b"),
            ("https://%20example.org/", "invalid:https://%20example.org/"),
            ("https://example.org:80guide", "invalid:https://example.org:80guide"),
            ("file:///home/ann/a.png", "file:///home/ann/a.png"),
        ] {
            for (source, syntax) in [
                (format!("<a href='{written}'>a</a><a href='tel:1'>b</a>"), Syntax::Html),
                (format!("[a]({written}) [b](ftp://example.org/)"), Syntax::Markdown),
                (lexical(written), Syntax::Lexical),
            ] {
                assert_eq!(addresses(&Page::sample_stored(&source, syntax)), [expected], "{source}");
            }
        }
    }

    #[test]
    fn a_query_is_sent_in_the_pages_encoding() {
        let url = Url::parse(Page::SAMPLE_SITE).unwrap();
        let page = Page::from_response(url, Some("text/html; charset=latin1"), b"<a href='/\xe9?q=\xe9'>").unwrap();
        assert_eq!(addresses(&page), ["/%C3%A9?q=%E9"]);
    }

    #[test]
    fn each_part_of_a_srcset_has_its_own_place() {
        let page = Page::sample("<img srcset='/a?x&amp;y 1x, /b 2x'>");
        let written: Vec<&str> = page.links.iter().map(|link| &page.source[link.span.clone()]).collect();
        assert_eq!(written, ["/a?x&amp;y", "/b"]);
    }
}
