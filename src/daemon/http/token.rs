//! The daemon's token: one that its owner gave, or else one that it makes and keeps in a state folder.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use sitemend_base::error::UserError;
use sitemend_base::settings::secret::{Secret, SecretString};
use sitemend_config::secrets::ReadSecret;
use sitemend_ledger::permissions;

use crate::site_tokens::random_text;

const FILE: &str = "daemon.token";
const MIN_LENGTH: usize = 16;

pub(super) struct ApiToken {
    pub secret: SecretString,
    /// Where the daemon keeps a token of its own making. None if its owner gave the token.
    pub file: Option<PathBuf>,
}

impl ApiToken {
    pub(super) fn given(secret: SecretString) -> Result<Self> {
        check(&secret)?;
        Ok(Self { secret, file: None })
    }

    /// Reads the token in the first of these folders that has one, so that adding a site does not change it. If none
    /// has, a new one goes into the first.
    pub(crate) async fn read_or_create(state_folders: &[PathBuf]) -> Result<Self> {
        let files: Vec<PathBuf> = state_folders.iter().map(|folder| folder.join(FILE)).collect();
        let existing = files.iter().find(|file| file.metadata().is_ok_and(|found| found.len() > 0));
        let file = std::path::absolute(existing.or(files.first()).context("there is no site to watch")?)?;
        let is_private = if existing.is_some() { Ok(permissions::restrict_to_owner(&file)?) } else { create(&file) };
        is_private.with_context(|| format!("cannot write the daemon's token to {}", file.display()))?;
        let secret = Secret::File(file.clone()).read(Path::new(""), "the daemon's token").await?;
        check(&secret).with_context(|| format!("{} holds no token (delete it to get a new one)", file.display()))?;
        Ok(Self { secret, file: Some(file) })
    }

    /// Whoever sets a token means it for every request, as the machine may have other users.
    pub(crate) fn guards_reading(&self) -> bool {
        self.file.is_none()
    }
}

fn create(path: &Path) -> Result<()> {
    let token = random_text()?;
    let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
    permissions::restrict_to_owner(path)?;
    file.write_all(format!("{token}\n").as_bytes())?;
    Ok(file.sync_all()?)
}

fn check(secret: &SecretString) -> Result<()> {
    let token = secret.expose();
    if token.len() < MIN_LENGTH || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        let cause = format!("a token is at least {MIN_LENGTH} ASCII characters, with no space");
        bail!(UserError::new(cause, "Make one with `openssl rand -hex 32`."));
    }
    Ok(())
}
