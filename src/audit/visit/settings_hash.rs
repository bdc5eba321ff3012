//! Hashes the settings that a cached result depends on, so that a change costs only the pages that it bears on.
//!
//! Only these settings invalidate the cache:
//!
//! | section | settings | what is read in full |
//! | --- | --- | --- |
//! | top level | `url` | every page and file |
//! | `[crawl]` | `headers`, `cookies`, `basic-auth`, `user-agent`, `proxy` | every page and file |
//! | `[[host]]` | `headers` | every page and file |
//! | `[render]` | `mode`, `pages` | every page and file |
//! | `[prevention]` | whether `covered` is empty | every page and file |
//! | `[rules]` | `content` | every page and file |
//! | `[rules]` | a rule that is turned on or off, or whose file changes | the pages that the rule's `pages` match, or every page |
//! | `[[rules.ignore]]` | an entry that comes, goes or expires, unless its `rule` is `dead-link` | the pages that its `page` matches, or every page |
//! | `[[vocabulary]]` | all | the pages that `vocab-drift` runs on |

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;
use sitemend_base::settings::patterns::UrlPatterns;
use url::Url;

use crate::cache::CachedKind;
use crate::context::AuditContext;
use crate::page_result::BUILD_ID;

pub(super) struct SettingsHash {
    /// The hash of what bears on any address.
    of_site: u64,
    /// The hash of the rules and ignores that apply to every page.
    of_every_page: u64,
    /// The hash of each other rule and ignore, with its pages.
    of_some_pages: Vec<(UrlPatterns, u64)>,
}

fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

impl SettingsHash {
    pub(super) fn new(context: &AuditContext) -> Self {
        let AuditContext { config, rules, facts, start, soft_404, .. } = context;
        let of_site = hash((
            BUILD_ID,
            (&config.analysis_hash, rules.self_links),
            (config.render.mode as u8, config.prevention.covered.is_empty()),
            (&facts.site, start, soft_404.has_catch_all_page()),
        ));
        let of_rules = rules.iter().map(|rule| {
            let vocabulary = rule.reads_vocabulary().then(|| rules.vocabulary());
            (&rule.file.pages, hash((&rule.slug, &rule.text, vocabulary)))
        });
        // Links are judged anew in every sweep.
        let of_ignores = (config.rules.ignore.iter())
            .filter(|ignore| !ignore.rule.as_ref().is_some_and(|rule| rules.requests_link_targets(rule)))
            .filter(|ignore| !facts.now.is_some_and(|now| ignore.has_expired(now)))
            .map(|ignore| (&ignore.page, hash((&ignore.rule, ignore.target.written()))));
        let (everywhere, scoped): (Vec<_>, Vec<_>) =
            of_rules.chain(of_ignores).partition(|(pages, _)| pages.is_empty());
        Self {
            of_site,
            of_every_page: hash(Vec::from_iter(everywhere.into_iter().map(|(_, hash)| hash))),
            of_some_pages: scoped.into_iter().map(|(pages, hash)| (pages.clone(), hash)).collect(),
        }
    }

    /// Returns the hash for one entry. No rule has a say in whether a file is alive.
    pub(super) fn of(&self, url: &Url, kind: CachedKind) -> u64 {
        if !matches!(kind, CachedKind::Page | CachedKind::Stylesheet) {
            return self.of_site;
        }
        let applying = self.of_some_pages.iter().filter(|(pages, _)| pages.matches(url)).map(|(_, hash)| hash);
        hash((self.of_site, self.of_every_page, Vec::from_iter(applying)))
    }
}
