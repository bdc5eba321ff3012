//! Kills at random moments, and races with an editor. `SITEMEND_FAULTS` sets how many of each.

use std::io::Write;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::blog::Blog;
use crate::support::command::Project;
use crate::support::ledger::LedgerCommands;
use crate::support::wordpress::{Post, WordPress};

fn rounds() -> usize {
    std::env::var("SITEMEND_FAULTS").map_or(6, |count| count.parse().expect("SITEMEND_FAULTS is a number"))
}

/// One post, with its site and a project that watches it.
trait Store: Sync {
    fn project(&self) -> &Project;
    fn url(&self) -> String;
    fn text(&self) -> String;
    fn save(&self, text: &str);
    /// Adds to the post as another client would, with no guard. Returns the text that it meant to leave.
    fn append(&self, more: &str) -> String {
        let text = self.text() + more;
        self.save(&text);
        text
    }
}

struct OnWordPress(WordPress, Post, Project);

impl OnWordPress {
    fn start() -> Self {
        let site = WordPress::start();
        let post = site.post("a", "<p>A post.</p>");
        let project = super::wordpress::project(
            &site,
            "[rules]\nenable = ['absolute-self-link']\n[heal]\nattempts-per-day = 9999",
        );
        // Only the front page and the post, to keep a round short.
        project.write(
            "sitemend.toml",
            format!(
                "crawl.exclude = ['/*/*/*', '/*.*', '/wp-*/**', '/feed', '/comments/**']\n{}",
                project.read("sitemend.toml")
            ),
        );
        Self(site, post, project)
    }
}

impl Store for OnWordPress {
    fn project(&self) -> &Project {
        &self.2
    }

    fn url(&self) -> String {
        self.1.url.clone()
    }

    fn text(&self) -> String {
        let post =
            self.0.rest("GET", &format!("/wp/v2/posts/{}?context=edit&_fields=content.raw", self.1.id), Value::Null);
        post["content"]["raw"].as_str().unwrap().into()
    }

    fn save(&self, text: &str) {
        self.0.rest("POST", &format!("/wp/v2/posts/{}?_fields=id", self.1.id), json!({ "content": text }));
    }
}

struct OnFiles(Blog);

impl OnFiles {
    fn start() -> Self {
        let blog = Blog::new();
        blog.configure("heal", "build = ['true']\n[heal]\nattempts-per-day = 9999");
        Self(blog)
    }
}

impl Store for OnFiles {
    fn project(&self) -> &Project {
        &self.0
    }

    fn url(&self) -> String {
        format!("{}/a/", self.0.server.origin)
    }

    fn text(&self) -> String {
        self.0.read("content/a.md")
    }

    fn save(&self, text: &str) {
        self.0.write("a.tmp", text);
        std::fs::rename(self.0.path("a.tmp"), self.0.path("content/a.md")).unwrap();
    }

    /// Editors save in both ways: in place, and by renaming a new file over the old.
    fn append(&self, more: &str) -> String {
        let text = self.text() + more;
        if text.len().is_multiple_of(2) {
            self.save(&text);
        } else {
            let mut file = std::fs::File::options().append(true).open(self.0.path("content/a.md")).unwrap();
            file.write_all(more.as_bytes()).unwrap();
        }
        text
    }
}

/// Gives the post a defect that it has not had before, and sweeps. Returns the text, and what it should become.
fn plant(store: &dyn Store, round: usize) -> (String, String) {
    let url = store.url();
    let text =
        |address: &str| format!("<p id=\"r{round}\">Voilà, <a href=\"{address}#r{round}\">round {round}</a>.</p>\n");
    store.save(&text(&url));
    let [novel, recurrences, _] = store.project().sweep();
    assert_eq!(novel + recurrences, 1);
    (text(&url), text(url::Url::parse(&url).unwrap().path()))
}

fn status(project: &Project) -> Value {
    project.json(&["bugs", "show", "1"])["bugs"][0]["status"].clone()
}

/// The undo records of one round's writes, in one state.
fn writes(project: &Project, round: usize, state: &str) -> Vec<Value> {
    let mut records = project.rows("undo");
    records.retain(|record| {
        record["write"]["state"] == state && record["before"].as_str().unwrap().contains(&format!("id=\"r{round}\""))
    });
    records
}

/// Half the kills fall anywhere in the run. The others wait for the undo record, and so fall around the write.
fn kill_during(project: &Project, command: &[&str], usual: Duration, random: &mut fastrand::Rng) {
    let records = || std::fs::read_dir(project.path(".sitemend/undo")).unwrap().count();
    let before = records();
    let mut child = project.command(command).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let aimed = random.bool();
    while aimed && records() == before && child.try_wait().unwrap().is_none() {
        thread::sleep(Duration::from_micros(300));
    }
    thread::sleep(usual.mul_f64(if aimed { random.f64().powi(2) / 3.0 } else { random.f64() }));
    child.kill().unwrap();
    child.wait().unwrap();
}

fn survives_kills(name: &str, store: &dyn Store) {
    let (project, mut random) = (store.project(), fastrand::Rng::with_seed(1));
    plant(store, 0);
    let started = Instant::now();
    project.run(&["heal"]).exits(0);
    let (usual, mut in_doubt) = (started.elapsed(), 0);
    for round in 1..=rounds() {
        let (broken, mended) = plant(store, round);
        kill_during(project, &["heal"], usual, &mut random);
        in_doubt += writes(project, round, "in-doubt").len();
        let (claimed, text) = (status(project), store.text());
        assert!(text == mended || text == broken && claimed != "healed", "round {round}: {claimed} with {text}");

        project.run(&["heal"]).exits(0);
        assert_eq!(
            (status(project), store.text(), writes(project, round, "made").len()),
            ("healed".into(), mended, 1),
            "round {round}"
        );

        kill_during(project, &["undo", "1"], usual / 2, &mut random);
        in_doubt += writes(project, round, "in-doubt").len();
        project.run(&["heal"]);
        if store.text() != broken {
            project.run(&["undo", "1"]);
        }
        project.run(&["heal"]);
        assert_eq!(
            (status(project), store.text(), writes(project, round, "made").len()),
            ("blocked".into(), broken, 2),
            "round {round}"
        );
    }
    println!("{name}: {0} kills of heal and {0} of undo, of which {in_doubt} left a write in doubt", rounds());
}

