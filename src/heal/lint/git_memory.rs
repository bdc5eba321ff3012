//! What git knows of the drafts' checkout. Each part is asked for only when it is first needed.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use sitemend_stores::files::generators::WrittenLink;
use sitemend_stores::files::{FormerFiles, checkout_of};

use super::former_state::{FormerState, PresentTarget, TracedTarget};
use super::threads::block_on;

pub(super) struct GitMemory {
    pub checkout: Option<PathBuf>,
    before_changes: OnceLock<FormerState>,
    history: OnceLock<FormerState>,
}

impl GitMemory {
    pub(super) fn around(path: Option<&Path>) -> Self {
        let checkout = path.and_then(checkout_of).map(PathBuf::from);
        Self { checkout, before_changes: OnceLock::new(), history: OnceLock::new() }
    }

    /// Takes the changes to be only these, which have not been made yet.
    pub(super) fn of_planned(before: FormerState) -> Self {
        Self { checkout: None, before_changes: before.into(), history: OnceLock::new() }
    }

    /// Takes the changes to be those since this commit, and not only those that are not committed yet.
    pub(super) fn compare_with(&self, commit: &str) -> Result<&FormerState> {
        let checkout = self.checkout.as_ref().context("there is no git checkout here to find the changes in")?;
        let files = block_on(async || FormerFiles::changed_since(checkout, commit).await)
            .with_context(|| format!("cannot find the changes since {commit}"))?;
        Ok(self.before_changes.get_or_init(|| FormerState::new(files)))
    }

    pub(super) fn before_changes(&self) -> &FormerState {
        self.before_changes.get_or_init(|| self.read(async |top| FormerFiles::changed_since(top, "HEAD").await))
    }

    /// Returns the present files, with every path that one of them has had.
    pub(super) fn history(&self) -> &FormerState {
        self.history.get_or_init(|| self.read(async |top| FormerFiles::ever_renamed(top).await))
    }

    /// What git cannot tell is only less evidence, and gets a notice.
    fn read(&self, ask: impl AsyncFnOnce(&Path) -> Result<FormerFiles> + Send) -> FormerState {
        let Some(checkout) = &self.checkout else { return FormerState::new(FormerFiles::default()) };
        FormerState::new(block_on(async move || ask(checkout).await).unwrap_or_else(|error| {
            let notice = Some(format!("git could not be asked, so moved files are not followed: {error:#}"));
            FormerFiles { notice, ..FormerFiles::default() }
        }))
    }

    /// Traces a link of the file `holder` to what it led to before the changes. `origin` is the page that shows it.
    pub(super) fn trace_in_changes(&self, holder: &Path, origin: &Path, link: &WrittenLink) -> Option<TracedTarget> {
        let state = self.before_changes();
        state.files().next()?;
        let is_old = state.versions_of(holder).all(|before| before.text.contains(link.text));
        state.trace(if is_old { state.path_of(origin) } else { origin }, link)
    }

    /// Traces a dead link through all renames: of its target, and of the file that holds it.
    pub(super) fn trace_in_history(&self, origin: &Path, link: &WrittenLink) -> Option<TracedTarget> {
        let state = self.history();
        state.files().next()?;
        let earlier = state.versions_of(origin).filter(|before| before.text.contains(link.text));
        let origins = earlier.map(|before| before.path.as_path()).chain([origin]);
        let mut found = origins.filter_map(|origin| state.trace(origin, link));
        let first = found.find(|traced| traced.now != PresentTarget::Deleted && !traced.evidence.is_empty())?;
        Some(TracedTarget { is_proven: first.is_proven && found.all(|other| other.now == first.now), ..first })
    }

    pub(super) fn notices(&self) -> impl Iterator<Item = String> {
        [&self.before_changes, &self.history].into_iter().filter_map(|state| state.get()?.notice.clone())
    }
}
