//! The state folder: its lock, its marker, and files that are really on disk.

use std::fmt::Display;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write as _};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sitemend_base::test_hooks::fail_point;
use sitemend_config::Config;
use url::{Position, Url};

use crate::{FORMAT, permissions};

const MARKER: &str = "ledger.json";
pub const DATABASE: &str = "db";
pub const UNDO: &str = "undo";

/// sled opens a folder that it cannot read as an empty one. This file says what should be in there.
#[derive(Default, Deserialize, Serialize)]
struct FolderMarker {
    /// Set by the first sweep that files anything, so that a mistyped address binds nothing.
    site: Option<Url>,
    last_run: u64,
}

#[derive(Deserialize, Serialize)]
struct WithFormat<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

pub struct StateFolder {
    path: PathBuf,
    pub site: Url,
    _lock: File,
}

impl StateFolder {
    pub fn open(config: &Config) -> Result<Self> {
        let path = config.state_folder();
        permissions::prepare(&path)?;
        let shown = path.display();
        let lock = DirBuilder::new().recursive(true).mode(0o700).create(path.join(UNDO));
        let lock = lock.and_then(|()| File::options().create(true).append(true).mode(0o600).open(path.join("lock")));
        let lock = lock.with_context(|| {
            format!("cannot open the ledger in {shown}; set `state` to a folder that this user may write to")
        })?;
        match take_lock(&lock, &path.join("lock")) {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => bail!(
                "the ledger in {shown} is locked: another sitemend is using it\nWait for that one to end, or stop it if it is a daemon. Then run this again."
            ),
            Err(TryLockError::Error(error)) => return Err(error).context(format!("cannot lock the ledger in {shown}")),
        }
        let folder = Self { path, site: config.url().clone(), _lock: lock };
        let mut marker = folder.marker()?;
        if let Some(owner) = marker.site.as_ref().filter(|owner| !same_site(owner, &folder.site)) {
            bail!(
                "the ledger in {} belongs to {owner}, and this config is for {}\nGive each site its own folder, like: state = \".sitemend-2\"",
                folder.path.display(),
                folder.site
            );
        }
        if fs::read_dir(folder.join(DATABASE)).map_or(true, |mut entries| entries.next().is_none()) {
            marker.last_run = 0;
            folder.write(MARKER, &marker)?;
        }
        Ok(folder)
    }

    pub fn check_last_run(&self, found: u64) -> Result<()> {
        match self.marker()?.last_run {
            expected if found < expected => Err(self.damaged(format!("it ends at run {found}, and had {expected}"))),
            _ => Ok(()),
        }
    }

    pub fn mark_last_run(&self, last_run: u64) -> Result<()> {
        self.write(MARKER, &FolderMarker { last_run, ..self.marker()? })
    }

    pub fn bind_to_site(&self) -> Result<()> {
        self.write(MARKER, &FolderMarker { site: Some(self.site.clone()), ..self.marker()? })
    }

    fn marker(&self) -> Result<FolderMarker> {
        Ok(self.read(MARKER)?.unwrap_or_default())
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        read(&self.join(name))
    }

    pub fn write(&self, name: &str, content: &impl Serialize) -> Result<()> {
        let bytes = serde_json::to_vec(&WithFormat { format: FORMAT, content })?;
        replace(&self.join(name), &bytes).with_context(|| self.cannot_write())
    }

    pub fn cannot_write(&self) -> String {
        format!("cannot write to the ledger in {} (check the disk's free space and permissions)", self.path.display())
    }

    pub fn damaged(&self, cause: impl Display) -> Error {
        anyhow!(
            "the ledger in {} is damaged: {cause}\nMove {} aside, then import your last export or sweep again. The undo records are kept apart, and still work.",
            self.path.display(),
            self.join(DATABASE).display()
        )
    }
}

/// A child that a killed sitemend was just starting shares its lock until it has started, which is worth a short wait.
/// The file names the holder, so that a living one is reported at once.
fn take_lock(lock: &File, path: &Path) -> Result<(), TryLockError> {
    let holder_lives = || {
        let holder = fs::read_to_string(path).ok().and_then(|text| text.parse::<i32>().ok());
        // SAFETY: a plain system call. Signal 0 sends nothing, and only asks whether the process exists.
        holder.is_some_and(|id| id > 0 && unsafe { libc::kill(id, 0) } == 0)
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

/// The site that the ledger in `state` is bound to.
pub fn owner(state: &Path) -> Result<Option<Url>> {
    Ok(read::<FolderMarker>(&state.join(MARKER))?.and_then(|marker| marker.site))
}

/// A site that moves from http to https is still the same site.
pub fn same_site(one: &Url, other: &Url) -> bool {
    let name = |url: &Url| url[Position::BeforeHost..Position::AfterPath].trim_end_matches('/').to_owned();
    name(one) == name(other)
}

pub fn check_format(format: u32, what: impl Display) -> Result<()> {
    if format > FORMAT {
        bail!("{what} was written by a newer sitemend (format {format}; this one reads {FORMAT})\nUpgrade sitemend.");
    }
    Ok(())
}

/// One of the folder's JSON files, if it exists.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Format {
        format: u32,
    }
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        other => other.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let damaged =
        |error| anyhow!("{} is damaged: {error}\nRestore it from a backup, or move it aside.", path.display());
    check_format(serde_json::from_slice::<Format>(&bytes).map_err(damaged)?.format, path.display())?;
    serde_json::from_slice(&bytes).map(Some).map_err(damaged)
}

/// After a crash or a power cut, the file is either as it was or whole.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // The name is fixed, so that what a kill leaves behind is used again.
    let draft = path.with_file_name(".draft.json");
    let created = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft);
    let written = created.and_then(|mut file| file.write_all(bytes).and_then(|()| file.sync_all()));
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    }
    written?;
    fs::rename(&draft, path)?;
    File::open(path.parent().unwrap_or(Path::new(".")))?.sync_all()
}
