//! The hooks of `.pre-commit-hooks.yaml`, installed by the real pre-commit and run by `git commit`.

use std::path::Path;
use std::process::Command;

use super::{BINARY, command_in, commit_all, git, git_command, python_tool, run};
use crate::support::command::{CommandOutput, Project};
use crate::support::in_repository;

const INDEX: &str = "# Cameras\n\nRead about [tripods](tripods.md#legs).\n";
const TRIPODS: &str =
    "# Tripods\n\n## Legs\n\nCarbon legs weigh less than aluminium ones. Back to [cameras](index.md).\n";

/// A repository of two pages that link to each other, with one hook installed.
struct HookedRepository(Project);

impl HookedRepository {
    fn new(hook: &str) -> Self {
        let project = Project::new();
        project.write("hooks/.pre-commit-hooks.yaml", std::fs::read(in_repository(".pre-commit-hooks.yaml")).unwrap());
        let (hooks, revision) = (project.path("hooks"), commit_all(&project.path("hooks")));
        let config =
            format!("repos: [{{ repo: '{}', rev: '{revision}', hooks: [{{ id: {hook} }}] }}]", hooks.display());
        project.write("site/.pre-commit-config.yaml", config);
        project.write("site/docs/index.md", INDEX).write("site/docs/tripods.md", TRIPODS);
        commit_all(&project.path("site"));
        let repository = Self(project);
        repository.run(command_in(&repository.0.path("site"), python_tool("pre-commit")).arg("install")).exits(0);
        repository
    }

    fn run(&self, command: &mut Command) -> CommandOutput {
        let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
        run(command.env("PATH", path).env("PRE_COMMIT_HOME", self.0.path("pre-commit")))
    }

    fn git(&self, arguments: &str) -> String {
        git(&self.0.path("site"), arguments)
    }

    fn stage(&self, name: &str, text: &str) {
        self.0.write(&format!("site/{name}"), text);
        self.git(&format!("add {name}"));
    }

    fn commit(&self) -> CommandOutput {
        self.run(&mut git_command(&self.0.path("site"), "commit --quiet -m Edit"))
    }

    #[track_caller]
    fn assert_refused(&self, words: &[&str]) {
        let printed = self.commit().exits(1).stderr;
        assert!(words.iter().all(|word| printed.contains(word)), "{printed}");
    }
}

#[test]
fn a_commit_with_a_dead_link_is_refused() {
    let repository = HookedRepository::new("sitemend");
    repository.stage("docs/a.md", "# A\n\n[Gone](gone-1.md)\n");
    repository.stage("docs/b.mdx", "# B\n\n[Gone](gone-2.md)\n");
    repository.stage("docs/c.rst", "C\n=\n\n.. image:: gone-3.png\n");
    repository.stage("docs/d.html", "<p>At the cafÃ©.</p>\n");
    // What counts is what is staged.
    repository.0.write("site/docs/a.md", "# A\n");
    repository.assert_refused(&["docs/a.md:3:", "gone-1.md", "gone-2.md", "docs/c.rst:4:", "docs/d.html:1:"]);

    repository.git("reset --quiet --hard");
    repository.stage("docs/a.md", "# A\n\n[Legs](tripods.md#legs)\n");
    repository.commit().exits(0);
}

#[test]
fn a_commit_that_only_deletes_a_linked_page_is_refused() {
    let repository = HookedRepository::new("sitemend");
    repository.git("rm --quiet docs/tripods.md");
    repository.assert_refused(&["docs/index.md:3:", "tripods.md"]);
}

#[test]
fn an_old_dead_link_does_not_stop_another_commit() {
    let repository = HookedRepository::new("sitemend");
    repository.stage("docs/old.md", "# Old\n\n[Gone](gone.md)\n");
    repository.git("commit --quiet --no-verify -m Old");
    repository.0.write("site/docs/untracked.md", "# A draft\n\n[Gone](gone.md)\n");
    repository.stage("main.py", "print()\n");
    repository.commit().exits(0);
    repository.stage("docs/new.md", "# New\n\n[Cameras](index.md)\n");
    repository.commit().exits(0);
}

#[test]
fn after_git_mv_the_links_into_and_out_of_the_page_are_mended() {
    let repository = HookedRepository::new("sitemend-fix");
    std::fs::create_dir(repository.0.path("site/docs/gear")).unwrap();
    repository.git("mv docs/tripods.md docs/gear/stands.md");
    repository.assert_refused(&["files were modified by this hook"]);
    assert_eq!(repository.0.read("site/docs/index.md"), INDEX.replace("tripods.md", "gear/stands.md"));
    assert_eq!(repository.0.read("site/docs/gear/stands.md"), TRIPODS.replace("index.md", "../index.md"));
    repository.git("add --update");
    repository.commit().exits(0);
}
