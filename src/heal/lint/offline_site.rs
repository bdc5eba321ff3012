//! Judges a draft's links without the network: by the last sweep's routes and the files that exist now.
//!
//! If sitemend does not know the site's generator, or the site has no source files, only relative links to Markdown
//! files are judged by the files. The sweep decides the others:
//!
//! | verdict | when |
//! | --- | --- |
//! | alive | The last sweep saw the address, a source file or one of the drafts has it, or a relative link names a file beside the draft. Source files are those under `[cms] root` (for `git`, if the config lies at the top of a checkout) and in `static`, `public` or `assets` beside it. |
//! | dead | None of those, and a sweep has seen the whole site; or its source file has been renamed or deleted since the sweep. If `[redirects]` or proof of a move gives a living address for it, `--fix` writes that. |
//! | unverified | No complete sweep yet; a source file has only its name; an image or download on a site without source files, which may be a new upload; a relative link in a draft whose own address is a guess; a missing `#id` on the draft itself. |

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use percent_encoding::percent_decode_str;
use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_base::site::SiteScope;
use sitemend_config::Config;
use sitemend_config::cms::CmsConfig;
use sitemend_crawl::link_graph::anchors::{Anchors, names_an_element};
use sitemend_crawl::link_graph::generated_links::owner_of_feed;
use sitemend_evidence::moves::DeadAddress;
use sitemend_ledger::SiteInventory;
use sitemend_page::{Link, LinkKind, Page, name_of};
use sitemend_rules::RuleFacts;
use sitemend_rules::dead_link::{DeadTarget, LinkRemedy};
use sitemend_rules::findings::{Occurrence, Unverified};
use sitemend_stores::files::generators::{STATIC_FOLDERS, paths};
use sitemend_stores::files::{FileStore, SourceFormat, checkout_of, ensure_repairable, ensure_writable};
use sitemend_stores::{AddressClaim, StoreError};
use url::Url;

use super::draft::Draft;
use super::moved_targets::{MovedTargets, OfflineFacts, lost_pages, upcoming_pages};
use super::source_walk::sources_root;
use super::{NO_SITE, generator_config, slipped_links};
use crate::addresses::configured_redirect;
use crate::error::Explanation;

/// The reason of a dead target that is only a suspect. See [`OfflineSite::suspecting_unseen_links`].
pub(super) const UNSEEN: &str = "the last sweep did not see it, and the site has not been asked";

pub(super) const LOST: &str = "its source file has gone since the last sweep";

pub(super) struct OfflineSite<'c> {
    config: &'c Config,
    scope: SiteScope,
    /// Whether anything is known of the site but its address.
    is_known: bool,

    /// The routes that answer, or will once the drafts are published, by their normalized path.
    routes: FxHashMap<String, String>,
    /// The normalized paths that a source file may have, to go by its name alone.
    guessed_routes: FxHashSet<String>,
    sources: Option<(FileStore, PathBuf)>,
    addresses: FxHashMap<PathBuf, Url>,
    /// The last sweep's inventory, without its routes, which have moved to `routes`.
    inventory: Option<SiteInventory>,
    /// The routes whose source file has gone since the last sweep.
    lost: BTreeSet<String>,
    moved: MovedTargets,
    suspects_unseen_links: bool,
}

pub(super) enum OfflineLinkStatus {
    Alive,
    Skipped,
    Unverified(Cow<'static, str>),
    Dead(DeadTarget),
}

impl OfflineLinkStatus {
    pub(super) fn record(self, target: String, facts: &mut RuleFacts, unverified: &mut Vec<Unverified>) {
        match self {
            Self::Alive | Self::Skipped => {}
            Self::Unverified(reason) => unverified.push(Unverified { target, reason: reason.into() }),
            Self::Dead(dead) => drop(facts.dead_targets.insert(target, dead)),
        }
    }
}

/// Whether a template completes the link's address.
pub(super) fn is_templated(page: &Page, link: &Link) -> bool {
    let written = page.written_address(link);
    written.contains(['{', '<']) && ["{{", "{%", "<?", "<%", "${"].iter().any(|template| written.contains(template))
}

fn explain(refusal: StoreError) -> Explanation {
    match refusal {
        StoreError::Refused(error) => Explanation::new(error.cause, error.help),
        other => other.to_string().into(),
    }
}

/// Returns the path without the differences that servers overlook.
fn normalize_path(path: &str) -> String {
    let path = percent_decode_str(path.split('?').next().unwrap_or_default()).decode_utf8_lossy();
    path.strip_suffix("/index.html").unwrap_or(&path).trim_end_matches('/').into()
}

impl<'c> OfflineSite<'c> {
    /// Returns a site of which only the address is known.
    pub(super) fn unknown(config: &'c Config) -> Self {
        let (scope, (routes, addresses, lost, moved)) = (SiteScope::around(config.url()), Default::default());
        let (is_known, suspects_unseen_links) = (false, false);
        Self {
            config,
            scope,
            is_known,
            routes,
            guessed_routes: FxHashSet::default(),
            sources: None,
            addresses,
            inventory: None,
            lost,
            moved,
            suspects_unseen_links,
        }
    }

