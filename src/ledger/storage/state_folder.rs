//! The state folder: its lock, and the marker that binds it to one site.

use std::fmt::Display;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Error, Result, bail};
use rustix::process::{Pid, test_kill_process};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sitemend_base::error::UserError;
use sitemend_base::test_hooks::fail_point;
use sitemend_config::Config;
use url::{Position, Url};

use super::{json_file, permissions};

const MARKER: &str = "ledger.json";
pub(crate) const DATABASE: &str = "db";
pub(crate) const UNDO: &str = "undo";

/// sled opens a folder that it cannot read as an empty one. This file says what should be in there.
#[derive(Default, Deserialize, Serialize)]
struct FolderMarker {
    /// The site is set by the first sweep that files anything, so that a mistyped address binds nothing.
    site: Option<Url>,
    last_run: u64,
}

pub(crate) struct StateFolder {
    path: PathBuf,
    pub site: Url,
    is_format_marked: AtomicBool,
    _lock: File,
}

impl StateFolder {
    pub(crate) fn open(config: &Config) -> Result<Self> {
        let path = config.state_folder();
        permissions::prepare(&path)?;
        let shown = path.display();
        let lock = DirBuilder::new().recursive(true).mode(0o700).create(path.join(UNDO));
        let lock = lock.and_then(|()| File::options().create(true).append(true).mode(0o600).open(path.join("lock")));
        let lock = lock.with_context(|| permissions::cannot_open(&path))?;
        match take_lock(&lock, &path.join("lock")) {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => bail!(UserError::new(
                format!("the ledger in {shown} is locked: another sitemend is using it"),
                "Wait for that one to end, or stop it if it is a daemon. Then run this again."
            )),
            Err(TryLockError::Error(error)) => return Err(error).context(format!("cannot lock the ledger in {shown}")),
        }
        let folder = Self { path, site: config.url().clone(), is_format_marked: false.into(), _lock: lock };
        let mut marker = folder.marker()?;
        if let Some(owner) = marker.site.as_ref().filter(|owner| !same_site(owner, &folder.site)) {
            let (shown, site) = (folder.path.display(), &folder.site);
            let cause = format!("the ledger in {shown} belongs to {owner}, and this config is for {site}");
            bail!(UserError::new(cause, "Give each site its own folder, like: state = \".sitemend-2\""));
        }
        if fs::read_dir(folder.join(DATABASE)).map_or(true, |mut entries| entries.next().is_none()) {
            marker.last_run = 0;
            folder.write(MARKER, &marker)?;
        }
        Ok(folder)
    }

    pub(crate) fn check_last_run(&self, found: u64) -> Result<()> {
        match self.marker()?.last_run {
            expected if found < expected => Err(self.damaged(format!("it ends at run {found}, and had {expected}"))),
            _ => Ok(()),
        }
    }

    /// Puts this release's format in the marker before its first row is stored. An older release then refuses the
    /// folder as newer, and does not call it damaged.
    pub(crate) fn mark_format(&self) -> Result<()> {
        if !self.is_format_marked.load(Ordering::Relaxed) {
            self.write(MARKER, &self.marker()?)?;
            self.is_format_marked.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    pub(crate) fn mark_last_run(&self, last_run: u64) -> Result<()> {
        self.write(MARKER, &FolderMarker { last_run, ..self.marker()? })
    }

    pub(crate) fn bind_to_site(&self) -> Result<()> {
        self.write(MARKER, &FolderMarker { site: Some(self.site.clone()), ..self.marker()? })
    }

    fn marker(&self) -> Result<FolderMarker> {
        Ok(self.read(MARKER)?.unwrap_or_default())
    }

    pub(crate) fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub(crate) fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        json_file::read(&self.join(name))
    }

    pub(crate) fn write(&self, name: &str, content: &impl Serialize) -> Result<()> {
        json_file::replace(&self.join(name), content).with_context(|| self.cannot_write())
    }

    pub(crate) fn cannot_write(&self) -> String {
        format!("cannot write to the ledger in {} (check the disk's free space and permissions)", self.path.display())
    }

    pub(crate) fn damaged(&self, cause: impl Display) -> Error {
        let help = format!(
            "Move {} aside, then import your last export or sweep again. The undo records are kept apart, and still work.",
            self.join(DATABASE).display()
        );
        UserError::new(format!("the ledger in {} is damaged: {cause}", self.path.display()), help).into()
    }
}

/// A child that a killed sitemend was just starting shares its lock until it has started, which is worth a short wait.
/// The file names the holder, so that a living one is reported at once.
fn take_lock(lock: &File, path: &Path) -> Result<(), TryLockError> {
    let holder_lives = || {
        let holder = fs::read_to_string(path).ok().and_then(|text| text.parse::<i32>().ok());
        holder.and_then(|id| Pid::from_raw(id.max(0))).is_some_and(|holder| test_kill_process(holder).is_ok())
    };
    let mut taken = lock.try_lock();
    for _ in 0..100 {
        if !matches!(taken, Err(TryLockError::WouldBlock)) || holder_lives() {
            break;
        }
        fail_point!("waiting-for-ledger-lock");
        std::thread::sleep(Duration::from_millis(50));
        taken = lock.try_lock();
    }
    if taken.is_ok() {
        // Without it the lock still holds, and a refusal only comes later.
        let _ = fs::write(path, std::process::id().to_string());
    }
    taken
}

/// Returns the site that the ledger in `state` is bound to.
pub(crate) fn owner(state: &Path) -> Result<Option<Url>> {
    Ok(json_file::read::<FolderMarker>(&state.join(MARKER))?.and_then(|marker| marker.site))
}

/// Whether two addresses name one site. A site that moves from http to https stays the same.
pub(crate) fn same_site(one: &Url, other: &Url) -> bool {
    let name = |url: &Url| url[Position::BeforeHost..Position::AfterPath].trim_end_matches('/').to_owned();
    name(one) == name(other)
}
