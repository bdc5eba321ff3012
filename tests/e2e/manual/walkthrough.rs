//! Follows the README and each page of Start and the Guides as a reader would, on an example site.
//!
//! The commands of `sh` and `console` blocks are run in order, and a `toml` block is merged into `sitemend.toml`. A
//! `console` block must show what its commands print. A page steers this with comments, each on a line of its own:
//!
//! - `<!-- test site: NAME -->` chooses the [`ExampleSite`]. The default is `blog`.
//! - `<!-- test setup: COMMAND -->` runs a command that the page takes for granted.
//! - `<!-- test check: COMMAND -->` runs a command that shows the page to have reached its aim.
//! - `<!-- save as: FILE -->` writes the next block to that file.
//! - `<!-- not run: REASON -->` leaves the next block out. A `toml` block must still load as a config.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use regex::Regex;

use super::background_daemon::BackgroundDaemon;
use super::example_sites::ExampleSite;
use super::{assert_all_pass, check_or_update, pages_in, read};
use crate::support::command::Project;
use crate::support::server::ReservedPort;

#[test]
fn pages_work_on_a_markdown_blog() {
    follow_pages_of("blog");
}

#[test]
fn pages_work_on_a_mkdocs_project() {
    follow_pages_of("mkdocs");
}

#[test]
fn pages_work_on_wordpress() {
    follow_pages_of("wordpress");
}

#[test]
fn pages_work_on_ghost() {
    follow_pages_of("ghost");
}

fn follow_pages_of(site: &str) {
    let mut pages = [vec!["README.md".into()], pages_in("docs/start"), pages_in("docs/guides")].concat();
    pages.retain(|page| site_of(&read(page)) == site);
    assert!(!pages.is_empty(), "no page is tried on {site}");
    assert_all_pass(pages.iter().map(|page| {
        let true_text = Reader::new(site)?.follow(&read(page)).map_err(|error| format!("{page}: {error}"))?;
        check_or_update(page, &true_text)
    }));
}

fn site_of(page: &str) -> &str {
    let site = page.lines().find_map(|line| directive(line, "test site")).unwrap_or("blog");
    assert!(["blog", "mkdocs", "wordpress", "ghost"].contains(&site), "no test follows the pages of `{site}`");
    site
}

fn directive<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    line.strip_prefix("<!-- ")?.strip_prefix(name)?.strip_prefix(": ")?.strip_suffix(" -->")
}

/// A shown commit or time differs from run to run, and does not make a page stale.
const VARYING: &str = r"commit [0-9a-f]{7,}|20\d\d-\d\d-\d\d \d\d:\d\d";

/// Each command has a shell of its own, which takes its variables over from the one before.
const SHELL_START: &str = r#"exec 2>&1
set -a -o pipefail
. "$READER_VARIABLES"
trap 'export -p > "$READER_VARIABLES"' EXIT
curl() { command curl --noproxy 127.0.0.1 --silent --show-error --fail-with-body "$@"; }
"#;

struct Reader {
    daemon: Option<BackgroundDaemon>,
    site: ExampleSite,
    /// This folder holds the shell's variables, and the configs that are only loaded.
    scratch: Project,
    daemon_port: ReservedPort,
    /// Nothing listens here. As the proxy, it stops any request that would leave loopback.
    closed_port: ReservedPort,
}

impl Reader {
    fn new(site: &str) -> Result<Self, String> {
        let (site, scratch) = (ExampleSite::start(site), Project::new());
        scratch.write("variables", "");
        let (daemon_port, closed_port) = (ReservedPort::new(), ReservedPort::new());
        let mut reader = Self { daemon: None, site, scratch, daemon_port, closed_port };
        reader.site.stand_ins.push(("127.0.0.1:7878", reader.daemon_address()));
        reader.run(&reader.site.setup.clone())?;
        Ok(reader)
    }

    fn daemon_address(&self) -> String {
        format!("127.0.0.1:{}", self.daemon_port.number)
    }

    /// Does what the page says, and returns the page with the output that its commands gave.
    fn follow(&mut self, page: &str) -> Result<String, String> {
        let mut true_text = String::new();
        let mut lines = page.lines();
        let mut previous_line = "";
        while let Some(line) = lines.next() {
            true_text += &format!("{line}\n");
            if let Some(command) = directive(line, "test setup").or(directive(line, "test check")) {
                self.run(command)?;
            } else if let Some(language) = line.strip_prefix("```") {
                let block: String =
                    lines.by_ref().take_while(|line| *line != "```").map(|line| format!("{line}\n")).collect();
                true_text += &self.follow_block(previous_line, language, block)?;
                true_text += "```\n";
            }
            if !line.is_empty() {
                previous_line = line;
            }
        }
        Ok(true_text)
    }

