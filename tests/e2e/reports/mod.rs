//! The report formats and `--baseline`, on a built site in a folder.

mod owner_report;
mod source_lines;

use std::process::Command;

use serde_json::{Value, json};

use crate::snapshot::assert_snapshot;
use crate::support::command::{CommandOutput, Project};
use crate::support::in_repository;

const PROSE: &str = "<!doctype html><meta charset=utf-8><title>Notes</title><main><h1>Notes</h1>\n\
    <p>A short field report on lenses, tripods and the weather.</p>\n";

/// Returns a site whose two pages link to /gone. The second has text that would act in one format or another.
fn site() -> Project {
    let project = Project::new();
    project.write("site/index.html", format!("{PROSE}<a href=/gone>Gone</a> <a href='a b.html?x[]=|'>A</a>"));
    let hostile = "=1+1 cÃ¡mara ]]&gt; &lt;b&gt; {0} \u{ffff}\u{1}\u{1b}[2J `@team`";
    project.write("site/a b.html", format!("{PROSE}<a href=/gone>Gone</a><p>{hostile}</p>"));
    project
}

fn audit(project: &Project, url: &str, flags: &[&str]) -> CommandOutput {
    project.run(&[&["audit", "site", "--url", url, "--render", "never", "--no-external"], flags].concat())
}

fn printed(format: &str) -> String {
    audit(&site(), "https://example.com/", &["--format", format]).exits(1).stdout
}

fn findings() -> Vec<Value> {
    let findings = serde_json::from_str::<Value>(&printed("json")).unwrap()["findings"].as_array().unwrap().clone();
    assert!(findings.len() >= 3, "{findings:?}");
    findings
}

#[test]
fn a_summary_is_added_to_its_file_beside_the_report() {
    let project = site();
    project.write("summary.md", "An earlier step.\n");
    let with_summary = |file| audit(&project, "https://example.com/", &["--format", "csv", "--summary", file]);
    assert_eq!(with_summary("summary.md").exits(1).stdout, printed("csv"));
    assert_eq!(project.read("summary.md"), format!("An earlier step.\n{}\n", printed("markdown")));
    with_summary("gone/summary.md").refuses(&["cannot write gone/summary.md", "--summary"]);
}

#[test]
fn each_text_format_matches_its_snapshot() {
    for format in ["human", "json", "jsonl", "csv", "markdown", "junit", "github", "gitlab"] {
        assert_snapshot(&format!("report-{format}"), &printed(format));
    }
}

#[test]
fn sarif_matches_its_snapshot() {
    assert_snapshot("report-sarif", &format!("{:#}", serde_json::from_str::<Value>(&printed("sarif")).unwrap()));
}