    pub(super) fn open(config: &'c Config) -> Result<Self> {
        let mut inventory = SiteInventory::read(config)?;
        let mut routes = inventory.as_mut().map(|inventory| std::mem::take(&mut inventory.routes)).unwrap_or_default();
        let root = sources_root(config);
        let sources = root.map(|root| (FileStore::at(root.components().collect(), config.url().clone()), root));
        let addresses = sources.as_ref().map(|(files, _)| files.addresses()).transpose()?.unwrap_or_default();
        routes.append(&mut upcoming_pages(&addresses, &routes));
        let lost =
            sources.as_ref().map(|(files, root)| lost_pages(config, files, root)).transpose()?.unwrap_or_default();
        let addresses =
            addresses.into_iter().filter_map(|(path, url)| Some((path.canonicalize().ok()?, url))).collect();
        // Of a path and its variants with a query, the path comes last and stays.
        let routes = routes
            .into_iter()
            .rev()
            .filter(|route| !lost.contains(route))
            .map(|route| (normalize_path(&route), route))
            .collect();
        Ok(Self { is_known: true, routes, sources, addresses, inventory, lost, ..Self::unknown(config) })
    }

    /// Makes every link that the last sweep did not see dead for the reason [`UNSEEN`], for a caller who asks the site.
    pub(super) fn suspecting_unseen_links(self) -> Self {
        Self { suspects_unseen_links: true, ..self }
    }

    pub(super) fn is_own_host(&self, url: &Url) -> bool {
        self.scope.is_own_host(url)
    }

    /// Whether the draft is for a site that a config or `--url` speaks of, and not only a file of a repository.
    pub(super) fn holds(&self, draft: &Draft) -> bool {
        let Some(file) = &draft.named_path else { return true };
        match self.root() {
            Some(root) => file.starts_with(paths::absolute(root)),
            None if self.is_known => self.inventory.is_some() || self.config.cms.is_some(),
            None => self.url().as_str() != NO_SITE,
        }
    }

    /// Whether the address shows its own fault: it is mistyped, or on a former host.
    pub(super) fn is_slipped(&self, url: &Url) -> bool {
        slipped_links::meant_addresses(url, self.config, &self.scope).is_some()
    }

    pub(super) fn is_excluded(&self, url: &Url) -> bool {
        let exclude = &self.config.crawl.exclude;
        if self.is_own_host(url) { exclude.matches(url) } else { exclude.matches_external(url) }
    }

    pub(super) fn has_exclusions(&self) -> bool {
        !self.config.crawl.exclude.is_empty()
    }

    pub(super) fn is_remapped(&self, url: &Url) -> bool {
        self.config.crawl.remap.covers(url)
    }

    /// Returns the whole form of an address below the base path, if there is a config to say.
    pub(super) fn url_at(&self, address: &str) -> Option<Url> {
        self.scope.root().join(&format!(".{}", paths::escaped(address))).ok().filter(|_| self.is_known)
    }

    /// Whether the last sweep saw the address answer, and its source has not gone since.
    pub(super) fn has_seen(&self, url: &Url) -> bool {
        self.inventory.is_some() && self.is_own_host(url) && self.route_of(url).is_some()
    }

    pub(super) fn is_fully_swept(&self) -> bool {
        self.inventory.as_ref().is_some_and(|inventory| inventory.complete)
    }

    /// Returns the route that answers at the address's path, if one does.
    fn route_of(&self, url: &Url) -> Option<&String> {
        self.routes.get(&normalize_path(url.path()))
    }

    pub(super) fn url(&self) -> &Url {
        self.config.url()
    }

    /// Whether the occurrence is a link to one of the site's former hosts.
    pub(super) fn is_on_former_host(&self, found: &Occurrence) -> bool {
        found.target.as_ref().is_some_and(|target| self.config.former_hosts.contains_address(target, self.url()))
    }

    /// Returns the folder of the site's sources.
    pub(super) fn root(&self) -> Option<&Path> {
        self.sources.as_ref().map(|(_, root)| root.as_path())
    }

