//! The publish gate, as an author and a hook use it.

mod editors;
mod external;
mod links;
mod moves;
mod source_syntax;
mod sources;
mod withheld_fixes;

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::{Output, Stdio};

use crate::support::command::{CommandOutput, Project};

const URL: &str = "https://example.com/blog/a/";
const VOCABULARY: &str =
    "url = 'https://example.com'\n[[vocabulary]]\nuse = 'mirrorless'\ninstead-of = ['mirror-less']\nsafe = true\n";

fn piped(project: &Project, args: &[&str], input: &[u8]) -> Output {
    let mut command = project.command(args);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    child.wait_with_output().unwrap()
}

#[test]
fn a_draft_needs_only_its_address_and_gets_the_same_verdict_twice() {
    let project = Project::new();
    project.write("a.md", "# Lenses\n\nA cafÃ© and [a link](https://example.com/b), [one](/unknown), `Ã©`.\n");
    let args = ["lint", "a.md", "--url", "example.com/blog/a/", "--format", "json"];
    let ran = project.run(&args).exits(1);
    assert_eq!(ran.findings(), ["encoding-artifact a.md", "absolute-self-link a.md"]);
    let occurrence = &ran.json()["findings"][0]["occurrences"][0];
    assert_eq!((&occurrence["line"], &occurrence["column"], &occurrence["fix"]), (&3.into(), &6.into(), &"é".into()));
    assert_eq!(project.run(&args).stdout, ran.stdout);
    assert_eq!(std::fs::read_dir(project.root()).unwrap().count(), 1);
    assert!(project.run(&["lint", "a.md"]).exits(1).stdout.contains("give --url"));
}

#[test]
fn fix_changes_the_defects_and_no_other_byte() {
    let draft = |garbled: &str, origin: &str, term: &str| {
        format!(
            "---\r\ntitle: \"{garbled}\"\r\ndraft: true\r\nslug: mirror-less\r\n---\r\n\
             A *{term}* {garbled}  \r\n[b]({origin}/b 't') [c][] <a href=\"{origin}/d\">d</a>\r\n\r\n\
             ```\r\nmirror-less Ã© [x](https://example.com/x)\r\n```\r\n\r\n\
             {{{{< figure caption=\"mirror-less Ã©\" link=\"https://example.com/y\" >}}}}\r\n\r\n[c]: <{origin}/c>"
        )
    };
    let (before, after) = (draft("cafÃƒÂ©", "https://example.com", "Mirror-less"), draft("café", "", "Mirrorless"));
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for encode in encodings {
        let project = Project::new();
        project.write("sitemend.toml", VOCABULARY).write("a.md", encode(&before));
        std::fs::set_permissions(project.path("a.md"), PermissionsExt::from_mode(0o640)).unwrap();
        project.run(&["lint", "a.md", "--fix"]).exits(0);
        assert_eq!(std::fs::read(project.path("a.md")).unwrap(), encode(&after));
        assert_eq!(project.path("a.md").metadata().unwrap().permissions().mode() & 0o777, 0o640);
        assert_eq!(piped(&project, &["lint", "-", "--fix"], &encode(&before)).stdout, encode(&after));
    }
}

#[test]
fn fix_goes_on_until_nothing_changes_and_reports_what_is_left() {
    let project = Project::new();
    project.write("a.html", "<p>caf&amp;Atilde;&amp;copy; and c\u{fffd}mara</p>");
    let ran = project.run(&["lint", "a.html", "--url", URL, "--fix", "--format", "json"]).exits(1);
    assert_eq!(project.read("a.html"), "<p>café and c\u{fffd}mara</p>");
    assert_eq!(ran.json()["findings"][0]["occurrences"].as_array().unwrap().len(), 1);
}

#[test]
fn edits_that_never_end_leave_the_file_alone() {
    let project = Project::new();
    let rule = "summary = 's'\n[[check]]\nselect = 'main p'\nforbid = { regex = 'a$' }\nreplace = 'aa'\nsafe = true\n\
                [[fail]]\nhtml = '<main><p>a'\n[[pass]]\nhtml = 'b'";
    project.write("rules/grow.toml", rule).write("a.md", "a\n");
    project.run(&["lint", "a.md", "--rules", "rules", "--fix"]).refuses(&["a.md", "never end"]);
    assert_eq!(project.read("a.md"), "a\n");
}

