//! The GitHub action.

use super::workflow_job::{PULL_REQUEST, TOKEN, WorkflowJob};
use super::{BINARY, VERSION, git, pack, packed};

const BRANCH: &str = "sitemend/repairs-to-main";
const WITH_PULL_REQUEST: &[(&str, &str)] = &[("pull-request", "true")];
const GARBLED: &str = "# Cameras\n\nWe met at the cafÃ© to talk of lenses.\n";
const MENDED: &str = "# Cameras\n\nWe met at the café to talk of lenses.\n";

fn repair_branches(job: &WorkflowJob) -> String {
    git(&job.remote(), "branch --list sitemend/* --format=%(refname:short)")
}

#[test]
fn lint_marks_the_line_writes_a_summary_and_fails() {
    let job = WorkflowJob::new(&[("web/my docs/a.md", GARBLED), ("web/other.md", GARBLED)]);
    let ran = job.run(&[("working-directory", "web"), ("args", "'my docs'")]);
    let ran = ran.exits(1, &["file=web/my docs/a.md,line=3,"]);
    assert!(!ran.log.contains("other.md") && ran.summary.contains("encoding-artifact"), "{ran:#?}");
    assert_eq!((&*ran.outputs["exit-code"], &*ran.outputs["pull-request-url"]), ("1", ""));
    assert_eq!(repair_branches(&job), "");
}

#[test]
fn audit_takes_its_flags_from_several_lines() {
    let page = "<!doctype html><title>A page</title><p>Some words to read.</p>\n<a href=gone.html>Gone</a>";
    let job = WorkflowJob::new(&[("public/index.html", page)]);
    let audit = || job.run(&[("command", "audit"), ("args", "public\n--no-external --render never\n")]);
    let ran = audit().exits(1, &["::error file=public/index.html,line=2,"]);
    assert!(ran.summary.contains("gone.html"), "{ran:#?}");
    job.push(&[("public/gone.html", "<!doctype html><title>Back</title><p>Other words to read.</p>")]);
    assert_eq!(audit().exits(0, &[]).outputs["exit-code"], "0");
}

#[test]
fn arguments_stay_text_and_sitemend_never_sees_the_token() {
    let job = WorkflowJob::new(&[("a.md", GARBLED)]);
    job.write_program(
        "spy",
        &format!("#!/bin/sh\n{{ env; printf '[%s]' \"$@\"; }} >> ../seen\nexec '{BINARY}' \"$@\""),
    );
    job.run(&[("binary", "../spy"), ("args", "*.md $(date) '`date`; $HOME'")]).exits(2, &[]);
    job.run(&[("binary", "../spy"), ("pull-request", "true")]).exits(1, &[]);
    let seen = job.project.read("seen");
    assert!(seen.contains("[lint][*.md][$(date)][`date`; $HOME][--format]") && seen.contains("[--fix]"), "{seen}");
    assert!(!seen.contains(TOKEN));
}

#[test]
fn a_wrong_input_is_named() {
    let job = WorkflowJob::new(&[("a.md", MENDED)]);
    job.run(&[("command", "heal\n::warning::x")]).exits(2, &["'command' is 'heal%0A::warning::x'. Give lint"]);
    job.run(&[("pull-request", "yes")]).exits(2, &["'pull-request' is 'yes'"]);
    job.run(&[("working-directory", "gone")]).exits(2, &["'gone', which is no folder"]);
    job.run(&[("args", "'docs")]).exits(2, &["a quote that is not closed"]);
    job.run(&[("binary", "a.md")]).exits(2, &["'a.md', which is no executable file"]);
    job.run(&[("binary", ""), ("version", "../1")]).exits(2, &["'version' is '../1'"]);
}

#[test]
fn a_release_is_run_only_if_its_checksum_is_right() {
    let mut job = WorkflowJob::new(&[("a.md", MENDED)]);
    let install =
        |job: &WorkflowJob, sha256: &str| job.run(&[("command", "install"), ("binary", ""), ("sha256", sha256)]);
    install(&job, "").exits(2, &["Cannot download", &format!("/maker/sitemend/releases/download/v{VERSION}/")]);

    // Any small program that knows `--version` will do.
    let sums = pack(&job.project, &["/bin/true", "--only", "archive"]).exits(0).stdout;
    let archive = format!("dist/{}", packed(&job.project, ".tar.gz")[0]);
    let releases = job.project.path("server/maker/sitemend/releases/download");
    std::fs::create_dir_all(&releases).unwrap();
    std::os::unix::fs::symlink(job.project.path("dist"), releases.join(format!("v{VERSION}"))).unwrap();
    install(&job, "").exits(0, &["true ("]);
    assert!(job.project.path(job.project.read("temp/path").trim()).join("sitemend").exists());
    install(&job, &sums[..64].to_uppercase()).exits(0, &[]);
    install(&job, &"0".repeat(64)).exits(2, &["so it was not run"]);

    job.project.write(&archive, "something else");
    install(&job, "").exits(2, &["so it was not run"]);
    job.project.write("dist/SHA256SUMS", "");
    install(&job, "").exits(2, &["so it was not run"]);
    assert_eq!(job.project.read("temp/path"), "");

    job.env.push(("RUNNER_OS", "Windows".into()));
    install(&job, "").exits(2, &["no binary for Windows"]);
}

