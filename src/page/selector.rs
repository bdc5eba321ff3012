//! CSS selectors over a page's tree, through the engine that Firefox uses.

use std::borrow::Borrow;
use std::fmt;
use std::str::FromStr;

use cssparser::{ParseErrorKind, ParserInput, ToCss};
use precomputed_hash::PrecomputedHash;
use schemars::JsonSchema;
use selectors::attr::{AttrSelectorOperation, CaseSensitivity, NamespaceConstraint};
use selectors::bloom::BloomFilter;
use selectors::context::{MatchingForInvalidation, MatchingMode, NeedsSelectorFlags, QuirksMode, SelectorCaches};
use selectors::matching::{ElementSelectorFlags, MatchingContext, matches_selector_list};
use selectors::parser::{NonTSPseudoClass, ParseRelative, PseudoElement, SelectorParseErrorKind};
use selectors::{OpaqueElement, SelectorImpl, SelectorList};
use serde::Deserialize;
use sitemend_base::error::UserError;

use crate::{Element, Page};

const MAX_BYTES: usize = 4096;
const MAX_PARENTHESES: usize = 64;

/// A CSS selector.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Selector {
    written: String,
    list: SelectorList<SelectorDialect>,
}

impl Page {
    /// Returns the matching elements, in document order.
    pub fn select<'p>(&'p self, selector: &Selector) -> Vec<Element<'p>> {
        let mut caches = SelectorCaches::default();
        self.elements().filter(|element| selector.test(*element, &mut caches)).collect()
    }
}

impl Selector {
    /// Parses a selector that stands in this program's own source, and panics if it is invalid.
    pub fn from_static(text: &'static str) -> Self {
        text.parse().expect("a valid selector")
    }

    pub fn matches(&self, element: Element) -> bool {
        self.test(element, &mut SelectorCaches::default())
    }

    fn test(&self, element: Element, caches: &mut SelectorCaches) -> bool {
        let (flags, invalidation) = (NeedsSelectorFlags::No, MatchingForInvalidation::No);
        let mut context =
            MatchingContext::new(MatchingMode::Normal, None, caches, QuirksMode::NoQuirks, flags, invalidation);
        matches_selector_list(&self.list, &element, &mut context)
    }
}

impl FromStr for Selector {
    type Err = UserError;

    fn from_str(text: &str) -> Result<Self, UserError> {
        if text.len() > MAX_BYTES || text.matches('(').count() > MAX_PARENTHESES {
            let problem = format!("a selector may have at most {MAX_BYTES} bytes and {MAX_PARENTHESES} parentheses");
            return Err(problem.into());
        }
        let mut input = ParserInput::new(text);
        let parsed = SelectorList::parse(&SelectorDialect, &mut cssparser::Parser::new(&mut input), ParseRelative::No);
        let list = parsed.map_err(|error| match error.kind {
            ParseErrorKind::Custom(SelectorParseErrorKind::UnsupportedPseudoClassOrElement(name)) => UserError::new(
                format!("`:{name}` cannot be used here"),
                "only the structure of the page counts: `:has`, `:is`, `:not`, `:empty`, `:nth-child` and the like",
            ),
            _ => UserError::new(
                format!("`{text}` is not a CSS selector"),
                format!("the trouble is near character {}", error.location.column),
            ),
        })?;
        Ok(Self { written: text.into(), list })
    }
}

impl TryFrom<String> for Selector {
    type Error = UserError;

    fn try_from(text: String) -> Result<Self, UserError> {
        text.parse()
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.written)
    }
}

impl fmt::Debug for Selector {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.written.fmt(out)
    }
}

/// The dialect: plain names, and no pseudo-class that needs a live browser.
#[derive(Clone, Debug)]
pub struct SelectorDialect;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct CssName(String);

#[derive(Clone, PartialEq, Eq)]
pub enum UnsupportedPseudo {}

impl SelectorImpl for SelectorDialect {
    type ExtraMatchingData<'a> = ();
    type AttrValue = CssName;
    type Identifier = CssName;
    type LocalName = CssName;
    type NamespaceUrl = CssName;
    type NamespacePrefix = CssName;
    type BorrowedNamespaceUrl = str;
    type BorrowedLocalName = str;
    type NonTSPseudoClass = UnsupportedPseudo;
    type PseudoElement = UnsupportedPseudo;
}

impl<'i> selectors::Parser<'i> for SelectorDialect {
    type Impl = Self;
    type Error = SelectorParseErrorKind<'i>;

    fn parse_nth_child_of(&self) -> bool {
        true
    }
    fn parse_is_and_where(&self) -> bool {
        true
    }
    fn parse_has(&self) -> bool {
        true
    }
    fn allow_forgiving_selectors(&self) -> bool {
        false
    }
}

