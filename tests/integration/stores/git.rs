use std::fs;
use std::process::Command;

use tempfile::TempDir;

use super::*;

/// A bare remote, and a person's clone of it.
struct Repository(TempDir);

impl Repository {
    fn new() -> Self {
        let repository = Self(TempDir::new().unwrap());
        repository.shell("git init -qb main person && git init -qb main --bare remote.git && mkdir person/docs");
        repository.shell("cd person && git remote add origin ../remote.git && git commit -qm Start --allow-empty");
        repository.shell("cd person && git push -qu origin main");
        repository
    }

    fn shell(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).current_dir(&self.0).env("GIT_CONFIG_GLOBAL", "/dev/null");
        for role in ["AUTHOR", "COMMITTER"] {
            shell.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "test@example.test");
        }
        let done = shell.output().unwrap();
        assert!(done.status.success(), "{script}: {done:?}");
        String::from_utf8(done.stdout).unwrap()
    }

    fn save(&self, slug: &str, text: &str) {
        self.shell("cd person && git pull -q");
        fs::write(self.0.path().join(format!("person/docs/{slug}.md")), text).unwrap();
        self.shell("cd person && chmod +x docs/* && git add . && git commit -qm Edit && git push -q");
    }

    fn log(&self, branch: &str) -> Vec<String> {
        self.shell(&format!("git -C remote.git log --first-parent --format=%s {branch}"))
            .lines()
            .map(String::from)
            .collect()
    }

    async fn open_with(&self, keys: &str) -> Box<dyn Store> {
        let section = format!("[cms]\nkind = 'git'\nremote = 'remote.git'\nroot = 'docs'\n{keys}");
        open(self.0.path(), "https://example.com", &section).await
    }
}

#[async_trait(?Send)]
impl StoreFixture for Repository {
    async fn open(&self) -> Box<dyn Store> {
        self.open_with("").await
    }

    fn add(&self, slug: &str, html: &str) -> Page {
        self.save(slug, &format!("---\r\ndraft: false\r\n---\r\n{html}\n\n\n\nlast"));
        page(&format!("https://example.com/{slug}/"), html)
    }

    fn edit(&self, slug: &str, old: &str, new: &str) {
        self.save(slug, &self.stored(slug).0.replace(old, new));
    }

    fn unpublish(&self, slug: &str) {
        self.edit(slug, "draft: false", "draft: true");
    }

    fn stored(&self, slug: &str) -> (String, String) {
        let modes = self.shell("git -C remote.git ls-tree -r main | cut -c1-6");
        (self.shell(&format!("git -C remote.git show main:docs/{slug}.md")), modes)
    }
}

#[tokio::test]
async fn the_store_conforms() {
    conforms(&Repository::new()).await;
}

#[tokio::test]
async fn a_run_is_a_commit_for_each_write_and_one_push() {
    let repository = Repository::new();
    let pages = ["a", "b", "c"].map(|slug| repository.add(slug, "OLD"));
    repository.shell("cd person && echo '* text eol=lf' >.gitattributes && git add .gitattributes && git commit -qm Ends && git push -q");
    repository.shell("echo unsaved >>person/docs/a.md");
    let keys = "build = ['touch', 'built']\nafter-push = ['sh', '-c', 'echo $SITEMEND_BRANCH >>../../pushes']";
    let cms = repository.open_with(keys).await;
    let original = cms.read(&cms.locate(&pages[0]).await.unwrap()).await.unwrap();
    for page in &pages {
        repair(&*cms, page).await.unwrap();
    }
    cms.write(&cms.read(&original.id).await.unwrap(), original.text(), "Take back").await.unwrap();
    assert_eq!(repository.log("main")[0], "Ends");

    // As after a kill: another process finds the commits, and a lock that git left.
    repository.shell("cd .sitemend/git-*/ && touch .git/index.lock");
    let cms = repository.open_with(keys).await;
    cms.publish().await.unwrap();
    cms.publish().await.unwrap();
    assert_eq!(repository.log("main")[..3], ["Repair /c/", "Repair /b/", "Ends"]);
    assert_eq!(repository.stored("b").0, original.text().replace("OLD", "NEW"));
    assert_eq!(
        repository.shell("cat pushes; tail -c8 person/docs/a.md; git -C person log -1 --format=%s"),
        "main\nunsaved\nEnds\n"
    );
}

