//! Reads the addresses that a person gives, in `[redirects]` or on the command line. Each may be a source file's path.

use anyhow::{Result, bail};
use sitemend_base::error::UserError;
use sitemend_config::Config;
use sitemend_config::cms::CmsConfig;
use sitemend_stores::SourcePaths;
use url::Url;

/// Returns the old and the new address of each entry of `[redirects]`.
pub(crate) fn entries(config: &Config) -> impl Iterator<Item = (Url, Url)> {
    let of_sources = entries_for_sources(config);
    // On a site without source files, `a.md` is a relative address.
    let is_address = |text: &&str| of_sources.is_empty() || !SourcePaths::is_path(text);
    let join = move |text: &String| config.url().join(Some(text.trim()).filter(is_address)?).ok();
    let of_sources = of_sources.iter().cloned();
    of_sources.chain(config.redirects.iter().filter_map(move |(old, new)| join(old).zip(join(new))))
}

/// Resolves the entries that name a source file. That walks the project, so it is done once for a config.
fn entries_for_sources(config: &Config) -> &[(Url, Url)] {
    if let Some(known) = config.source_redirects.get() {
        return known;
    }
    let entries = config.redirects.iter().map(|(old, new)| (old.trim(), new.trim()));
    let named: Vec<_> = entries.filter(|(old, new)| SourcePaths::is_path(old) || SourcePaths::is_path(new)).collect();
    if named.is_empty() {
        return config.source_redirects.get_or_init(Vec::new);
    }
    let Some(sources) = SourcePaths::of(config) else { return &[] };
    let resolve = |(old, new): (&str, &str)| {
        let old = if SourcePaths::is_path(old) { sources.former_address(old) } else { config.url().join(old).ok() };
        let new = if SourcePaths::is_path(new) { sources.former_address(new) } else { config.url().join(new).ok() };
        old.zip(new)
    };
    config.source_redirects.get_or_init(|| named.into_iter().filter_map(resolve).collect())
}

/// Parses an address, or the path of a file that the site is built from. `name` says where a person gave it.
pub async fn parse_target(config: &Config, text: &str, name: &str, must_exist: bool) -> Result<Url> {
    let has_files = matches!(config.cms, Some(CmsConfig::Files(_) | CmsConfig::Git(_)));
    if !has_files || text.starts_with('/') || text.contains(':') {
        return config.parse_address(text, name);
    }
    // The git store's clone may be missing or behind.
    sitemend_stores::open(config).await?.sources().await?;
    let may_be_gone = !must_exist && SourcePaths::is_path(text);
    let find = |sources: SourcePaths| if may_be_gone { sources.former_address(text) } else { sources.address(text) };
    match SourcePaths::of(config).and_then(find) {
        Some(url) => Ok(url),
        None if SourcePaths::is_path(text) => bail!(UserError::new(
            format!("{name} names {text}, which is no page's source"),
            "Give the file's path from the top of the project, or from `root` in [cms]."
        )),
        None => config.parse_address(text, name),
    }
}