#[test]
fn kills_on_wordpress() {
    survives_kills("WordPress", &OnWordPress::start());
}

#[test]
fn kills_on_files() {
    survives_kills("files", &OnFiles::start());
}

/// From the ledger's very first write on.
#[test]
fn a_killed_sweep_files_no_bug_twice_and_loses_none() {
    let (blog, mut random) = (Blog::new(), fastrand::Rng::with_seed(3));
    (0..20).for_each(|number| _ = blog.post(&format!("p{number}"), "A cafÃ© by the sea.\n"));
    let started = Instant::now();
    blog.sweep();
    let usual = started.elapsed();
    for _ in 0..rounds() {
        std::fs::remove_dir_all(blog.path(".sitemend")).unwrap();
        for _ in 0..2 {
            let mut child = blog.command(&["sweep"]).stdout(Stdio::null()).spawn().unwrap();
            thread::sleep(usual.mul_f64(random.f64()));
            child.kill().unwrap();
            child.wait().unwrap();
        }
        let [novel, recurrences, _] = blog.sweep();
        assert_eq!((novel + recurrences, blog.rows("bug").len()), (20, 20));
    }
}

#[derive(Debug, Default)]
struct Race {
    heals: usize,
    writes: usize,
    conflicts: usize,
    edits: usize,
    lost: usize,
}

/// Heals beside an editor until `wanted` heals have really written, or an edit is lost.
fn race(store: &dyn Store, wanted: usize, undo_each: bool) -> Race {
    let (project, mut race, mut random) = (store.project(), Race::default(), fastrand::Rng::with_seed(2));
    plant(store, 0);
    let started = Instant::now();
    project.run(&["heal"]).exits(0);
    let usual = started.elapsed();
    while race.writes < wanted && race.lost == 0 {
        race.heals += 1;
        assert!(race.heals < 20 * wanted + 50, "the healer hardly ever gets to write: {race:?}");
        let (round, done) = (race.heals, AtomicBool::new(false));
        let (broken, mended) = plant(store, round);
        let edit = |number: usize| format!("<p>Edit {number}{}.</p>\n", "!".repeat(number % 3));
        let (bug, saved) = thread::scope(|scope| {
            let editor = scope.spawn(|| {
                let mut saved = Vec::new();
                while !done.load(Ordering::Relaxed) {
                    saved.push(store.append(&edit(saved.len())));
                    thread::sleep(usual.mul_f64(random.f64() / 2.0));
                }
                saved
            });
            let ran = project.run(&["heal", "--format", "json"]);
            done.store(true, Ordering::Relaxed);
            (ran.json()["bugs"][0].clone(), editor.join().unwrap())
        });
        let (text, edits) = (store.text(), (0..saved.len()).map(edit).collect::<String>());
        race.edits += saved.len();
        race.lost += (0..saved.len()).filter(|number| !text.contains(&edit(*number))).count();
        race.conflicts = crate::support::ledger::notes(&bug)
            .iter()
            .filter(|note| note.contains("reading it again") || note.contains("keeps changing"))
            .count();
        let made = writes(project, round, "made");
        race.writes += made.len();
        if race.lost > 0 {
            break;
        }
        assert!(
            made.len() <= 1 && [&broken, &mended].iter().any(|start| text == format!("{start}{edits}")),
            "round {round}: {text}"
        );
        // The editor's save of an older copy may bring the defect back after the healer has looked.
        assert!(
            bug["status"] != "healed" || made.len() == 1 && (text.starts_with(&mended) || saved.contains(&text)),
            "round {round}: {bug}"
        );
        if let Some(record) = made.first().filter(|_| undo_each) {
            let (before, after) = (record["before"].as_str().unwrap(), record["after"].as_str().unwrap());
            assert!(
                format!("{broken}{edits}").starts_with(before) && after == before.replacen(&broken, &mended, 1),
                "round {round}: {record}"
            );
            if text != after && text != before {
                project.run(&["undo", "1"]).exits(1);
                assert_eq!(store.text(), text);
            }
            store.save(after);
            project.run(&["undo", "1"]).exits(0);
            assert_eq!(store.text(), before);
        }
    }
    race
}

fn survives_races(name: &str, store: &dyn Store, wanted: usize, undo_each: bool) {
    let race = race(store, wanted, undo_each);
    println!("{name}: {race:?}");
    assert_eq!((race.writes, race.lost), (wanted, 0));
}

#[test]
fn races_on_wordpress() {
    survives_races("WordPress", &OnWordPress::start(), rounds(), true);
}

#[test]
fn races_on_files() {
    survives_races("files", &OnFiles::start(), rounds(), true);
}

#[test]
fn a_hundred_heals_beside_an_editor_lose_no_edit() {
    survives_races("WordPress", &OnWordPress::start(), 100, false);
}

#[test]
fn the_same_hundred_heals_lose_an_edit_without_the_guard() {
    let store = OnWordPress::start();
    store.0.remove_guard();
    let race = race(&store, 100, false);
    println!("WordPress without the guard: {race:?}");
    assert!(race.lost > 0, "{race:?}");
}