    /// Whether the site is under a path of its host. None without a config.
    pub(crate) fn has_base_path(&self) -> Option<bool> {
        self.is_known.then(|| self.scope.root().path() != "/")
    }

    /// Whether the last sweep saw a link to this id on the draft's page.
    pub(super) fn is_linked_to(&self, draft: &Draft, id: &str) -> bool {
        let swept = self.route_of(&draft.page.url).and_then(|route| self.url().join(route).ok());
        self.inventory.as_ref().zip(swept).is_some_and(|(inventory, page)| inventory.is_linked_to(&page, id))
    }

    /// Returns why the draft's file may get no edit at all, if that is so.
    pub(crate) fn refusal_to_edit(&self, draft: &Draft) -> Option<Explanation> {
        let file = draft.path.as_deref().or(draft.named_path.as_deref()).filter(|file| file.exists())?;
        // A draft that was given its address need not lie among the sources yet.
        let has_root = matches!(self.config.cms, Some(CmsConfig::Files(_) | CmsConfig::Git(_)));
        if !draft.has_given_url && !has_root && generator_config::is_outside_source_folders(file) {
            let cause = format!("{} is outside the folders that the site's generator reads", file.display());
            return Some(Explanation::new(cause, "If it is meant for the site, give it its --url."));
        }
        let without_root = draft.has_given_url.then(|| Config::for_site(self.url().clone()));
        Some(explain(ensure_repairable(file, without_root.as_ref().unwrap_or(self.config)).err()?))
    }

    /// Returns why not even a link that is spelt for the file's own project may be written to it, if that is so.
    pub(super) fn refusal_to_write(&self, draft: &Draft) -> Option<Explanation> {
        let file = draft.path.as_deref().or(draft.named_path.as_deref()).filter(|file| file.exists())?;
        Some(explain(ensure_writable(file, self.config).err()?))
    }

    /// Whether the draft is read away from the site, as a README is, so that its links to the site need their host.
    pub(crate) fn is_read_elsewhere(&self, draft: &Draft) -> bool {
        let Some(file) = draft.named_path.as_deref().and_then(|file| file.canonicalize().ok()) else { return false };
        let is_outside =
            self.root().and_then(|root| root.canonicalize().ok()).is_some_and(|root| !file.starts_with(root));
        let is_readme = file.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("readme"));
        (is_outside || is_readme) && self.refusal_to_edit(draft).is_some()
    }

    /// Returns the address that a source file has by convention, and whether the last sweep found a page there.
    pub(super) fn address_of(&self, file: &Path) -> Option<(Url, bool)> {
        self.sources.as_ref()?;
        let url = self.addresses.get(&file.canonicalize().ok()?)?;
        Some((url.clone(), self.route_of(url).is_some()))
    }

    /// Adds the addresses of the drafts themselves, and those of their targets that a source file has.
    pub(crate) fn add_draft_routes(&mut self, drafts: &[Draft]) -> Result<()> {
        let mut living: Vec<Url> = drafts.iter().map(|draft| draft.page.url.clone()).collect();
        if let Some((files, _)) = &self.sources {
            let targets = drafts.iter().flat_map(|draft| &draft.page.targets);
            let meant = |url: &Url| slipped_links::meant_addresses(url, self.config, &self.scope);
            let targets = targets.flat_map(|url| meant(url).unwrap_or_else(|| vec![url.clone()]));
            let unknown = targets.filter(|url| self.scope.is_own_host(url) && self.route_of(url).is_none());
            let unknown: Vec<Url> = unknown.collect::<BTreeSet<_>>().into_iter().collect();
            let claims = files.claims_on(&unknown)?;
            let usual: FxHashSet<String> = self.addresses.values().map(|url| normalize_path(url.path())).collect();
            for (url, claim) in unknown.into_iter().zip(claims) {
                let path = normalize_path(url.path());
                if matches!(claim, AddressClaim::Moved(_)) || usual.contains(&path) || self.has_file(&url) {
                    living.push(url);
                } else if claim != AddressClaim::Nobody {
                    self.guessed_routes.insert(path);
                }
            }
        }
        for url in living {
            self.routes.entry(normalize_path(url.path())).or_insert_with(|| url.path().into());
        }
        Ok(())
    }

