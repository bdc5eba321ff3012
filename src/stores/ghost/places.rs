//! Ghost's places beside a post's body: its title, its excerpt, and the site's navigation.

use serde::Deserialize;
use serde_json::Value;
use sitemend_base::document::{DocumentBody, DocumentId};
use sitemend_base::error::UserError;
use sitemend_page::Syntax;
use url::form_urlencoded;

use super::{GhostPost, GhostStore, KINDS};
use crate::{DocumentRole, FoundPlace, PlaceQuery, StoreError, StoreResult, StoredDocument};

/// A search reads so many answers, of 100 posts each.
const MAX_ANSWERS: u32 = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PostField {
    Lexical,
    Title,
    Excerpt,
}

impl PostField {
    pub(super) const ALL: [Self; 3] = [Self::Lexical, Self::Title, Self::Excerpt];

    /// Returns the field's name in the API.
    pub(super) fn key(self) -> &'static str {
        match self {
            Self::Lexical => "lexical",
            Self::Title => "title",
            Self::Excerpt => "custom_excerpt",
        }
    }

    /// Returns its name for people, and in an id. The body has none.
    pub(super) fn part(self) -> Option<&'static str> {
        match self {
            Self::Lexical => None,
            Self::Title => Some("title"),
            Self::Excerpt => Some("excerpt"),
        }
    }

    pub(super) fn id_in(self, kind: &str, post: &str) -> String {
        Vec::from_iter([kind, post].into_iter().chain(self.part())).join("/")
    }

    pub(super) fn syntax(self) -> Syntax {
        if self == Self::Lexical { Syntax::Lexical } else { Syntax::Text }
    }
}

#[derive(Deserialize)]
struct NavigationItem {
    label: String,
    url: String,
}

impl GhostStore {
    pub(super) async fn titles_and_excerpts_with(&self, query: &PlaceQuery) -> StoreResult<Vec<FoundPlace>> {
        // Ghost's filter has no escape for a backslash, and the word has no quotes.
        let word = query.words[0].split(['\\', '\'', '"']).max_by_key(|part| part.len()).unwrap_or_default();
        let filter = format!("status:published+(title:~'{word}',custom_excerpt:~'{word}')");
        let filter: String = form_urlencoded::byte_serialize(filter.as_bytes()).collect();
        let mut found = Vec::new();
        for kind in KINDS.into_iter().filter(|_| !word.is_empty()) {
            for page in 1..=MAX_ANSWERS {
                let wanted = format!("formats=lexical&limit=100&page={page}&filter={filter}");
                let answer = self.send(&[kind], &wanted, None).await?;
                if answer.status == 400 {
                    return Err(StoreError::refused("Ghost cannot search for that text"));
                }
                for post in answer.parse_at::<Vec<GhostPost>>(&format!("/{kind}"))? {
                    let obstacle = match self.ensure_editable(kind, &post) {
                        Err(StoreError::Refused(why)) => Some(why),
                        _ => None,
                    };
                    let fields = [PostField::Title, PostField::Excerpt].into_iter();
                    found.extend(fields.filter(|field| post.text(*field).contains(word)).map(|field| FoundPlace {
                        document: self.document_of(kind, &post, field),
                        label: None,
                        page: Some(post.url.clone()),
                        obstacle: obstacle.clone(),
                    }));
                }
                if answer.json["meta"]["pagination"]["next"].is_null() {
                    break;
                }
            }
        }
        Ok(found)
    }

    /// Lists the navigation's addresses or labels. They are only named: settings have no version to guard a write with,
    /// and an integration may not change them.
    pub(super) async fn navigation_with(&self, query: &PlaceQuery) -> StoreResult<Vec<FoundPlace>> {
        let settings: Vec<Value> = self.send(&["settings"], "group=site", None).await?.parse_at("/settings")?;
        let mut found = Vec::new();
        for (key, name) in
            [("navigation", "the primary navigation"), ("secondary_navigation", "the secondary navigation")]
        {
            let value =
                settings.iter().find(|setting| setting["key"] == key).and_then(|setting| setting["value"].as_str());
            let items: Vec<NavigationItem> = value.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
            for (index, NavigationItem { label, url }) in items.into_iter().enumerate() {
                let (part, text, syntax) = if query.is_address {
                    ("url", url, Syntax::Address)
                } else {
                    ("label", label.clone(), Syntax::Text)
                };
                let document = StoredDocument {
                    id: DocumentId::Single(format!("{key}/{index}/{part}")),
                    version: String::new(),
                    body: DocumentBody::Text(text),
                    syntax,
                    role: DocumentRole::Place { name: name.into(), is_shared: true },
                    untouchable: Default::default(),
                    edit_at: format!("{}#/settings/navigation/edit", self.admin),
                    published: None,
                    origin: None,
                };
                let obstacle = UserError::new("Ghost's API cannot guard a change to its settings", "Repair it there.");
                if !document.text().is_empty() {
                    found.push(FoundPlace { document, label: Some(label), page: None, obstacle: Some(obstacle) });
                }
            }
        }
        Ok(found)
    }
}