#[tokio::test]
async fn a_push_is_rebased_once_and_never_forced() {
    let repository = Repository::new();
    let page = repository.add("a", "OLD");
    // Someone pushes during the build, for as long as the file `busy` has lines.
    let meanwhile = "cd ../..; test -s busy || exit 0; sed -i 1d busy; cd person; git pull -q; \
                     git -c user.name=t -c user.email=t@example.test commit -qm Meanwhile --allow-empty; git push -q";
    let cms = repository.open_with(&format!("build = ['sh', '-c', '{meanwhile}']")).await;
    repair(&*cms, &page).await.unwrap();
    repository.shell("seq 3 >busy");
    fails(cms.publish().await, "Busy", "moved twice");
    cms.publish().await.unwrap();
    assert_eq!(repository.log("main")[..5], ["Repair /a/", "Meanwhile", "Meanwhile", "Meanwhile", "Edit"]);
}

#[tokio::test]
async fn a_persons_edit_wins_over_a_waiting_commit() {
    let repository = Repository::new();
    let (clashing, merging) = (repository.add("a", "OLD"), repository.add("b", "OLD"));
    let cms = repository.open().await;
    repair(&*cms, &clashing).await.unwrap();
    repair(&*cms, &merging).await.unwrap();
    repository.edit("a", "OLD", "THEIRS");
    repository.edit("b", "last", "THEIRS");
    fails(cms.publish().await, "Unavailable", "Repair /a/");
    assert!(repository.stored("a").0.contains("THEIRS\n") && repository.stored("b").0.ends_with("NEW\n\n\n\nTHEIRS"));
}

#[tokio::test]
async fn a_review_branch_grows_until_it_is_merged() {
    let repository = Repository::new();
    let pages = ["a", "b", "c"].map(|slug| repository.add(slug, "OLD"));
    let cms = repository.open_with("review-branch = 'repairs'").await;
    for page in &pages[..2] {
        repair(&*cms, page).await.unwrap();
        cms.publish().await.unwrap();
        repository.edit("c", "last", "last and");
    }
    assert_eq!(repository.log("repairs")[..3], ["Repair /b/", "Merge main into repairs", "Repair /a/"]);
    assert!(repository.stored("a").0.contains("OLD"));
    repository.shell("cd person && git pull -q && git merge -q -m Merged origin/repairs && git push -q");
    repair(&*cms, &pages[2]).await.unwrap();
    cms.publish().await.unwrap();
    assert_eq!(repository.log("repairs")[..2], ["Repair /c/", "Merged"]);
}

#[tokio::test]
async fn nothing_is_pushed_past_a_failed_build_or_with_a_secret() {
    let repository = Repository::new();
    let page = repository.add("a", "OLD");
    let cms = repository.open_with("build = ['grep', 'OLD', 'docs/a.md']").await;
    let read = cms.read(&cms.locate(&page).await.unwrap()).await.unwrap();
    fails(cms.write(&read, &format!("AKIA{}", "A1".repeat(8)), "Leak").await, "Refused", "AWS access key");
    repair(&*cms, &page).await.unwrap();
    fails(cms.publish().await, "Refused", "build");
    assert_eq!(repository.log("main"), ["Edit", "Start"]);
}

#[tokio::test]
async fn a_link_out_of_the_repository_and_a_wrong_branch_are_refused() {
    let repository = Repository::new();
    repository.shell("echo OLD >outside.md; ln -s $PWD/outside.md person/docs/a.md; cd person; git add .; git commit -qm Link; git push -q");
    let linked = page("https://example.com/a/", "OLD");
    fails(repair(&*repository.open().await, &linked).await, "Refused", "not a file of the repository");
    fails(repository.open_with("branch = 'trunk'").await.check().await, "Setup", "no branch trunk");
    repository.shell("rm -r remote.git");
    fails(repository.open().await.check().await, "Setup", "Check `remote`");
}

