//! Runs the cases in `tests/cases`. Each is a small site, and all that an audit of it must and must not do.
//! `CASE=text` runs only those whose name holds the text.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use serde::Deserialize;

use super::{occurrences, unverified};
use crate::support::command::{CommandOutput, Project};
use crate::support::host::ScriptedHost;
use crate::support::in_repository;

/// Cases mostly wait for back-offs, so more run at once than there are cores.
const AT_ONCE: usize = 6;

/// `{site}` and `{ext}` stand for the two hosts' origins, and `{host}` and `{ext-host}` for their names and ports.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Case {
    /// Routes, as `tests/support/host.rs` reads them.
    site: toml::Table,
    #[serde(default)]
    ext: toml::Table,
    /// Adds links to `/p/1` and so on to the body of `{links}`.
    #[serde(default)]
    links: usize,
    start: Option<String>,
    /// Default: "never".
    render: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    /// Without its `url`.
    config: Option<String>,
    /// Every occurrence, as "rule page target". A target on the site is written as its path.
    #[serde(default)]
    finds: BTreeSet<String>,
    /// Every unverified target.
    #[serde(default)]
    unverified: BTreeSet<String>,
    /// For a crawl that stops at a point that varies.
    #[serde(default)]
    any_unverified: bool,
    #[serde(default)]
    incomplete: bool,
    /// The site is not healthy: the audit prints its report, and exits with 2.
    #[serde(default)]
    fails: bool,
    /// Values in the report's summary.
    #[serde(default)]
    summary: BTreeMap<String, u64>,
    /// Words that the report or the message holds.
    #[serde(default)]
    says: Vec<String>,
    /// The audit exits with 2, and no report.
    #[serde(default)]
    refuses: bool,
    /// The most requests for each path or prefix.
    #[serde(default)]
    at_most: BTreeMap<String, usize>,
    /// The least seconds between the first two requests for each path or prefix.
    #[serde(default)]
    spaced: BTreeMap<String, f64>,
}

impl Case {
    fn faults(&self) -> Vec<String> {
        let (site, ext) = (ScriptedHost::empty(), ScriptedHost::empty());
        let links: String = (1..=self.links).map(|number| format!("<a href=/p/{number}>{number}</a> ")).collect();
        for (host, routes) in [(&site, &self.site), (&ext, &self.ext)] {
            host.name("site", &site.origin);
            host.name("ext", &ext.origin);
            host.name("host", site.origin.trim_start_matches("http://"));
            host.name("ext-host", ext.origin.trim_start_matches("http://"));
            host.name("links", &links);
            host.set_table(routes.clone());
        }
        let ran = self.audit(&site);
        let mut faults = Vec::new();
        let mut expect = |holds: bool, fault: String| faults.extend((!holds).then_some(fault));

        let code = if self.refuses || self.fails { 2 } else { i32::from(!self.finds.is_empty()) };
        expect(ran.code == Some(code), format!("exit {:?}, not {code}: {}", ran.code, ran.stderr));
        for words in self.says.iter().map(|words| site.fill(words)) {
            expect(
                ran.stdout.contains(&words) || ran.stderr.contains(&words),
                format!("does not say {words:?}: {}{}", ran.stdout, ran.stderr),
            );
        }
        let requests =
            |key: &str| key.strip_prefix("{ext}").map_or_else(|| site.requests(key), |path| ext.requests(path));
        for (key, most) in &self.at_most {
            let count = requests(key).len();
            expect(count <= *most, format!("{count} requests for {key}, not at most {most}"));
        }
        for (key, least) in &self.spaced {
            let gap = requests(key).get(..2).map(|two| (two[1].at - two[0].at).as_secs_f64());
            expect(gap.is_some_and(|gap| gap >= *least), format!("{gap:?} s between requests for {key}, not {least}"));
        }
        let Ok(report) = serde_json::from_str(&ran.stdout) else { return faults };

        let short = |all: BTreeSet<String>| -> BTreeSet<String> {
            all.iter().map(|one| one.replace(&format!("{}/", site.origin), "/").replace(&ext.origin, "{ext}")).collect()
        };
        let (found, doubted) = (short(occurrences(&report)), short(unverified(&report)));
        expect(found == self.finds, format!("finds {found:?}, not {:?}", self.finds));
        expect(self.any_unverified || doubted == self.unverified, format!("unverified: {}", report["unverified"]));
        expect(
            report["summary"]["complete"] != self.incomplete,
            format!("{}: {}", report["summary"], report["notices"]),
        );
        for (key, value) in &self.summary {
            expect(report["summary"][key] == *value, format!("{key} is not {value} in {}", report["summary"]));
        }
        let mut names = ran.findings();
        names.dedup();
        expect(names == ran.findings(), "a page and rule are reported twice".into());
        faults
    }

    fn audit(&self, site: &ScriptedHost) -> CommandOutput {
        let (project, start) = (Project::new(), site.url(self.start.as_deref().unwrap_or("/")));
        if let Some(config) = &self.config {
            project
                .write("sitemend.toml", site.fill(&format!("url = '{start}'\n{config}")))
                .write("secret", "sesame\n");
        }
        let mut args = vec!["audit", &start, "--format", "json", "--render", self.render.as_deref().unwrap_or("never")];
        args.extend(self.args.iter().map(String::as_str));
        project.run(&args)
    }
}

fn run(file: &str, at_once: usize) {
    let text = std::fs::read_to_string(in_repository(&format!("tests/cases/{file}.toml"))).unwrap();
    let cases: BTreeMap<String, Case> = toml::from_str(&text).unwrap();
    let wanted = std::env::var("CASE").unwrap_or_default();
    let (queue, failures) =
        (Mutex::new(cases.iter().filter(|(name, _)| name.contains(&wanted))), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..at_once {
            scope.spawn(|| {
                while let Some((name, case)) = next() {
                    let faults = case.faults().into_iter().map(|fault| format!("{name}: {fault}"));
                    failures.lock().unwrap().extend(faults);
                }
            });
        }
    });
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "{file}.toml:\n{}", failures.join("\n"));
}

#[test]
fn links() {
    run("links", AT_ONCE);
}

#[test]
fn verdicts() {
    run("verdicts", AT_ONCE);
}

#[test]
fn other_hosts() {
    run("other-hosts", AT_ONCE);
}

#[test]
fn scope() {
    run("scope", AT_ONCE);
}

#[test]
fn politeness() {
    run("politeness", AT_ONCE);
}

#[test]
fn reader_errors() {
    run("reader-errors", AT_ONCE);
}

#[test]
fn rendering() {
    run("rendering", 1);
}

#[test]
fn as_a_browser() {
    run("as-a-browser", AT_ONCE);
}

#[test]
fn scripts() {
    run("scripts", 2);
}
