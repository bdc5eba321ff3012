use super::in_repository;
use crate::support::command::Project;
use crate::support::host::ScriptedHost;

fn files_in(folder: &str, extension: &str) -> Vec<std::path::PathBuf> {
    let paths = std::fs::read_dir(in_repository(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|own| own == extension)).collect()
}

#[test]
fn every_example_config_loads() {
    let examples = files_in("crawler-config", "toml");
    assert!(examples.len() >= 5);
    for example in examples {
        Project::new().run(&["rules", "list", "--config", example.to_str().unwrap()]).exits(0);
    }
}

#[test]
fn a_config_as_people_save_it_gives_the_same_findings() {
    let site = ScriptedHost::start("'/' = '<p>A caméra sans miroir.</p>'");
    let address = site.origin.trim_start_matches("http://");
    let text = format!("url = '{address}'\n[[vocabulary]]\nuse = 'hybride'\ninstead-of = ['caméra sans miroir']\n");
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let project = Project::new();
    let audit = |bytes: Vec<u8>| project.write("sitemend.toml", bytes).run(&["audit", &site.origin, "--format=json"]);
    for bytes in [text.clone().into_bytes(), windows.into_bytes(), utf16] {
        assert_eq!(audit(bytes).findings(), ["vocab-drift /"]);
    }
    audit(encoding_rs::WINDOWS_1252.encode(&text).0.into()).refuses(&["sitemend.toml:4", "Save the file as UTF-8"]);
}

#[test]
fn a_rule_that_does_not_exist_is_pointed_at() {
    let project = Project::new();
    let list = |name: &str| {
        project
            .write("sitemend.toml", format!("url = 'example.com'\n[rules]\ndisable = ['{name}']"))
            .run(&["rules", "list"])
    };
    list("image-atl").refuses(&["sitemend.toml:3:13", "^^^^^^^^^", "did you mean `image-alt`?"]);
    list("broken-link").refuses(&["sitemend.toml:3:", "write `dead-link`"]);
}

#[test]
fn an_ignore_holds_until_it_expires() {
    let site = ScriptedHost::start("'/' = '<a href=/old/a>a</a> <a href=/gone>b</a>'");
    let project = Project::new();
    let dead = |expires: &str| {
        let ignore = format!("[[rules.ignore]]\ntarget = '/old/**'\nreason = 'moving'\nexpires = {expires}");
        project.write("sitemend.toml", format!("url = '{}'\n{ignore}", site.origin));
        let report = project.run(&["audit", &site.origin, "--format=json"]).exits(1).json();
        report["findings"][0]["occurrences"].as_array().unwrap().len()
    };
    assert_eq!((dead("2999-01-01"), dead("'2020/1/1'")), (1, 2));
}

#[test]
fn a_misplaced_secret_is_refused_without_being_repeated() {
    let project = Project::new();
    let list = |settings: &str| {
        project.write("sitemend.toml", format!("url = 'example.com'\n{settings}")).run(&["rules", "list"])
    };
    for (run, cause) in [
        (list("[crawl]\nbasic-auth = 'ann:hunter2'"), "expected a table"),
        (list("[crawl]\nheaders = 'Authorization: hunter2'"), "expected a table"),
        (list("[[counter]]\nselect = 'b'\nequals = { http = 'https://a:hunter2@example.com/' }"), "a password"),
        (project.run(&["init", "https://ann:hunter2@example.com"]), "basic-auth"),
    ] {
        assert!(!run.stderr.contains("hunter2"), "{}", run.stderr);
        run.refuses(&[cause]);
    }
}

#[test]
fn a_slip_in_a_config_names_its_cause() {
    for (settings, cause) in [
        ("[counter]\nselect = 'b'", "[[name]]"),
        ("mode\u{a0}= 'detect'", "special kind of space"),
        ("mode = “detect”", "curly quotes"),
        ("[[rules.ignore]]\nreason = 'old'", "would hide every finding"),
    ] {
        let config = format!("url = 'example.com'\n{settings}");
        Project::new().write("sitemend.toml", config).run(&["rules", "list"]).refuses(&[cause]);
    }
}
