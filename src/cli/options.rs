//! The flags that several commands share.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use sitemend_audit::{Site, SiteUnreachable};
use sitemend_base::output_file;
use sitemend_base::repository_path::RepositoryTop;
use sitemend_base::settings::values::Rate;
use sitemend_config::Config;
use sitemend_config::render::RenderMode;
use sitemend_report as report;
use sitemend_report::ReportFormat;
use sitemend_report::baseline::Baseline;
use sitemend_report::redirects::RedirectServer;
use sitemend_rules::findings::{Report, Severity};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::Exit;
use super::output_format::OutputFormat;

const DEFAULT_CONFIG: &str = "sitemend.toml";

#[derive(Clone, clap::Args, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct GlobalOptions {
    /// The site's config [default: ./sitemend.toml]
    #[arg(long, short, global = true, value_name = "FILE")]
    #[serde(with = "any_path")]
    pub config: Option<PathBuf>,
    /// How to print the result. The last three are for `redirects` [default: by --output's extension, else human]
    #[arg(long, global = true, ignore_case = true)]
    format: Option<OutputFormat>,
    /// Write the result to a file
    ///
    /// The file is replaced in one step, so a full disk or a kill leaves the old one whole. The file keeps its
    /// permissions, and a symbolic link to it stays a link. A pipe or a device, such as `/dev/stdout`, is written
    /// directly. A file that can be written but not replaced, such as one mounted into a container, is overwritten once
    /// the whole result is ready.
    #[arg(long, short, global = true, value_name = "FILE")]
    #[serde(with = "any_path")]
    pub output: Option<PathBuf>,
    /// A folder of your own rules
    #[arg(long, global = true, value_name = "DIR")]
    #[serde(with = "any_path")]
    pub rules: Option<PathBuf>,
    /// Work on this built folder and its own ledger, in place of the live site
    ///
    /// That ledger is in `built-folder` within the state folder, and all branches share it. `after-write`, `reverify`
    /// and `[[health]]` commands do not run, as they act on the live site.
    #[arg(long, global = true, value_name = "DIR")]
    #[serde(skip)]
    pub built: Option<PathBuf>,
    /// Whether the output goes to a terminal that shows styles.
    #[arg(skip)]
    pub is_styled: bool,
    /// Whether only its owner may read the file that `--output` names.
    #[arg(skip)]
    pub is_output_private: bool,
    /// This collects the output where a caller wants it, as one outside the daemon does.
    #[arg(skip)]
    #[serde(skip)]
    pub captured: Option<RefCell<Vec<u8>>>,
    /// What interrupts the command in place of Ctrl-C, where one process runs many.
    #[arg(skip)]
    #[serde(skip)]
    pub stop: Option<CancellationToken>,
}

/// Serialises a path as the system spells it, since serde's own form of a path must be UTF-8.
mod any_path {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(super) fn serialize<S: Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_deref().map(Path::as_os_str).serialize(serializer)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<PathBuf>, D::Error> {
        Ok(Option::<OsString>::deserialize(deserializer)?.map(PathBuf::from))
    }
}

impl GlobalOptions {
    pub(super) fn config_path(&self) -> &Path {
        self.config.as_deref().unwrap_or(Path::new(DEFAULT_CONFIG))
    }

    pub(super) fn on_interrupt(&self) -> Result<CancellationToken> {
        self.stop.clone().map_or_else(super::on_interrupt, Ok)
    }

    /// Loads the config, for a command that needs one.
    pub(super) fn config(&self) -> Result<Config> {
        let mut config = Config::load(self.config_path(), None)?;
        if let Some(folder) = &self.built {
            config.use_built_folder(folder)?;
        }
        self.with_rules(config)
    }

    /// Loads the config if there is one, for a command that can do without a site. The result may have no address.
    pub(super) fn config_if_any(&self) -> Result<Config> {
        self.with_rules(if self.has_config() { Config::load_settings(self.config_path())? } else { Config::default() })
    }

