//! Edits that `--fix` must not make, as they would break something outside the draft.

use std::process::Command;

use super::VOCABULARY;
use crate::support::command::{CommandOutput, Project};

const GEAR: &str = "# Gear\n\n## Mirror-less bodies\n\n## Mirror-less lenses\n\nA mirror-less kit.\n";

fn hugo(project: &Project) {
    CommandOutput::from(
        Command::new("hugo").arg("--cleanDestinationDir").current_dir(project.root()).output().unwrap(),
    )
    .exits(0);
}

#[test]
fn a_heading_that_another_source_links_to_keeps_its_words() {
    let project = Project::new();
    project.write("sitemend.toml", VOCABULARY).write("docs/gear.md", GEAR);
    project.write("docs/index.md", "See [small ones](gear.md#mirror-less-bodies).\n");
    let ran = project.run(&["lint", "docs/gear.md", "--fix"]).exits(1);
    assert_eq!(
        project.read("docs/gear.md"),
        "# Gear\n\n## Mirror-less bodies\n\n## Mirrorless lenses\n\nA mirrorless kit.\n"
    );
    assert!(ran.stdout.contains("link to the heading \"Mirror-less bodies\""), "{}", ran.stdout);
}

#[test]
fn hugo_builds_the_same_addresses_and_linked_ids_after_a_fix() {
    let project = Project::new();
    project
        .write("sitemend.toml", format!("{VOCABULARY}[cms]\nkind = 'files'\nroot = 'content'"))
        .write("hugo.toml", "disableKinds = ['taxonomy', 'term']\n[permalinks]\nposts = '/posts/:slug/'")
        .write("layouts/_default/single.html", "<title>{{ .Title }}</title>{{ .Content }}")
        .write("layouts/_default/list.html", "{{ .Content }}")
        .write("content/posts/a.md", format!("---\ntitle: Mirror-less gear\n---\n{GEAR}"))
        .write(
            "content/posts/b.md",
            "---\ntitle: Mirror-less tips\nslug: tips\n---\n[Up]({{< ref \"a#mirror-less-bodies\" >}})\n",
        );
    project.run(&["lint", "content", "--fix"]).exits(1);
    hugo(&project);
    let gear = project.read("public/posts/mirror-less-gear/index.html");
    assert!(gear.contains("<h2 id=\"mirror-less-bodies\">Mirrorless bodies</h2>"), "{gear}");
    assert!(gear.contains("<h2 id=\"mirrorless-lenses\">"), "{gear}");
    assert!(project.read("public/posts/tips/index.html").contains("<title>Mirrorless tips</title>"));
    // A second run, which now meets the built pages, has nothing to add.
    let source = project.read("content/posts/a.md");
    project.run(&["lint", "content", "public/posts/mirror-less-gear/index.html", "--fix"]).exits(1);
    assert_eq!(
        (project.read("content/posts/a.md"), project.read("public/posts/mirror-less-gear/index.html")),
        (source, gear)
    );
}

#[test]
fn a_readme_is_not_edited_and_may_name_the_sites_host() {
    let project = Project::new();
    let text = "A cafÃ©, and [the manual](https://example.com/manual/).\n";
    project.write("sitemend.toml", "url = 'https://example.com'\ncms = { kind = 'files', root = 'docs' }");
    project.write("README.md", text).write("docs/README.md", text).write("draft.md", text);
    let ran = project.run(&["lint", "README.md", "docs", "--fix", "--format", "json"]).exits(1);
    assert_eq!(ran.findings(), ["encoding-artifact README.md"]);
    assert!(ran.json()["notices"].to_string().contains("not edited: README.md"), "{}", ran.stdout);
    project.run(&["lint", "draft.md", "--url", "/news/", "--fix"]).exits(0);
    let mended = "A café, and [the manual](/manual/).\n";
    assert_eq!(["README.md", "docs/README.md", "draft.md"].map(|name| project.read(name)), [text, mended, mended]);
}

#[test]
fn under_a_base_path_a_link_keeps_its_origin() {
    let text = "See [the set-up](https://example.com/manual/setup).\n";
    let with_config = Project::new();
    with_config.write("sitemend.toml", "url = 'https://example.com/manual/'").write("docs/a.md", text);
    with_config.run(&["lint", "docs", "--fix"]).exits(1);
    let without = Project::new();
    without.write("docs/.vitepress/config.mts", "export default { base: '/manual/' }").write("docs/a.md", text);
    without.run(&["lint", "docs/a.md", "--url", "https://example.com/manual/a", "--fix"]).exits(1);
    assert_eq!([with_config.read("docs/a.md"), without.read("docs/a.md")], [text; 2]);
}