    /// Whether the root, or a folder beside it, has a file that is served as it is at this address.
    fn has_file(&self, url: &Url) -> bool {
        let path = normalize_path(url.path());
        let path = path.strip_prefix(&normalize_path(self.url().path())).unwrap_or(&path).trim_start_matches('/');
        let is_beside =
            |root: &Path| STATIC_FOLDERS.iter().any(|folder| root.join("..").join(folder).join(path).is_file());
        self.root().is_some_and(|root| {
            is_beside(root) || SourceFormat::of(Path::new(path)).is_none() && root.join(path).is_file()
        })
    }

    /// Whether a sweep would have met this address, had it been there.
    fn is_swept(&self, url: &Url) -> bool {
        let crawl = &self.config.crawl;
        self.is_known
            && self.scope.is_own_host(url)
            && url.path().starts_with(self.scope.root().path())
            && crawl.include.is_empty_or_matches(url)
            && !crawl.exclude.matches(url)
    }

    /// Returns what the rules may know about `page`, by its links' addresses alone.
    pub(super) fn facts(&self, draft: &Draft, page: &Page) -> RuleFacts {
        let (mut facts, anchors) = (RuleFacts::new(page.url.clone(), None), self.own_anchors(page));
        for link in page.links.iter().filter(|link| !is_templated(page, link)) {
            if let Some((target, status)) = self.status(draft, page, &anchors, link, &facts) {
                status.record(target, &mut facts, &mut Vec::new());
            }
        }
        facts
    }

    /// Lists the page's ids for [`Self::status`], which needs them only on a known site.
    pub(super) fn own_anchors(&self, page: &Page) -> Anchors {
        if self.is_known { Anchors::of(page) } else { Anchors::default() }
    }

    /// Returns a link's target and its status, unless the `facts` call that target dead already.
    pub(super) fn status(
        &self,
        draft: &Draft,
        page: &Page,
        anchors: &Anchors,
        link: &Link,
        facts: &RuleFacts,
    ) -> Option<(String, OfflineLinkStatus)> {
        let target = page.target(link);
        match link.fragment.as_deref() {
            Some(fragment) if *target == page.url && self.is_known => {
                Some((page.address(link).into(), self.own_fragment_status(page, anchors, link, fragment)))
            }
            _ if facts.dead_targets.contains_key(target.as_str()) => None,
            _ => Some((target.to_string(), self.link_status(draft, page, link))),
        }
    }

    fn link_status(&self, draft: &Draft, page: &Page, link: &Link) -> OfflineLinkStatus {
        let target = page.target(link);
        let written = link.attribute.and_then(|name| page.element(link.element).attribute(name)).unwrap_or("/").trim();
        if let Some(meant) = slipped_links::meant_addresses(target, self.config, &self.scope) {
            // A query may name another page than the path alone does.
            let is_same =
                |url: &Url, route: &String| url.query().is_none() || url.path() != "/" || route == name_of(url);
            let is_known = |url: &Url| {
                self.scope.is_own_origin(url) && self.route_of(url).is_some_and(|route| is_same(url, route))
            };
            return OfflineLinkStatus::Dead(slipped_links::describe(
                target,
                &meant,
                link.kind == LinkKind::Anchor,
                is_known,
            ));
        }
        if !self.is_swept(target) {
            return OfflineLinkStatus::Skipped;
        }
        if self.suspects_unseen_links {
            // A query may name another page than the path alone does, as `/?p=7` names a draft.
            let is_seen = self
                .route_of(target)
                .is_some_and(|route| route.split_once('?').map(|(_, query)| query) == target.query());
            let suspect = || OfflineLinkStatus::Dead(self.dead_target(UNSEEN.into(), target.clone(), page, link, None));
            return if is_seen { OfflineLinkStatus::Alive } else { suspect() };
        }
        if self.route_of(target).is_some() {
            return OfflineLinkStatus::Alive;
        }
        if owner_of_feed(target).is_some_and(|owner| self.routes.contains_key(&normalize_path(owner))) {
            return OfflineLinkStatus::Unverified("a sweep asks for only some of the pages' feeds".into());
        }
        if !written.starts_with('/') && Url::parse(written).is_err() {
            let file = normalize_path(written.split('#').next().unwrap_or_default());
            let beside = draft.named_path.as_deref().map(|named| paths::folder_of(named).join(&file));
            if beside.is_some_and(|beside| beside.is_file() || !draft.has_certain_url && beside.is_dir()) {
                return OfflineLinkStatus::Alive;
            }
            let names_a_source = draft.named_path.is_some() && (file.ends_with(".md") || file.ends_with(".mdx"));
            if !draft.has_certain_url && !names_a_source {
                let why = "it is relative, and the draft's own address is not certain; give --url";
                return OfflineLinkStatus::Unverified(why.into());
            }
        }
        if self.guessed_routes.contains(&normalize_path(target.path())) {
            return OfflineLinkStatus::Unverified(
                "a source file has its name, but no sweep has seen this address".into(),
            );
        }
        if !self.is_fully_swept() {
            return OfflineLinkStatus::Unverified("no source file has it, and no sweep has seen the whole site".into());
        }
        let is_file = !link.kind.is_document()
            || mime_guess::from_path(target.path()).first().is_some_and(|kind| kind.type_() != "text");
        if is_file && self.sources.is_none() {
            let why = "the last sweep did not see this file, but it may have been uploaded since";
            return OfflineLinkStatus::Unverified(why.into());
        }
        let reason = match self.sources {
            Some(_) if self.lost.contains(name_of(target)) => LOST,
            Some(_) => "the last sweep did not see it, and no source file has this address",
            None => "the last sweep did not see it",
        };
        OfflineLinkStatus::Dead(self.dead_target(reason.into(), target.clone(), page, link, None))
    }