impl From<&str> for CssName {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

impl AsRef<str> for CssName {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for CssName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl ToCss for CssName {
    fn to_css<W: fmt::Write>(&self, out: &mut W) -> fmt::Result {
        cssparser::serialize_identifier(&self.0, out)
    }
}

impl PrecomputedHash for CssName {
    /// Only a Bloom filter reads it, and none is used.
    fn precomputed_hash(&self) -> u32 {
        0
    }
}

impl ToCss for UnsupportedPseudo {
    fn to_css<W: fmt::Write>(&self, _: &mut W) -> fmt::Result {
        match *self {}
    }
}

impl NonTSPseudoClass for UnsupportedPseudo {
    type Impl = SelectorDialect;

    fn is_active_or_hover(&self) -> bool {
        match *self {}
    }
    fn is_user_action_state(&self) -> bool {
        match *self {}
    }
}

impl PseudoElement for UnsupportedPseudo {
    type Impl = SelectorDialect;
}

impl selectors::Element for Element<'_> {
    type Impl = SelectorDialect;

    fn opaque(&self) -> OpaqueElement {
        OpaqueElement::new(self.node_identity())
    }
    fn parent_element(&self) -> Option<Self> {
        self.parent()
    }
    fn prev_sibling_element(&self) -> Option<Self> {
        self.previous_sibling()
    }
    fn next_sibling_element(&self) -> Option<Self> {
        self.next_sibling()
    }
    fn first_element_child(&self) -> Option<Self> {
        self.descendants().next()
    }
    fn has_local_name(&self, name: &str) -> bool {
        self.name() == name
    }
    fn is_same_type(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
    fn is_root(&self) -> bool {
        self.index == 0
    }

    fn attr_matches(
        &self,
        _: &NamespaceConstraint<&CssName>,
        name: &CssName,
        test: &AttrSelectorOperation<&CssName>,
    ) -> bool {
        self.attribute(&name.0).is_some_and(|value| test.eval_str(value))
    }

    fn has_id(&self, id: &CssName, case: CaseSensitivity) -> bool {
        self.attribute("id").is_some_and(|own| case.eq(own.as_bytes(), id.0.as_bytes()))
    }

    fn has_class(&self, name: &CssName, case: CaseSensitivity) -> bool {
        let mut classes = self.attribute("class").unwrap_or_default().split_ascii_whitespace();
        classes.any(|own| case.eq(own.as_bytes(), name.0.as_bytes()))
    }

    fn is_empty(&self) -> bool {
        self.descendants().next().is_none() && self.text_range().is_empty()
    }
    fn is_html_element_in_html_document(&self) -> bool {
        true
    }
    fn has_namespace(&self, _: &str) -> bool {
        true
    }
    fn match_non_ts_pseudo_class(&self, class: &UnsupportedPseudo, _: &mut MatchingContext<SelectorDialect>) -> bool {
        match *class {}
    }
    fn match_pseudo_element(&self, element: &UnsupportedPseudo, _: &mut MatchingContext<SelectorDialect>) -> bool {
        match *element {}
    }
    fn parent_node_is_shadow_root(&self) -> bool {
        false
    }
    fn containing_shadow_host(&self) -> Option<Self> {
        None
    }
    fn is_pseudo_element(&self) -> bool {
        false
    }
    fn apply_selector_flags(&self, _: ElementSelectorFlags) {}
    fn is_link(&self) -> bool {
        false
    }
    fn is_html_slot_element(&self) -> bool {
        false
    }
    fn has_custom_state(&self, _: &CssName) -> bool {
        false
    }
    fn imported_part(&self, _: &CssName) -> Option<CssName> {
        None
    }
    fn is_part(&self, _: &CssName) -> bool {
        false
    }
    fn add_element_unique_hashes(&self, _: &mut BloomFilter) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn structural_selectors_work_on_tag_soup() {
        let page = Page::sample("<h2>h</h2><ul class='a b'><li>1<li id=x data-K=Val>2<li><img>3</ul><p></p>");
        for (selector, expected) in [
            ("UL.b > li:last-child", "3"),
            ("h2 + ul li:nth-child(2)", "2"),
            ("#x ~ li, h2", "h 3"),
            ("li:has(img)", "3"),
            ("li:not(:is(#x, :has(*)))", "1"),
            ("[data-k='val' i]", "2"),
            ("body > :has(+ p:empty) [data-k^=V]", "2"),
        ] {
            let texts: Vec<String> = page.select(&selector.parse().unwrap()).into_iter().map(Element::text).collect();
            assert_eq!(texts.join(" "), expected, "{selector}");
        }
    }

    #[test]
    fn what_cannot_be_matched_is_refused() {
        assert!("a:hover".parse::<Selector>().unwrap_err().to_string().contains(":hover"));
        assert!("a >".parse::<Selector>().is_err() && ":is(a, !)".parse::<Selector>().is_err());
    }
}
