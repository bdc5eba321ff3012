//! The tokens that open one site each. Only their digests are stored, so a token is shown once, when it is made.
//!
//! The daemon reads the file for each request, so a change needs no restart.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sitemend_base::error::UserError;
use sitemend_base::settings::secret::SecretString;
use sitemend_base::wording::printable;
use sitemend_config::Config;
use sitemend_ledger::{json_file, permissions};
use url::Position;

/// Every site's token starts so, which tells one that was replaced from a credential of another kind.
pub(crate) const PREFIX: &str = "sitemend_site_";
const RANDOM_BYTES: usize = 32;
const MAX_NAME_LENGTH: usize = 40;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum TokenKind {
    ReadOnly,
    Deciding,
    /// It opens only the MCP route.
    Agent,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct SiteToken {
    /// Whom it was made for.
    pub name: String,
    pub kind: TokenKind,
    pub made: Timestamp,
    digest: String,
}

#[derive(Deserialize, Serialize)]
struct TokenFile {
    /// The site's address less its scheme. A config that is given to another site does not inherit the tokens.
    site: String,
    tokens: Vec<SiteToken>,
}

/// Lists the site's tokens, oldest first.
pub fn list(config: &Config) -> Result<Vec<SiteToken>> {
    let file = json_file::read::<TokenFile>(&file_of(config))?;
    Ok(file.filter(|file| file.site == site_of(config)).map(|file| file.tokens).unwrap_or_default())
}

/// Makes a token under a name that the site's others do not have.
pub fn add(config: &Config, name: &str, kind: TokenKind) -> Result<(SiteToken, SecretString)> {
    let is_allowed = |character: char| character.is_alphanumeric() || "-_.@".contains(character);
    ensure!(
        (1..=MAX_NAME_LENGTH).contains(&name.chars().count()) && name.chars().all(is_allowed),
        UserError::new(
            format!("a token's name is up to {MAX_NAME_LENGTH} letters, digits and any of - _ . @"),
            "Name it after whoever gets it, such as `wordpress` or `client`."
        )
    );
    update(config, |tokens| {
        let help = format!("Choose another name, or get a new token with `sitemend tokens replace {name}`.");
        let is_free = tokens.iter().all(|token| token.name != name);
        ensure!(is_free, UserError::new(format!("this site has a token named `{name}` already"), help));
        push_new(tokens, name.into(), kind)
    })
}

/// Makes a token that takes the place of the one with this name.
pub fn replace(config: &Config, name: &str) -> Result<(SiteToken, SecretString)> {
    update(config, |tokens| {
        let old = take(tokens, name)?;
        push_new(tokens, old.name, old.kind)
    })
}

pub fn revoke(config: &Config, name: &str) -> Result<SiteToken> {
    update(config, |tokens| take(tokens, name))
}

/// Finds the site's token that a caller has shown.
pub(crate) fn find(config: &Config, shown: &str) -> Result<Option<SiteToken>> {
    let digest = digest_of(shown);
    Ok(list(config)?.into_iter().find(|token| token.digest == digest))
}

/// Returns a text that nobody can guess, for a token of any kind.
pub(crate) fn random_text() -> Result<String> {
    let mut random = [0; RANDOM_BYTES];
    getrandom::fill(&mut random).map_err(|error| anyhow::anyhow!("the system gives no random bytes: {error}"))?;
    Ok(hex::encode(random))
}

fn push_new(tokens: &mut Vec<SiteToken>, name: String, kind: TokenKind) -> Result<(SiteToken, SecretString)> {
    let secret = format!("{PREFIX}{}", random_text()?);
    let token = SiteToken { name, kind, made: Timestamp::now(), digest: digest_of(&secret) };
    tokens.push(token.clone());
    Ok((token, SecretString::new(secret)))
}

fn take(tokens: &mut Vec<SiteToken>, name: &str) -> Result<SiteToken> {
    let position = tokens.iter().position(|token| token.name == name).ok_or_else(|| {
        UserError::new(format!("this site has no token named `{}`", printable(name)), "`sitemend tokens` lists them.")
    })?;
    Ok(tokens.remove(position))
}

/// Changes the list under a lock, so that two commands at once cannot bring a revoked token back.
fn update<T>(config: &Config, change: impl FnOnce(&mut Vec<SiteToken>) -> Result<T>) -> Result<T> {
    permissions::prepare(&config.configured_state_folder())?;
    let folder = folder_of(config);
    let cannot_write = || format!("cannot write to {}", folder.display());
    DirBuilder::new().recursive(true).mode(0o700).create(&folder).with_context(cannot_write)?;
    let lock = File::create(folder.join("lock")).with_context(cannot_write)?;
    lock.lock().with_context(cannot_write)?;
    let mut tokens = list(config)?;
    let result = change(&mut tokens)?;
    json_file::write(&file_of(config), &TokenFile { site: site_of(config), tokens })?;
    Ok(result)
}

/// Configs that name the same `state` get their own folders in it only when the daemon first sees them together. The
/// tokens are kept apart from those, so that one which was made earlier neither gets lost nor passes to another site.
fn folder_of(config: &Config) -> PathBuf {
    config.configured_state_folder().join("daemon/tokens")
}

fn file_of(config: &Config) -> PathBuf {
    let mut name = config.files.first().and_then(|file| file.file_stem()).unwrap_or_default().to_owned();
    name.push(".json");
    folder_of(config).join(name)
}

fn site_of(config: &Config) -> String {
    config.url()[Position::BeforeHost..Position::AfterPath].trim_end_matches('/').into()
}

fn digest_of(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}