    /// Looks for where a link to a page that the sources lack should lead, by the config and the sweeps.
    pub(super) fn dead_page(&self, url: Url, page: &Page, link: &Link) -> DeadTarget {
        if self.inventory.is_some() {
            return self.dead_target(String::new(), url, page, link, None);
        }
        DeadTarget::new("", configured_redirect(self.config, &url).map_or(LinkRemedy::None, LinkRemedy::Retarget))
    }

    /// Looks for where a dead link should lead. `ids` are the page's own, for a link to one that it lacks. Otherwise `url`
    /// has no fragment, so that one answer serves all links to a dead page, and each keeps its own.
    fn dead_target(&self, reason: String, url: Url, page: &Page, link: &Link, ids: Option<&[String]>) -> DeadTarget {
        let text = page.element(link.element).text();
        let living_page = ids.map(|ids| (&page.url, ids));
        let dead = DeadAddress {
            url: &url,
            text: &text,
            is_anchor: link.kind.is_document(),
            linked_from: page.name(),
            living_page,
        };
        let facts = OfflineFacts {
            config: self.config,
            files: self.sources.as_ref().map(|(files, _)| files),
            routes: Box::new(self.routes.values().map(String::as_str)),
            lost: &self.lost,
            is_complete: self.is_fully_swept(),
        };
        let answers = |url: &Url| self.scope.is_own_host(url) && (self.route_of(url).is_some() || self.has_file(url));
        let found = self.moved.suggest(facts, &dead, answers);
        let proven = found.suggestions.proven().map(|proven| proven.url.clone());
        let configured = configured_redirect(self.config, &url).filter(answers);
        let remedy = configured.clone().or(proven).map_or(LinkRemedy::None, LinkRemedy::Retarget);
        let hint = found.hint(&url).filter(|_| configured.is_none());
        DeadTarget { hint, suggestions: Some(Arc::new(found.suggestions)), ..DeadTarget::new(reason, remedy) }
    }

    fn own_fragment_status(&self, page: &Page, anchors: &Anchors, link: &Link, fragment: &str) -> OfflineLinkStatus {
        if !names_an_element(fragment) || anchors.resolves(fragment) {
            return OfflineLinkStatus::Alive;
        }
        if page.is_fragment() || page.elements().any(|element| element.name() == "script") {
            return OfflineLinkStatus::Unverified(
                "the draft has no such id, though its theme or a script may add one".into(),
            );
        }
        let ids = Vec::from_iter(anchors.names().map(String::from));
        OfflineLinkStatus::Dead(self.dead_target(
            format!("no #{fragment} on this page"),
            page.address(link),
            page,
            link,
            Some(&ids),
        ))
    }

    pub(super) fn evidence_notice(&self) -> Option<String> {
        self.moved.notice()
    }

    /// Says what would let `lint` decide more.
    pub(super) fn notice(&self, drafts: &[Draft], unverified: &[Unverified]) -> Option<String> {
        if self.url().as_str() == NO_SITE {
            let is_lone = |draft: &Draft| draft.named_path.as_deref().and_then(checkout_of).is_none();
            let has_own_links = |draft: &Draft| draft.page.targets.iter().any(|url| self.is_own_host(url));
            let help = "if the text is for a site, give --url, the address that it will have";
            return matches!(drafts, [only] if is_lone(only) && has_own_links(only)).then(|| help.into());
        }
        let wants_sweep = self.is_known && !self.is_fully_swept() && !unverified.is_empty();
        wants_sweep.then(|| "run `sitemend sweep` once, and lint will know more of the site's addresses".into())
    }
}