    /// Does what one block says, and returns the text that the block should have.
    fn follow_block(&mut self, previous_line: &str, language: &str, block: String) -> Result<String, String> {
        if let Some(file) = directive(previous_line, "save as") {
            let path = self.site.folder.join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(&path, self.with_stand_ins(&block)).unwrap();
            std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
        } else if directive(previous_line, "not run").is_some() {
            if language == "toml" {
                self.load_as_config(&block)?;
            }
        } else if language == "toml" {
            merge_into_file(&self.site.folder.join("sitemend.toml"), &self.with_stand_ins(&block));
        } else if language == "sh" {
            for command in block.replace("\\\n", "").lines() {
                self.run(command)?;
            }
        } else if language == "console" {
            let mut transcript = String::new();
            for command in block.lines().filter_map(|line| line.strip_prefix("$ ")) {
                transcript += &format!("$ {command}\n{}", self.run(command)?);
            }
            let varying = Regex::new(&[VARYING, self.site.varying].concat()).unwrap();
            if varying.replace_all(&transcript, "") != varying.replace_all(&block, "") {
                return Ok(transcript);
            }
        }
        Ok(block)
    }

    fn load_as_config(&self, settings: &str) -> Result<(), String> {
        self.scratch.write("sitemend.toml", "url = 'https://example.com'");
        merge_into_file(&self.scratch.path("sitemend.toml"), settings);
        let loaded = self.scratch.run(&["rules", "list"]);
        if loaded.code == Some(0) { Ok(()) } else { Err(loaded.stderr) }
    }

    /// Runs one command, and returns what it printed, in the manual's terms. Only sitemend may exit with 1.
    fn run(&mut self, command: &str) -> Result<String, String> {
        let config = self.site.folder.join("sitemend.toml");
        if config.exists() && !self.site.hidden_settings.is_empty() {
            merge_into_file(&config, self.site.hidden_settings);
        }
        let local_command = self.with_stand_ins(command);
        if command.starts_with("sitemend daemon") && !command.contains("--once") {
            self.daemon = None;
            let (words, address) = (local_command.split(" #").next().unwrap(), self.daemon_address());
            self.daemon =
                Some(BackgroundDaemon::start(self.shell(&format!("exec {words} --listen {address}")), &address)?);
            return Ok(String::new());
        }
        let output = self.shell(&local_command).output().unwrap();
        let printed = self.without_stand_ins(&String::from_utf8_lossy(&output.stdout));
        match output.status.code() {
            Some(0) => Ok(printed),
            Some(1) if command.starts_with("sitemend ") && !command.contains("&&") => Ok(printed),
            _ => Err(format!("`{command}` ended with {}:\n{printed}", output.status)),
        }
    }

    fn shell(&self, command: &str) -> Command {
        let programs = Path::new(env!("CARGO_BIN_EXE_sitemend")).parent().unwrap();
        let mut shell = Command::new("bash");
        shell.args(["-c", &format!("{SHELL_START}{command}")]).current_dir(&self.site.folder).stdin(Stdio::null());
        shell.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
        shell.env("READER_VARIABLES", self.scratch.path("variables")).env("SITEMEND_SEED", "1");
        shell.env_remove("CLICOLOR_FORCE").env_remove("SITEMEND_TOKEN").env("GIT_CONFIG_GLOBAL", "/dev/null");
        for role in ["AUTHOR", "COMMITTER"] {
            shell.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "test@example.test");
        }
        for name in ["http_proxy", "https_proxy", "all_proxy"] {
            let closed_proxy = format!("http://127.0.0.1:{}", self.closed_port.number);
            shell.env(name, &closed_proxy).env(name.to_uppercase(), &closed_proxy);
        }
        shell.env_remove("no_proxy").env_remove("NO_PROXY");
        shell
    }

    fn with_stand_ins(&self, text: &str) -> String {
        self.site.stand_ins.iter().fold(text.to_owned(), |text, (in_manual, here)| text.replace(in_manual, here))
    }

    fn without_stand_ins(&self, output: &str) -> String {
        let stand_ins = self.site.stand_ins.iter();
        let output = stand_ins.fold(output.to_owned(), |text, (in_manual, here)| text.replace(here, in_manual));
        let output = output.replace(&format!("{}/", self.site.folder.display()), "");
        // Progress is only reported on a slow machine.
        let lines = output.lines().filter(|line| !line.starts_with("Found on "));
        lines.map(|line| format!("{}\n", line.trim_end())).collect()
    }
}

/// Merges settings into a config file, section by section, as a reader would.
fn merge_into_file(file: &Path, settings: &str) {
    let mut config: toml::Table = std::fs::read_to_string(file).unwrap_or_default().parse().unwrap();
    for (key, value) in settings.parse::<toml::Table>().unwrap() {
        match (config.get_mut(&key), value) {
            (Some(toml::Value::Table(old)), toml::Value::Table(new)) if !new.contains_key("kind") => old.extend(new),
            (_, value) => {
                config.insert(key, value);
            }
        }
    }
    std::fs::write(file, config.to_string()).unwrap();
}