#[test]
fn diff_writes_nothing_and_gives_a_patch_that_applies() {
    let project = Project::new();
    let before = "\u{feff}one cafÃ©\r\n\r\ntwo\r\n\r\nlast cafÃ©";
    project.write("posts/a.md", before);
    let ran = project.run(&["lint", "posts", "--url", URL, "--diff"]).exits(1);
    assert_eq!(project.read("posts/a.md"), before);
    project.write("fixes.patch", ran.stdout);
    let git = std::process::Command::new("git").args(["apply", "fixes.patch"]).current_dir(project.root()).output();
    CommandOutput::from(git.unwrap()).exits(0);
    assert_eq!(project.read("posts/a.md"), before.replace("Ã©", "é"));
}

#[test]
fn stdin_is_told_apart_by_its_content_or_by_a_flag() {
    let project = Project::new();
    let exit = |flags: &[&str], input: &str| {
        piped(&project, &[&["lint", "-"], flags].concat(), input.as_bytes()).status.code()
    };
    assert_eq!(exit(&[], "<b>Code</b>: `Ã©`"), Some(0));
    assert_eq!(exit(&[], "<div>\n\n    Ã©tÃ©\n\n</div>"), Some(1));
    assert_eq!(exit(&["--syntax", "html"], "Code: `Ã©`"), Some(1));
    assert_eq!(exit(&["--stdin-name", "a.html"], "Code: `Ã©`"), Some(1));
    assert_eq!(exit(&[], ""), Some(0));
}

#[test]
fn a_folder_is_read_without_its_hidden_files_and_packages() {
    let project = Project::new();
    for name in ["site/b.MD", "site/a/index.html", "site/.git/c.md", "site/node_modules/d.md", "site/e.txt"] {
        project.write(name, "cafÃ©");
    }
    let ran = project.run(&["lint", "site", "site/b.MD", "--url", URL, "--format", "json"]).exits(1);
    assert_eq!(ran.findings(), ["encoding-artifact site/a/index.html", "encoding-artifact site/b.MD"]);
    assert_eq!(ran.json()["summary"]["pages"], 2);
}

#[test]
fn a_file_that_cannot_be_read_is_named_and_left_and_the_rest_are_fixed() {
    let project = Project::new();
    let latin1 = b"caf\xe9 and caf\xc3\x83\xc2\xa9";
    project.write("bad.md", latin1).write("good.md", "cafÃ©").write("x.mdx", "a\n\n{props.cafÃ©}").write("a.txt", "");
    project.run(&["lint", "bad.md", "good.md", "gone.md", "x.mdx", "a.txt", "--fix"]).refuses(&[
        "bad.md is not valid UTF-8",
        "no file or folder at gone.md",
        "--syntax",
    ]);
    assert_eq!(
        (std::fs::read(project.path("bad.md")).unwrap(), project.read("good.md")),
        (latin1.into(), "café".into())
    );
    assert_eq!(project.read("x.mdx"), "a\n\n{props.cafÃ©}");
}

#[test]
fn a_meta_charset_is_honoured_and_a_wrong_one_is_said_without_an_edit() {
    let project = Project::new();
    let wrong = "<meta charset=iso-8859-1><p>Un café, señor";
    project.write("wrong.html", wrong).write("right.html", b"<meta charset=iso-8859-1><p>Un caf\xe9, se\xc3\xb1or");
    project.run(&["lint", "wrong.html", "right.html", "--fix"]).refuses(&["wrong.html is in UTF-8", "<meta charset>"]);
    assert_eq!(project.read("wrong.html"), wrong);
    assert_eq!(std::fs::read(project.path("right.html")).unwrap(), b"<meta charset=iso-8859-1><p>Un caf\xe9, se\xf1or");
}
