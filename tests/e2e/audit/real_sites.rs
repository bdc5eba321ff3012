//! Audits Debian's Python and PostgreSQL manuals, served and as a folder.
//!
//! Their faults differ from version to version, so the truth comes from a simple reading of the files that shares no
//! code with sitemend. The quick run takes a sample of each manual, in which every link to the rest is dead.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::Value;
use url::Url;

use super::{occurrences, unverified};
use crate::support::command::Project;
use crate::support::nginx::Nginx;
use crate::support::{manuals, quick_or_full};

const SAMPLE_PAGES: usize = 40;
const SAMPLE_PAGE_BYTES: u64 = 100_000;
/// The address at which the reference reading places a manual.
const BASE: &str = "http://manual.test/";

/// The pages that a reader can reach from a manual's front page, by their paths.
struct Manual<'a> {
    folder: &'a Path,
    pages: BTreeMap<String, ManualPage>,
}

struct ManualPage {
    links: Vec<Url>,
    ids: BTreeSet<String>,
}

impl<'a> Manual<'a> {
    fn read(folder: &'a Path, most_pages: usize, most_bytes: u64) -> Self {
        let link = Regex::new(r#"<a\s[^>]*?(?-u:\b)href="([^"]*)""#).unwrap();
        let id = Regex::new(r#"\sid="([^"]*)"|<a\s[^>]*?(?-u:\b)name="([^"]*)""#).unwrap();
        let mut pages = BTreeMap::new();
        let mut queue = std::collections::VecDeque::from(["/index.html".to_owned()]);
        while let Some(path) = queue.pop_front() {
            let file = folder.join(&path[1..]);
            let is_page = path.ends_with(".html") && file.metadata().is_ok_and(|about| about.len() <= most_bytes);
            if !is_page || pages.contains_key(&path) || pages.len() == most_pages {
                continue;
            }
            let html = std::fs::read_to_string(file).unwrap();
            let address = Url::parse(BASE).unwrap().join(&path).unwrap();
            let links = link.captures_iter(&html).filter_map(|found| address.join(&found[1]).ok());
            let links: Vec<Url> = links.filter(|link| link.as_str().starts_with(BASE)).collect();
            let ids = id.captures_iter(&html).map(|found| found.extract::<1>().1[0].to_owned()).collect();
            queue.extend(links.iter().map(|link| file_path(&decode(link.path()))));
            pages.insert(path, ManualPage { links, ids });
        }
        Self { folder, pages }
    }

    /// Names what is missing at a link's end: a file by its path, or an id by its path and fragment.
    fn fault(&self, link: &Url) -> Option<String> {
        let path = file_path(&decode(link.path()));
        if !self.folder.join(&path[1..]).exists() {
            return Some(path);
        }
        let id = decode(link.fragment().filter(|id| !["", "top"].contains(id))?);
        (!self.pages.get(&path)?.ids.contains(&id)).then(|| format!("{path}#{id}"))
    }

    /// Every finding must be a real fault, and every dead `<a>` must be among the findings.
    fn assert_agrees_with(&self, report: &Value) {
        let site = report["site"].as_str().unwrap();
        let mut reported = BTreeSet::new();
        for occurrence in occurrences(report) {
            let ["dead-link", page, target] = occurrence.split(' ').collect::<Vec<_>>()[..] else {
                panic!("a false finding: {occurrence}");
            };
            assert!(target.starts_with(site), "a false finding: {occurrence}");
            let fault = self.fault(&target.replace(site, BASE).parse().unwrap());
            reported.insert((file_path(page), fault.unwrap_or_else(|| panic!("a false finding: {occurrence}"))));
        }
        for (path, page) in &self.pages {
            for fault in page.links.iter().filter_map(|link| self.fault(link)) {
                assert!(reported.contains(&(path.clone(), fault.clone())), "not found: {fault} on {path}");
            }
        }
        assert_eq!(report["summary"]["complete"], true);
        assert!(report["summary"]["pages"].as_u64().unwrap() >= self.pages.len() as u64, "{}", report["summary"]);
        println!("{} pages have {} dead links", self.pages.len(), reported.len());
    }
}

fn file_path(path: &str) -> String {
    if path.ends_with('/') { format!("{path}index.html") } else { path.to_owned() }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn audit(site: &str) -> Value {
    Project::new().run(&["audit", site, "--no-external", "--render", "never", "--format", "json"]).json()
}

/// Copies the small pages that are nearest to the front page, and gives that page a link to an id that it lacks.
fn sample_of(folder: &Path) -> Project {
    let sample = Project::new();
    for path in Manual::read(folder, SAMPLE_PAGES, SAMPLE_PAGE_BYTES).pages.keys() {
        sample.write(&path[1..], std::fs::read(folder.join(&path[1..])).unwrap());
    }
    sample.write("index.html", sample.read("index.html").replace("</body>", "<a href=\"#planted\">Up</a></body>"));
    sample
}

/// Returns the report on the last folder, read with no server.
fn check(whole: &Path) -> Value {
    let sample = sample_of(whole);
    let mut report = Value::Null;
    for folder in quick_or_full(vec![sample.root()], vec![sample.root(), whole]) {
        let manual = Manual::read(folder, usize::MAX, u64::MAX);
        assert!(manual.pages.len() >= SAMPLE_PAGES, "the manual is not whole");
        let served = audit(&Nginx::serve(folder).origin);
        manual.assert_agrees_with(&served);
        assert_eq!(unverified(&served), [].into());
        report = audit(folder.to_str().unwrap());
        manual.assert_agrees_with(&report);
    }
    report
}

#[test]
fn the_python_manual_gives_its_dead_links_and_nothing_else() {
    // As a folder it has unverified scripts, which Debian links to files outside it.
    check(&manuals::python());
}

#[test]
fn the_postgresql_manual_gives_its_dead_links_and_nothing_else() {
    assert_eq!(unverified(&check(&manuals::postgresql())), [].into());
}
