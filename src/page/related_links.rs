//! The other forms of itself that a page names, such as its document in an API.

use url::Url;

use crate::Page;

impl Page {
    /// Lists the addresses of this relation and type, from the `Link` header or, as a cache may drop that, from `<head>`.
    pub fn related<'p>(&'p self, rel: &'p str, media_type: Option<&'p str>) -> impl Iterator<Item = Url> + 'p {
        let in_header =
            self.header_links.iter().filter(move |link| link.rel == rel && link.media_type.as_deref() == media_type);
        let in_head = self.elements_named(&["link"]);
        let in_head = in_head.filter(move |link| link.has_token("rel", rel) && link.attribute("type") == media_type);
        let in_head = in_head.filter_map(|link| self.url.join(link.attribute("href")?).ok());
        in_header.map(|link| link.url.clone()).chain(in_head)
    }

    /// Finds the route of what the page shows in the site's JSON API. On WordPress that may be a post, a term or a user.
    pub fn api_route(&self) -> Option<String> {
        let url = self.related("alternate", Some("application/json")).next()?;
        let in_query = url.query_pairs().find(|(name, _)| name == "rest_route").map(|(_, route)| route.into_owned());
        Some(in_query.unwrap_or_else(|| url.path().into()))
    }
}
