//! What authors write beyond CommonMark, through the whole command.

use crate::support::command::Project;

#[test]
fn a_reference_with_no_definition_is_a_dead_link() {
    for (name, text, column) in [("a.md", "Read [the manual][manaul].\n", 19), ("a.rst", "Read `the manaul`_.\n", 7)] {
        let project = Project::new();
        project.write(name, text);
        let ran = project.run(&["lint", name, "--format", "json"]).exits(1);
        assert_eq!(ran.findings(), [format!("dead-link {name}")]);
        assert_eq!(ran.json()["findings"][0]["occurrences"][0]["column"], column);
    }
}

#[test]
fn what_a_comment_silences_is_neither_reported_nor_fixed() {
    for (name, comment) in [("a.md", "<!-- @ -->"), ("a.mdx", "{/* @ */}"), ("a.html", "<!-- @ -->"), ("a.rst", ".. @")]
    {
        let comment = comment.replace('@', "sitemend-disable-next-line encoding-artifact");
        let project = Project::new();
        project.write(name, format!("{comment}\n\nNever write cafÃ©.\n\nA cafÃ©.\n"));
        project.run(&["lint", name, "--fix"]).exits(0);
        assert_eq!(project.read(name), format!("{comment}\n\nNever write cafÃ©.\n\nA café.\n"));
    }
}