/// The style and the script are left out, as Chromium tests what they do.
#[test]
fn html_matches_its_snapshot() {
    let embedded =
        regex::Regex::new(r#"(?s)(<style>).*?(</style>)|(<script(?: type="module")?>).*?(</script>)|(sha256-)[^']+"#)
            .unwrap();
    assert_snapshot("report-html", &embedded.replace_all(&printed("html"), "$1$3$5…$2$4"));
}

#[test]
fn jsonl_has_the_findings_of_json_and_then_the_summary() {
    let mut lines: Vec<Value> = printed("jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let last = lines.pop().unwrap();
    assert_eq!((&last["type"], &last["schema"], &last["complete"]), (&json!("summary"), &json!(1), &json!(true)));
    for line in &mut lines {
        assert_eq!(line.as_object_mut().unwrap().remove("type"), Some(json!("finding")));
    }
    assert_eq!(lines, findings());
}

#[test]
fn a_csv_file_is_marked_as_utf_8_for_excel_and_stdout_is_not() {
    let project = site();
    audit(&project, "https://example.com/", &["--output", "found.csv"]).exits(1);
    assert_eq!(project.read("found.csv").strip_prefix('\u{feff}'), Some(&*printed("csv")));
}

#[test]
fn csv_has_a_row_for_each_occurrence_and_no_formula() {
    let text = printed("csv");
    let rows: Vec<csv::StringRecord> =
        csv::Reader::from_reader(text.as_bytes()).records().map(Result::unwrap).collect();
    assert_eq!(rows.len(), findings().len());
    let first: Vec<&str> = rows[0].iter().take(6).collect();
    assert_eq!(first, ["/", "dead-link", "error", "3", "9", "https://example.com/gone"]);
    assert!(rows.last().unwrap()[7].starts_with("'=1+1 cÃ¡mara"), "{text}");
}

#[test]
fn markdown_groups_by_cause_and_site_text_is_code() {
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, pulldown_cmark::Parser::new(&printed("markdown")));
    assert_eq!(html.matches("<h3><code>/gone</code>").count(), 1, "{html}");
    assert!(html.contains("<code>=1+1 cÃ¡mara ]]&gt; &lt;b&gt;") && !html.contains("<b>"), "{html}");
}

#[test]
fn junit_is_well_formed_with_a_failure_for_each_finding() {
    let count = "import sys, xml.etree.ElementTree as X; r = X.parse('r.xml').getroot(); \
        print(r.get('failures'), len(r.findall('*/testcase/failure')), r.get('errors'))";
    let project = site();
    audit(&project, "https://example.com/", &["--output", "r.xml"]).exits(1);
    let parsed =
        CommandOutput::from(Command::new("python3").args(["-c", count]).current_dir(project.root()).output().unwrap());
    assert_eq!(parsed.exits(0).stdout, format!("{0} {0} 0\n", findings().len()));
}

#[test]
fn sarif_is_valid_against_its_schema() {
    let project = site();
    let validate = || {
        let script = in_repository("tests/web/sarif.js");
        CommandOutput::from(Command::new("node").arg(script).arg(project.path("r.sarif")).output().unwrap())
    };
    let results = || serde_json::from_str::<Value>(&project.read("r.sarif")).unwrap()["runs"][0]["results"].take();

    audit(&project, "https://example.com/", &["--output", "r.sarif"]).exits(1);
    validate().exits(0);
    let before = results();
    assert_eq!(before.as_array().unwrap().len(), findings().len());
    audit(&project, "http://staging.test:8080/", &["--output", "r.sarif"]).exits(1);
    validate().exits(0);
    assert_eq!(results()[0]["partialFingerprints"], before[0]["partialFingerprints"]);

    audit(&project, "https://example.com/", &["--output", "r.sarif", "--max-pages", "1"]);
    validate().exits(0);
    assert!(project.read("r.sarif").contains(r#""executionSuccessful":false"#));

    project.run(&["lint", "site/a b.html", "--output", "r.sarif"]).exits(1);
    validate().exits(0);
    assert_eq!(
        results()[0]["locations"][0]["physicalLocation"]["artifactLocation"],
        json!({ "uri": "site/a%20b.html" })
    );

    project.write("r.sarif", project.read("r.sarif").replace("\"startLine\":3", "\"startLine\":0"));
    validate().exits(1);
}

#[test]
fn code_hosts_get_paths_from_the_top_of_the_repository() {
    let project = Project::new();
    project.write(".git/HEAD", "").write("web/docs/a,b.md", "# Notes\n\nA cÃ¡mara.\n");
    let lint = |format| {
        let mut command = project.command(&["lint", "./docs/a,b.md", "--format", format]);
        CommandOutput::from(command.current_dir(project.path("web")).output().unwrap()).exits(1)
    };
    let annotations = lint("github").stdout;
    assert!(annotations.contains(" file=web/docs/a%2Cb.md,line=3,col="), "{annotations}");
    assert_eq!(lint("gitlab").json()[0]["location"], json!({ "path": "web/docs/a,b.md", "lines": { "begin": 3 } }));
    let location = &lint("sarif").json()["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(location["artifactLocation"]["uri"], "web/docs/a%2Cb.md");
}

#[test]
fn gitlab_fingerprints_are_unique_and_survive_moved_lines_and_another_host() {
    let project = site();
    project.write("site/index.html", project.read("site/index.html") + "<a href=/gone>Gone</a>");
    let fingerprints = |url| {
        let issues = audit(&project, url, &["--format", "gitlab"]).exits(1).json();
        Vec::from_iter(issues.as_array().unwrap().iter().map(|issue| issue["fingerprint"].to_string()))
    };
    let before = fingerprints("https://example.com/");
    assert_eq!(std::collections::BTreeSet::from_iter(&before).len(), findings().len() + 1);
    project.write("site/index.html", format!("\n\n{}", project.read("site/index.html")));
    assert_eq!(fingerprints("http://localhost:8080/"), before);
}

#[test]
fn only_what_the_baseline_lacks_fails() {
    let project = site();
    audit(&project, "https://example.com/", &["--output", "base.json"]).exits(1);
    let again = |url| audit(&project, url, &["--baseline", "base.json", "--format", "json"]);

    project.write("site/index.html", format!("\n\n{}", project.read("site/index.html")));
    assert_eq!(again("http://localhost:8080/").exits(0).json()["summary"]["known"], findings().len());

    project.write("site/index.html", project.read("site/index.html") + "<a href=/new>New</a>");
    let ran = again("https://example.com/").exits(1);
    assert_eq!(ran.findings(), ["dead-link /"]);
    let finding = &ran.json()["findings"][0];
    assert_eq!(finding["occurrences"].as_array().unwrap().len(), 1);
    assert!(finding["detail"].as_str().unwrap().starts_with("https://example.com/new: "));
}

#[test]
fn a_baseline_reads_as_windows_saves_it_and_anything_else_is_refused() {
    let (project, json) = (site(), printed("json"));
    let with =
        |bytes: &[u8]| audit(project.write("base.json", bytes), "https://example.com/", &["--baseline", "base.json"]);
    let windows = format!("\u{feff}{}", json.replace('\n', "\r\n"));
    with(windows.as_bytes()).exits(0);
    with(&windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).exits(0);

    with(br#"{"schema": 2, "findings": {}}"#).refuses(&["base.json", "schema 2", "upgrade"]);
    for other in ["", &json[..json.find("findings").unwrap()], &printed("jsonl"), r#"{"schema": 1, "bugs": []}"#] {
        with(other.as_bytes()).refuses(&["base.json", "not a JSON report", "--format json"]);
    }
    audit(&project, "https://example.com/", &["--baseline", "none.json"]).refuses(&["none.json", "--format json"]);
}