    /// Whether a config was named, or lies in the working directory.
    pub(super) fn has_config(&self) -> bool {
        self.config.is_some() || self.config_path().exists()
    }

    /// Gives the config for a command that was given an address. A config that only happens to lie here is used if it
    /// is for that site, so that its secrets go to no other.
    pub(super) fn config_for(&self, url: Url) -> Result<Config> {
        let is_for_site = || anyhow::Ok(Config::load(self.config_path(), None)?.url().origin() == url.origin());
        self.with_rules(match self.config.is_some() || self.has_config() && is_for_site()? {
            true => Config::load(self.config_path(), Some(url))?,
            false => Config::for_site(url),
        })
    }

    fn with_rules(&self, mut config: Config) -> Result<Config> {
        if let Some(folder) = &self.rules {
            config.rules.dir = Some(std::path::absolute(folder)?);
        }
        Ok(config)
    }

    pub(super) fn format(&self) -> ReportFormat {
        match self.format {
            Some(OutputFormat::Report(format)) => format,
            _ => self.output.as_deref().and_then(ReportFormat::for_file).unwrap_or(ReportFormat::Human),
        }
    }

    /// Returns the server whose rules `--format` asks for.
    pub(super) fn redirect_server(&self) -> Option<RedirectServer> {
        if let Some(OutputFormat::Rules(server)) = self.format { Some(server) } else { None }
    }

    pub(super) fn names_format(&self) -> bool {
        self.format.is_some()
    }

    /// Whether to print JSON, for a command that prints only that or for people. It fails for any other format.
    pub(super) fn wants_json(&self) -> Result<bool> {
        match self.format() {
            ReportFormat::Json => Ok(true),
            ReportFormat::Human => Ok(false),
            _ if self.format.is_none() => Ok(false),
            _ => bail!("this command prints only `--format human` or `--format json`"),
        }
    }

    /// Fails now if `--output` could not be written at the end of a long run.
    pub(super) fn check_output(&self) -> Result<()> {
        let Some(path) = self.output.as_ref().filter(|_| self.captured.is_none()) else { return Ok(()) };
        output_file::check(path).with_context(|| format!("cannot write {}; give --output another path", path.display()))
    }

    /// Writes a result as JSON or for people, whichever was asked for.
    pub(super) fn print<T: Serialize>(
        &self,
        as_json: impl FnOnce() -> T,
        for_people: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        if self.wants_json()? {
            self.write(|out| report::formats::json::write(&as_json(), out))
        } else {
            self.write(for_people)
        }
    }

    /// Writes text to `--output` or stdout. Styles stay only where a terminal shows them.
    pub(super) fn write(&self, print: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        self.write_raw(|out| {
            if self.is_styled || self.format() != ReportFormat::Human {
                return print(out);
            }
            let mut text = Vec::new();
            print(&mut text)?;
            anstream::adapter::strip_bytes(&text).try_for_each(|plain| out.write_all(plain))
        })
    }

    fn write_report(&self, report: &Report) -> Result<()> {
        match self.format() {
            ReportFormat::Csv => self.write_csv(|out| report::write(report, ReportFormat::Csv, out)),
            format => self.write(|out| report::write(report, format, out)),
        }
    }

    /// Marks a file as UTF-8 for Excel. A program that reads stdout would take the mark for part of a column's name.
    pub(super) fn write_csv(&self, print: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        self.write_raw(|out| {
            if self.output.is_some() {
                out.write_all(report::formats::csv::BYTE_ORDER_MARK)?;
            }
            print(out)
        })
    }

    /// Writes bytes exactly as they are.
    pub(super) fn write_bytes(&self, bytes: &[u8]) -> Result<()> {
        self.write_raw(|out| out.write_all(bytes))
    }

