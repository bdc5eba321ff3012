//! Looks for where a draft's dead link should lead, with no network: by what the sweeps remember and git's history.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;
use sitemend_base::site::SiteScope;
use sitemend_config::Config;
use sitemend_evidence::moves::{DeadAddress, MoveConclusion, MoveSearch};
use sitemend_evidence::site_memory::SiteMemory;
use sitemend_ledger::StoredIdentities;
use sitemend_stores::AddressClaim;
use sitemend_stores::files::{FileStore, SourceFormat};
use url::{Position, Url};

use super::threads::block_on;
use crate::moves::{add_recorded_moves, add_store};

/// The search is set up only when a link is dead, as reading the history takes time.
#[derive(Default)]
pub(super) struct MovedTargets(OnceLock<(MoveSearch, Option<String>)>);

/// What `lint` knows of the site.
pub(super) struct OfflineFacts<'f> {
    pub config: &'f Config,
    pub files: Option<&'f FileStore>,
    /// The names that answer, or will once the drafts are published.
    pub routes: Box<dyn Iterator<Item = &'f str> + 'f>,
    /// The names that the last sweep saw, and whose source has gone since.
    pub lost: &'f BTreeSet<String>,
    pub is_complete: bool,
}

impl MovedTargets {
    pub(super) fn suggest(
        &self,
        facts: OfflineFacts,
        dead: &DeadAddress,
        answers: impl Fn(&Url) -> bool,
    ) -> MoveConclusion {
        let (search, _) = self.0.get_or_init(|| open(facts));
        search.suggest(dead, answers).not_leading_to(dead.linked_from)
    }

    /// Says why there was less evidence than there might be.
    pub(super) fn notice(&self) -> Option<String> {
        self.0.get()?.1.clone()
    }
}

/// Lists the pages that the last sweep saw, and that no source file makes any more.
pub(super) fn lost_pages(config: &Config, files: &FileStore, root: &Path) -> Result<BTreeSet<String>> {
    let (mut names, mut addresses) = (Vec::new(), Vec::new());
    for remembered in StoredIdentities::open(config)? {
        let remembered = remembered?;
        let place = remembered.page().and_then(|page| page.place.as_deref()).map(Path::new);
        if !remembered.is_gone()
            && place.is_some_and(|file| SourceFormat::of(file).is_some() && !root.join(file).exists())
        {
            addresses.push(Url::parse(&format!("{}{}", &config.url()[..Position::BeforePath], remembered.name))?);
            names.push(remembered.name.into());
        }
    }
    let claims = if names.is_empty() { Vec::new() } else { files.claims_on(&addresses)? };
    Ok(names
        .into_iter()
        .zip(claims)
        .filter(|(_, claim)| *claim == AddressClaim::Nobody)
        .map(|(name, _)| name)
        .collect())
}

/// Lists the addresses of the source files that no sweep has seen, where the files beside them show that the generator
/// keeps to convention. Any other may get an address that only its config knows.
pub(super) fn upcoming_pages(sources: &[(PathBuf, Url)], routes: &BTreeSet<String>) -> BTreeSet<String> {
    let (seen, unseen): (Vec<_>, Vec<_>) = sources.iter().partition(|(_, url)| routes.contains(url.path()));
    let usual_folders: BTreeSet<_> =
        seen.iter().filter(|(file, _)| !is_index(file)).map(|(file, _)| file.parent()).collect();
    let sure = unseen.into_iter().filter(|(file, _)| usual_folders.contains(&file.parent()));
    sure.map(|(_, url)| url.path().into()).collect()
}

/// A folder's own page has the folder's address, whatever pattern the others follow.
fn is_index(file: &Path) -> bool {
    file.file_stem()
        .is_some_and(|stem| ["index", "_index", "readme"].iter().any(|name| stem.eq_ignore_ascii_case(name)))
}

fn open(OfflineFacts { config, files, routes, lost, is_complete }: OfflineFacts) -> (MoveSearch, Option<String>) {
    let unread = |error| Some(format!("{error:#}"));
    let (mut memory, mut notice) = match StoredIdentities::open(config).and_then(StoredIdentities::into_memory) {
        Ok(memory) => (memory, None),
        Err(error) => (SiteMemory::default(), unread(error)),
    };
    lost.iter().for_each(|name| memory.mark_gone(name));
    memory.add_living(routes);
    // Texts that were written since the last sweep are not in the memory.
    let mut search = MoveSearch::new(SiteScope::around(config.url()), memory, is_complete && files.is_none());
    if let Some(files) = files {
        notice = notice.or(block_on(async || add_store(&mut search, files, true).await).unwrap_or_else(unread));
    }
    add_recorded_moves(&mut search, config, &[]);
    (search, notice)
}