#[tokio::test]
async fn what_others_push_to_the_review_branch_is_kept_and_never_run() {
    let repository = Repository::new();
    let pages = ["a", "b", "c"].map(|slug| repository.add(slug, "OLD"));
    repository.shell(
        "cd person; echo 'cat docs/* | grep -c NEW >>../../ran' >job.sh; git add .; git commit -qm Job; git push -q",
    );
    let keys = "review-branch = 'repairs'\nbuild = ['sh', 'job.sh']\nafter-push = ['sh', 'job.sh']";
    let cms = repository.open_with(keys).await;
    repair(&*cms, &pages[0]).await.unwrap();
    cms.publish().await.unwrap();
    cms.project_tree().await.unwrap();

    repository.shell(
        "cd person; git fetch -q; git checkout -q repairs; echo 'echo theirs >>../../ran' >job.sh; \
         sed -i 's/OLD/OLD and more/' docs/c.md; \
         git commit -qam Theirs --author 'sitemend <sitemend@localhost>'; git push -q; git checkout -q main",
    );
    repair(&*cms, &pages[1]).await.unwrap();
    cms.publish().await.unwrap();
    assert_eq!(repository.log("repairs")[..3], ["Repair /b/", "Theirs", "Repair /a/"]);
    fails(cms.project_tree().await.map(drop), "Busy", "a fixer would run them");

    repair(&*cms, &pages[2]).await.unwrap();
    fails(cms.publish().await, "Busy", "a repair builds on them");
    assert_eq!(repository.shell("cat ran"), "1\n1\n2\n2\n", "each build and hook saw our repairs, and only those");

    repository.shell("cd person && git fetch -q && git merge -q origin/repairs && git push -q");
    cms.publish().await.unwrap();
    assert_eq!(repository.log("repairs")[0], "Repair /c/");
}

#[tokio::test]
async fn a_failed_after_push_is_run_again_until_it_succeeds() {
    let repository = Repository::new();
    let page = repository.add("a", "OLD");
    let keys = "after-push = ['sh', '-c', 'echo $SITEMEND_COMMIT >>../../calls; test -e ../../mended']";
    let cms = repository.open_with(keys).await;
    repair(&*cms, &page).await.unwrap();
    fails(cms.publish().await, "Unavailable", "`after-push` failed");
    let pushed = repository.shell("git -C remote.git rev-parse main");
    repository.edit("a", "last", "later");
    fails(repository.open_with(keys).await.publish().await, "Unavailable", "`after-push` failed");
    repository.shell("touch mended");
    cms.publish().await.unwrap();
    cms.publish().await.unwrap();
    assert_eq!(repository.shell("cat calls"), pushed.repeat(3));
}

#[tokio::test]
async fn a_draft_on_another_branch_or_in_a_submodule_keeps_its_address() {
    let repository = Repository::new();
    repository.add("a", "OLD");
    repository.shell(
        "cd person; git config -f .gitmodules submodule.plain.path themes/plain; git add .; git commit -qm Theme; git push -q; \
         git checkout -qb launch; mkdir docs/launch; echo Soon >docs/launch/index.md; git add .; git commit -qm Draft; \
         git push -q origin launch",
    );
    let cms = repository.open().await;
    let claim = async |path: &str| cms.claim_on(&Url::parse(&format!("https://example.com{path}")).unwrap()).await;
    assert_eq!(
        claim("/launch/").await.unwrap(),
        AddressClaim::Owned("the file docs/launch/index.md on another branch".into())
    );
    fails(claim("/logo.png").await, "Refused", "the submodule themes/plain");
    assert_eq!(claim("/never/").await.unwrap(), AddressClaim::Nobody);
}