    pub(super) fn write_raw(&self, print: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let buffered = |out: &mut dyn Write| {
            let mut out = BufWriter::new(out);
            print(&mut out).and_then(|()| out.flush())
        };
        if let Some(captured) = &self.captured {
            return Ok(buffered(&mut *captured.borrow_mut())?);
        }
        match &self.output {
            Some(path) => {
                let write = if self.is_output_private { output_file::write_private } else { output_file::write };
                write(path, |file: &mut std::fs::File| buffered(file))
                    .with_context(|| format!("cannot write {}", path.display()))
            }
            // A reader such as `head` may stop early.
            None => buffered(&mut io::stdout().lock())
                .or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
                .context("cannot write the result"),
        }
    }
}

/// Overrides for the config's `[crawl]` and `[render]`.
#[derive(clap::Args, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CrawlFlags {
    /// Which pages to read in Chrome [default: auto]
    #[arg(long, ignore_case = true, value_name = "WHEN")]
    render: Option<RenderMode>,
    /// Send nothing to other hosts
    #[arg(long)]
    no_external: bool,
    /// Stop after this many pages
    #[arg(long, value_name = "N")]
    max_pages: Option<NonZeroUsize>,
    /// The most requests a second to the site [default: 10, and no limit on loopback]
    #[arg(long, value_name = "N")]
    rate: Option<Rate>,
    /// The most requests to the site at one time [default: 16]
    #[arg(long, value_name = "N")]
    concurrency: Option<NonZeroU16>,
    #[command(flatten)]
    pub exclude: ExcludeFlag,
}

#[derive(clap::Args, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ExcludeFlag {
    /// Leave these addresses unchecked too: a glob, or a regular expression that starts with ^ or regex:
    ///
    /// It may be repeated. In `lint`, it also matches a missing file's path.
    #[arg(long = "exclude", value_name = "PATTERN")]
    pub patterns: Vec<String>,
}

impl ExcludeFlag {
    pub(super) fn apply(&self, config: &mut Config) -> Result<()> {
        config.crawl.exclude = config.crawl.exclude.with(&self.patterns).context("cannot use --exclude")?;
        Ok(())
    }
}

impl CrawlFlags {
    pub(super) fn apply(&self, mut config: Config) -> Result<Config> {
        self.exclude.apply(&mut config)?;
        config.render.mode = self.render.unwrap_or(config.render.mode);
        let crawl = &mut config.crawl;
        crawl.external &= !self.no_external;
        crawl.max_pages = self.max_pages.unwrap_or(crawl.max_pages);
        crawl.rate = self.rate.or(crawl.rate);
        crawl.concurrency = self.concurrency.unwrap_or(crawl.concurrency);
        Ok(config)
    }
}

/// What makes a report fail, and where else it goes.
#[derive(clap::Args, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FailFlags {
    /// Report only what this earlier JSON report does not have
    ///
    /// An occurrence is known if the baseline has the same page, rule and key. Its line, its excerpt and the site's
    /// scheme, host and port may differ. A further copy of a known defect on the same page is new, and so is every
    /// defect of a page that has moved.
    ///
    /// Make the baseline with `--format json` and without `--baseline`. It may be UTF-8, or UTF-16 with a BOM as
    /// PowerShell writes it. One with a newer `schema` is refused.
    #[arg(long, value_name = "REPORT.json")]
    #[serde(with = "any_path")]
    pub baseline: Option<PathBuf>,
    /// Exit 1 only for findings of this severity or worse
    ///
    /// Milder findings are still printed.
    #[arg(long, ignore_case = true, value_name = "SEVERITY", default_value = "info")]
    fail_on: Severity,
    /// Also add the report, as Markdown, to the end of this file
    #[arg(long, value_name = "FILE")]
    #[serde(with = "any_path", default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<PathBuf>,
}

/// Prints a report and gives its exit code.
pub(super) struct ReportPrinter<'o> {
    options: &'o GlobalOptions,
    baseline: Option<Baseline>,
    fail_on: Severity,
    summary: Option<File>,
}

