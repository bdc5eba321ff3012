//! The publish gate: checks drafts with the site's rules and the project's files. Start at [`run`].
//!
//! `draft_selection` reads the drafts, and `link_judge` gives each link its verdict: by the project's files
//! (`source_links`), by the last sweep (`offline_site`) or by asking (`other_hosts`). `git_memory` tells what a link led
//! to before a move. What is known of generators stays in the `stores` crate.

mod alive_cache;
mod draft;
mod draft_selection;
pub mod editor;
mod fix_guard;
mod former_state;
mod generator_config;
mod git_memory;
mod inbound_links;
mod link_judge;
mod linter;
mod moved_targets;
mod navigation_links;
mod offline_site;
mod other_hosts;
pub mod post;
mod resemblance;
mod session;
mod slipped_links;
mod source_links;
mod source_walk;
mod threads;
mod unsaved_files;

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use sitemend_base::settings::values::SiteUrl;
use sitemend_base::stop_flag::StopFlag;
use sitemend_config::Config;
use sitemend_config::idle_settings::RunExtent;
use sitemend_rules::findings::Report;
use url::Url;

pub use self::draft_selection::{DraftLanguage, DraftSelection, GivenDraft};
use self::session::LintSession;
pub use self::source_walk::is_site_source;
pub use self::unsaved_files::UnsavedFiles;

/// The site's address where neither `--url` nor a config names it. No link can name this host by accident.
pub const NO_SITE: &str = "https://draft.invalid/";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum FixMode {
    #[default]
    Off,
    /// Work the safe edits out, and report the drafts as they are.
    Preview,
    /// Make the safe edits, and report what is left.
    Apply,
}

#[derive(Default)]
pub struct LintOptions {
    pub fix: FixMode,
    /// The commit that the changes are counted from. Unless drafts are named, the changed files are the drafts.
    pub changed_since: Option<String>,
    /// Whether to ask other hosts.
    pub external: bool,
    /// The file that remembers which of their addresses were alive.
    pub cache: Option<PathBuf>,
    /// Ends the run early, with an error. Files may then have some of their edits.
    pub stop: StopFlag,
    /// The texts that count in place of those on the disk.
    pub unsaved: UnsavedFiles,
}

pub struct LintResult {
    pub report: Report,
    pub changes: Vec<DraftChange>,
    /// Why drafts could not be read or saved. Those drafts are unchanged.
    pub failures: Vec<anyhow::Error>,
    /// What came from stdin, in its own encoding, with any edits made.
    pub piped: Option<Vec<u8>>,
    /// The same draft as text.
    pub piped_text: Option<String>,
}

pub struct DraftChange {
    pub name: String,
    pub before: String,
    pub after: String,
    pub edits: usize,
}

/// Lints the drafts. `has_config` says whether `config` is a site's own, so that its ledger and sources can be
/// consulted.
pub fn run(config: &Config, has_config: bool, selection: &DraftSelection, options: &LintOptions) -> Result<LintResult> {
    let mut session = LintSession::open(config, has_config, selection, options)?;
    if options.external {
        session.ask_other_hosts(options.cache.as_deref())?;
    }
    let as_given = (options.fix != FixMode::Apply).then(|| session.report());
    let changes = if options.fix == FixMode::Off { Vec::new() } else { session.fix(options.fix == FixMode::Apply) };
    let report = as_given.unwrap_or_else(|| session.report());
    ensure!(!options.stop.is_set(), "the check was stopped");
    let is_complete = selection.paths.iter().all(|path| path.is_dir()) && options.changed_since.is_none();
    let extent = RunExtent { is_complete, is_crawl: false, checks_other_hosts: options.external, ran_all_rules: true };
    session.finish(report, changes, extent)
}

/// Lints one draft that is handed over in memory, and names it by its address. Fails if it cannot be read.
pub fn run_on_given(config: &Config, drafts: &DraftSelection, options: &LintOptions) -> Result<LintResult> {
    let mut linted = run(config, true, drafts, options)?;
    if let Some(failure) = linted.failures.drain(..).next() {
        return Err(failure);
    }
    for finding in &mut linted.report.findings {
        finding.page = drafts.url.as_ref().map_or("draft", sitemend_page::name_of).into();
    }
    Ok(linted)
}

/// Parses `--url`, which is a whole address or a path on the site.
pub fn parse_url_argument(given: &str, site: Option<&Url>) -> Result<Url> {
    match site.filter(|_| given.starts_with('/') && !given.starts_with("//")) {
        Some(site) => Ok(site.join(given)?),
        None => Ok(given.parse::<SiteUrl>().map_err(|why| anyhow!("--url: {why}"))?.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_that_was_stopped_gives_no_verdict() {
        let config = Config::for_site(NO_SITE.parse().unwrap());
        let stdin = Some(GivenDraft::Text("A cafÃ©.".into()));
        let language = Some(DraftLanguage::Markdown);
        let draft = DraftSelection { paths: vec!["-".into()], stdin, url: None, language, stdin_name: None };
        let options = LintOptions { fix: FixMode::Apply, ..LintOptions::default() };
        assert_eq!(run(&config, false, &draft, &options).unwrap().piped_text.unwrap(), "A café.");
        options.stop.set();
        assert_eq!(run(&config, false, &draft, &options).err().unwrap().to_string(), "the check was stopped");
    }
}