#[test]
fn the_pull_request_holds_the_repairs_and_nothing_else() {
    let job = WorkflowJob::new(&[("docs/a.md", GARBLED), ("docs/stamp.txt", "old")]);
    job.project.write("checkout/docs/stamp.txt", "built").write("checkout/docs/built.txt", "built");
    job.write_program("checkout/.git/hooks/pre-push", "#!/bin/sh\nexit 1");
    let status = git(&job.checkout(), "status --short --branch");

    let ran = job.run(&[("pull-request", "true"), ("working-directory", "docs")]).exits(1, &["file=docs/a.md"]);
    assert!(ran.outputs["pull-request-url"] == PULL_REQUEST && ran.summary.contains(PULL_REQUEST), "{ran:#?}");
    assert_eq!(git(&job.remote(), &format!("diff --name-only main {BRANCH}")), "docs/a.md");
    assert_eq!(git(&job.remote(), &format!("show {BRANCH}:docs/a.md")), MENDED.trim_end());
    let call = |verb| format!("{TOKEN} pr {verb} --head {BRANCH} --base main\n");
    assert_eq!(job.project.read("bin/calls"), call("list") + &call("create"));
    assert_eq!(git(&job.checkout(), "status --short --branch"), status);
    assert_eq!(job.project.read("checkout/docs/a.md"), GARBLED);
}

#[test]
fn the_pull_request_follows_a_page_that_an_earlier_commit_moved() {
    let job = WorkflowJob::new(&[("README.md", "# Notes\n\nOn [cameras](docs/a.md).\n"), ("docs/a.md", MENDED)]);
    git(&job.checkout(), "mv docs/a.md docs/cameras.md");
    job.push(&[]);
    job.run(WITH_PULL_REQUEST).exits(1, &["::error file=README.md,line=3,"]);
    assert_eq!(git(&job.remote(), &format!("show {BRANCH}:README.md")), "# Notes\n\nOn [cameras](docs/cameras.md).");
}

#[test]
fn a_later_run_renews_the_open_pull_request_until_someone_adds_to_it() {
    let job = WorkflowJob::new(&[("a.md", GARBLED)]);
    job.run(WITH_PULL_REQUEST).exits(1, &[]);
    job.push(&[("b.md", GARBLED)]);
    assert_eq!(job.run(WITH_PULL_REQUEST).exits(1, &[]).outputs["pull-request-url"], PULL_REQUEST);
    assert_eq!(git(&job.remote(), &format!("rev-parse {BRANCH}~")), git(&job.remote(), "rev-parse main"));
    assert_eq!(git(&job.remote(), &format!("diff --name-only main {BRANCH}")), "a.md\nb.md");
    assert_eq!(job.project.read("bin/calls").matches("pr create").count(), 1);

    git(&job.checkout(), &format!("fetch --quiet ../server/owner/site {BRANCH}:{BRANCH}"));
    git(&job.checkout(), &format!("switch --quiet {BRANCH}"));
    job.push(&[("a.md", "# Cameras\n\nA person's better words.\n")]);
    git(&job.checkout(), "switch --quiet main");
    let theirs = git(&job.remote(), &format!("rev-parse {BRANCH}"));
    job.run(WITH_PULL_REQUEST).exits(1, &["it is left alone"]);
    assert_eq!(git(&job.remote(), &format!("rev-parse {BRANCH}")), theirs);

    git(&job.checkout(), &format!("merge --quiet {BRANCH}"));
    job.push(&[("c.md", GARBLED)]);
    job.run(WITH_PULL_REQUEST).exits(1, &[]);
    assert_eq!(git(&job.remote(), &format!("diff --name-only main {BRANCH}")), "c.md");
}

#[test]
fn nothing_is_pushed_without_repairs_or_off_a_branch() {
    let mut job = WorkflowJob::new(&[("a.md", MENDED)]);
    job.run(WITH_PULL_REQUEST).exits(0, &[]);
    job.push(&[("a.md", GARBLED)]);
    for (name, value, reason) in [
        ("GITHUB_REF", "refs/pull/3/merge", "not for a branch"),
        ("GITHUB_EVENT_NAME", "pull_request_target", "not for a branch"),
        ("GITHUB_REF", "refs/heads/sitemend/repairs-to-main", "holds repairs already"),
        ("GITHUB_SHA", "0123", "not at the commit"),
    ] {
        job.env = vec![(name, value.into())];
        job.run(WITH_PULL_REQUEST).exits(1, &["::notice title=sitemend::No pull request", reason]);
    }
    assert!(repair_branches(&job).is_empty() && !job.project.path("bin/calls").exists());
}