impl FailFlags {
    /// Checks the output and reads the baseline. Call it before the run, so that a bad path costs no crawl.
    pub(super) fn printer<'o>(&self, options: &'o GlobalOptions) -> Result<ReportPrinter<'o>> {
        options.check_output()?;
        let baseline = self.baseline.as_deref().map(Baseline::read).transpose()?;
        let open = |path: &Path| {
            let opened = File::options().create(true).append(true).open(path);
            opened.with_context(|| format!("cannot write {}; give --summary another path", path.display()))
        };
        let summary = self.summary.as_deref().map(open).transpose()?;
        Ok(ReportPrinter { options, baseline, fail_on: self.fail_on, summary })
    }
}

impl ReportPrinter<'_> {
    pub(super) fn print(&self, report: Report) -> Result<Exit> {
        let (report, exit) = self.apply_thresholds(report);
        self.options.write_report(&report)?;
        self.append_summary(&report)?;
        Ok(exit)
    }

    /// Prints the report of an audit or a sweep. If the site gave no start page, `--output` says so, as it would
    /// otherwise keep an earlier run's report.
    pub(super) fn print_crawl(&self, crawled: Result<Report>, site: &Site) -> Result<Exit> {
        if let Err(error) = &crawled
            && let Some(failed) = SiteUnreachable::report(error, site.config.url())
        {
            if self.options.output.is_some() {
                self.options.write_report(&failed)?;
            }
            self.append_summary(&failed)?;
        }
        let mut report = crawled?;
        self.name_page_files(&mut report, |page| site.folder_file(page));
        let has_failed = report.summary.failure.is_some();
        let exit = self.print(report)?;
        Ok(if has_failed { Exit::Failed } else { exit })
    }

    /// Prints as [`Self::print_aside`] does, but only a report that fails the run. Returns whether it does.
    pub(super) fn print_aside_if_failing(&self, report: Report) -> Result<bool> {
        let (report, exit) = self.apply_thresholds(report);
        if exit != Exit::Clean {
            self.write_aside(&report)?;
        }
        Ok(exit != Exit::Clean)
    }

    /// Prints to `--output`, or else to stderr, for a command whose stdout holds something else.
    pub(super) fn print_aside(&self, report: Report) -> Result<Exit> {
        let (report, exit) = self.apply_thresholds(report);
        self.write_aside(&report)?;
        Ok(exit)
    }

    fn write_aside(&self, report: &Report) -> Result<()> {
        if self.options.output.is_some() {
            self.options.write_report(report)?;
        } else {
            let _ = report::write(report, self.options.format(), &mut anstream::stderr().lock());
        }
        self.append_summary(report)
    }

    fn append_summary(&self, report: &Report) -> Result<()> {
        let Some(mut file) = self.summary.as_ref() else { return Ok(()) };
        let mut text = Vec::new();
        report::write(report, ReportFormat::Markdown, &mut text)?;
        // The blank line keeps what is added next out of the last list.
        text.push(b'\n');
        file.write_all(&text).context("cannot write the file that --summary names")
    }

    fn apply_thresholds(&self, mut report: Report) -> (Report, Exit) {
        if let Some(baseline) = &self.baseline {
            baseline.subtract_from(&mut report);
        }
        if report.site.is_empty() {
            self.name_page_files(&mut report, |file| Some(file.into()));
        }
        let exit = if report.fails(self.fail_on) { Exit::Findings } else { Exit::Clean };
        (report, exit)
    }

    fn name_page_files(&self, report: &mut Report, file_of: impl Fn(&str) -> Option<PathBuf>) {
        if self.options.format().names_files() {
            let top = RepositoryTop::around(Path::new("."));
            let pages = report.findings.chunk_by(|one, other| one.page == other.page).map(|same| &same[0].page);
            report.page_files = pages.filter_map(|page| Some((page.clone(), top.name_of(&file_of(page)?)))).collect();
        }
    }
}
