//! Kills sitemend, and races it with an editor: first at each step of a write, and then at random moments.
//! `SITEMEND_FAULTS` sets the number of random rounds.

use std::io::Write;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::blog::Blog;
use crate::support::command::{CommandOutput, Project};
use crate::support::fail_points::Paused;
use crate::support::ledger::{LedgerCommands, notes};
use crate::support::quick_or_full;
use crate::support::wordpress::{Post, WordPress};

/// The fail points of a write, in their order, each with whether the store has the new text by then.
const WRITE_STEPS: [(&str, bool); 4] = [
    ("after-undo-file", false),
    ("before-store-write", false),
    ("after-store-write", true),
    ("before-read-back", true),
];

/// When a kill or an edit happens.
#[derive(Clone, Copy, Debug)]
enum Moment {
    At { fail_point: &'static str, is_written: bool },
    Random,
}

fn write_steps() -> impl Iterator<Item = Moment> {
    WRITE_STEPS.into_iter().map(|(fail_point, is_written)| Moment::At { fail_point, is_written })
}

fn random_rounds() -> usize {
    let wanted = std::env::var("SITEMEND_FAULTS").ok();
    wanted.map_or(quick_or_full(1, 100), |count| count.parse().expect("SITEMEND_FAULTS is a number"))
}

/// One post, with its site and a project that watches it.
trait EditablePost: Sync {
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

struct PostOnWordPress(WordPress, Post, Project);

impl PostOnWordPress {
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

impl EditablePost for PostOnWordPress {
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

/// A string within a serialized value, which the post's page shows after its content.
struct PackedOnWordPress(PostOnWordPress);

impl PackedOnWordPress {
    /// `read` and `save` are PHP for the value of the post `$id`, and for storing `$value` as that.
    fn start(read: &str, save: &str) -> Self {
        let store = PostOnWordPress::start();
        let (site, post, project) = (&store.0, store.1.id, &store.2);
        let plugin = format!(
            "<?php $id = {post};
             add_action('widgets_init', fn () => register_sidebar(['id' => 'side']));
             add_filter('pre_option_sidebars_widgets', fn () => ['side' => ['custom_html-2'], 'array_version' => 3]);
             add_filter('the_content', fn ($html) => is_single() ? $html . (({read})[2]['content'] ?? '') : $html, 20);
             add_action('rest_api_init', fn () => register_rest_route('test', '/text', [
                 'methods' => 'POST', 'permission_callback' => '__return_true',
                 'callback' => function ($request) use ($id) {{
                     $value = [2 => ['content' => $request['text'], 'title' => 'Voilà'], '_multiwidget' => 1];
                     isset($request['text']) && {save};
                     return ({read})[2]['content'];
                 }},
             ]));"
        );
        site.add_plugin("packed", &plugin);
        // Only an administrator may edit widgets.
        let config = project.read("sitemend.toml").replace(&site.cms_section("editor"), &site.cms_section("admin"));
        project.write("sitemend.toml", config);
        Self(store)
    }

    fn in_meta() -> Self {
        Self::start("get_post_meta($id, 'boxes', true)", "update_post_meta($id, 'boxes', wp_slash($value))")
    }

    fn in_option() -> Self {
        Self::start("get_option('widget_custom_html')", "update_option('widget_custom_html', $value)")
    }
}

impl EditablePost for PackedOnWordPress {
    fn project(&self) -> &Project {
        self.0.project()
    }

    fn url(&self) -> String {
        self.0.url()
    }

    fn text(&self) -> String {
        self.0.0.rest("POST", "/test/text", json!({})).as_str().unwrap().into()
    }

    fn save(&self, text: &str) {
        self.0.0.rest("POST", "/test/text", json!({ "text": text }));
    }
}

struct PostOnFiles(Blog);

impl PostOnFiles {
    fn start() -> Self {
        let blog = Blog::new();
        blog.configure("heal", "build = ['true']\n[heal]\nattempts-per-day = 9999");
        Self(blog)
    }
}

impl EditablePost for PostOnFiles {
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
fn plant(store: &dyn EditablePost, round: usize) -> (String, String) {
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

fn undo_files(project: &Project) -> usize {
    std::fs::read_dir(project.path(".sitemend/undo")).unwrap().count()
}

/// Runs a command until its own write is at the fail point. It may settle earlier writes on the way.
fn run_until_write(project: &Project, fail_point: &str, command: &[&str]) -> Paused {
    let before = undo_files(project);
    let mut paused = project.run_until(fail_point, command);
    while undo_files(project) == before {
        assert!(paused.run_to_next_pause(), "{command:?} wrote nothing");
    }
    paused
}

/// Half of these kills fall anywhere in the run. The others wait for the undo record, and so fall around the write.
fn kill_at_random(project: &Project, command: &[&str], usual: Duration, random: &mut fastrand::Rng) {
    let before = undo_files(project);
    let mut child = project.command(command).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let is_aimed = random.bool();
    while is_aimed && undo_files(project) == before && child.try_wait().unwrap().is_none() {
        thread::sleep(Duration::from_micros(300));
    }
    thread::sleep(usual.mul_f64(if is_aimed { random.f64().powi(2) / 3.0 } else { random.f64() }));
    child.kill().unwrap();
    child.wait().unwrap();
}

/// Heals a first defect with nothing in the way, and returns how long that took.
fn time_one_heal(store: &dyn EditablePost) -> Duration {
    plant(store, 0);
    let started = Instant::now();
    store.project().run(&["heal"]).exits(0);
    started.elapsed()
}

fn survives_kills(name: &str, store: &dyn EditablePost) {
    let (project, mut random) = (store.project(), fastrand::Rng::with_seed(1));
    let (usual, mut left_in_doubt) = (time_one_heal(store), 0);
    let mut kill = |moment: Moment, command: &[&str], usual: Duration| {
        let (text_before, files_before) = (store.text(), undo_files(project));
        match moment {
            Moment::At { fail_point, .. } => run_until_write(project, fail_point, command).kill(),
            Moment::Random => kill_at_random(project, command, usual, &mut random),
        }
        let is_in_doubt =
            undo_files(project) > files_before && project.rows("undo").last().unwrap()["write"]["state"] == "in-doubt";
        match moment {
            Moment::At { is_written, .. } => {
                assert_eq!((is_in_doubt, store.text() != text_before), (true, is_written), "{command:?} {moment:?}");
            }
            Moment::Random => left_in_doubt += usize::from(is_in_doubt),
        }
    };
    for (round, moment) in (1..).zip(write_steps().chain(std::iter::repeat_n(Moment::Random, random_rounds()))) {
        let (broken, mended) = plant(store, round);
        kill(moment, &["heal"], usual);
        let (claimed, text) = (status(project), store.text());
        assert!(text == mended || text == broken && claimed != "healed", "round {round}: {claimed} with {text}");

        project.run(&["heal"]).exits(0);
        assert_eq!(
            (status(project), store.text(), writes(project, round, "made").len()),
            ("healed".into(), mended, 1),
            "round {round}"
        );

        kill(moment, &["undo", "1"], usual / 2);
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
    let rounds = random_rounds();
    println!(
        "{name}: {rounds} random kills of heal and {rounds} of undo, of which {left_in_doubt} left a write in doubt"
    );
    assert!(left_in_doubt > 0 || rounds < 100, "no random kill hit a write");
}

#[test]
fn kills_on_wordpress() {
    survives_kills("WordPress", &PostOnWordPress::start());
}

#[test]
fn kills_on_wordpress_meta() {
    survives_kills("a custom field", &PackedOnWordPress::in_meta());
}

#[test]
fn kills_on_wordpress_options() {
    survives_kills("a widget", &PackedOnWordPress::in_option());
}

#[test]
fn kills_on_files() {
    survives_kills("files", &PostOnFiles::start());
}

fn blog_with_twenty_bugs() -> Blog {
    let blog = Blog::new();
    for number in 0..20 {
        blog.post(&format!("p{number}"), "A cafÃ© by the sea.\n");
    }
    blog
}

#[track_caller]
fn assert_next_sweep_has_each_bug_once(blog: &Blog) {
    let [novel, recurrences, _] = blog.sweep();
    assert_eq!((novel + recurrences, blog.rows("bug").len()), (20, 20));
}

#[test]
fn a_sweep_that_is_killed_at_any_commit_files_no_bug_twice_and_loses_none() {
    let blog = blog_with_twenty_bugs();
    for commit in 0.. {
        let mut sweep = blog.run_until("before-ledger-flush", &["sweep"]);
        if !(0..commit).all(|_| sweep.run_to_next_pause()) {
            assert!(commit >= 3, "a sweep stores its start, its bugs and its end");
            break;
        }
        sweep.kill();
        assert_next_sweep_has_each_bug_once(&blog);
        std::fs::remove_dir_all(blog.path(".sitemend")).unwrap();
    }
}

/// These kills may also fall while the ledger's folder is being made.
#[test]
fn a_sweep_that_is_killed_at_random_files_no_bug_twice_and_loses_none() {
    let (blog, mut random) = (blog_with_twenty_bugs(), fastrand::Rng::with_seed(3));
    let started = Instant::now();
    blog.sweep();
    let usual = started.elapsed();
    for _ in 0..random_rounds() {
        std::fs::remove_dir_all(blog.path(".sitemend")).unwrap();
        for _ in 0..2 {
            let mut child = blog.command(&["sweep"]).stdout(Stdio::null()).spawn().unwrap();
            thread::sleep(usual.mul_f64(random.f64()));
            child.kill().unwrap();
            child.wait().unwrap();
        }
        assert_next_sweep_has_each_bug_once(&blog);
    }
}

#[derive(Debug, Default)]
struct RaceCounts {
    heals: usize,
    writes: usize,
    conflicts: usize,
    edits: usize,
    lost: usize,
}

/// Heals one post again and again, beside an editor who saves it with no guard.
struct Race<'a> {
    store: &'a dyn EditablePost,
    random: fastrand::Rng,
    /// How long a heal takes.
    usual: Duration,
    counts: RaceCounts,
}

fn edit(number: usize) -> String {
    format!("<p>Edit {number}{}.</p>\n", "!".repeat(number % 3))
}

impl<'a> Race<'a> {
    fn new(store: &'a dyn EditablePost) -> Self {
        Self { store, random: fastrand::Rng::with_seed(2), usual: time_one_heal(store), counts: RaceCounts::default() }
    }

    /// Returns the heal's output, and the text that each of the editor's saves meant to leave.
    fn heal_beside_editor(&mut self, moment: Moment) -> (CommandOutput, Vec<String>) {
        let (store, heal) = (self.store, ["heal", "--format", "json"]);
        if let Moment::At { fail_point, .. } = moment {
            let paused = run_until_write(store.project(), fail_point, &heal);
            let saved = store.append(&edit(0));
            return (paused.finish(), vec![saved]);
        }
        let is_done = AtomicBool::new(false);
        thread::scope(|scope| {
            let editor = scope.spawn(|| {
                let mut saved = Vec::new();
                while !is_done.load(Ordering::Relaxed) {
                    saved.push(store.append(&edit(saved.len())));
                    thread::sleep(self.usual.mul_f64(self.random.f64() / 2.0));
                }
                saved
            });
            let output = store.project().run(&heal);
            is_done.store(true, Ordering::Relaxed);
            (output, editor.join().unwrap())
        })
    }

    fn run_round(&mut self, moment: Moment) {
        self.counts.heals += 1;
        let (store, round) = (self.store, self.counts.heals);
        let (broken, mended) = plant(store, round);
        let (output, saved) = self.heal_beside_editor(moment);
        let (bug, text) = (output.json()["bugs"][0].take(), store.text());
        let made = writes(store.project(), round, "made");
        let is_conflict = |note: &&str| note.contains("reading it again") || note.contains("keeps changing");
        self.counts.conflicts = notes(&bug).into_iter().filter(is_conflict).count();
        self.counts.edits += saved.len();
        self.counts.lost += (0..saved.len()).filter(|number| !text.contains(&edit(*number))).count();
        self.counts.writes += made.len();
        if self.counts.lost > 0 {
            return;
        }
        let edits: String = (0..saved.len()).map(edit).collect();
        assert!(
            made.len() <= 1 && [&broken, &mended].iter().any(|start| text == format!("{start}{edits}")),
            "round {round}: {text}"
        );
        // The editor's save of an older copy may bring the defect back after the healer has looked.
        assert!(
            bug["status"] != "healed" || made.len() == 1 && (text.starts_with(&mended) || saved.contains(&text)),
            "round {round}: {bug}"
        );
        let Some(record) = made.first() else { return };
        let (before, after) = (record["before"].as_str().unwrap(), record["after"].as_str().unwrap());
        assert!(
            format!("{broken}{edits}").starts_with(before) && after == before.replacen(&broken, &mended, 1),
            "round {round}: {record}"
        );
        // An undo refuses while the repaired link itself is edited, and otherwise keeps every edit.
        let relinked = format!("{}{edits}", mended.replace("#r", "#other-r"));
        store.save(&relinked);
        store.project().run(&["undo", "1"]).exits(1);
        assert_eq!(store.text(), relinked);
        store.save(&format!("{mended}{edits}"));
        store.project().run(&["undo", "1"]).exits(0);
        assert_eq!(store.text(), format!("{broken}{edits}"));
    }

    /// Goes on until so many more heals have really written, or an edit is lost.
    fn run_random_rounds(&mut self, writes: usize) {
        let wanted = self.counts.writes + writes;
        while self.counts.writes < wanted && self.counts.lost == 0 {
            assert!(self.counts.heals < 20 * wanted + 50, "the healer hardly ever gets to write: {:?}", self.counts);
            self.run_round(Moment::Random);
        }
    }
}

fn survives_races(name: &str, store: &dyn EditablePost) {
    let mut race = Race::new(store);
    for moment in write_steps() {
        race.run_round(moment);
    }
    // Each edit that came between the read and the write was a conflict.
    let early_steps = WRITE_STEPS.iter().filter(|(_, is_written)| !is_written).count();
    assert_eq!((race.counts.writes, race.counts.conflicts, race.counts.lost), (WRITE_STEPS.len(), early_steps, 0));

    race.run_random_rounds(random_rounds());
    println!("{name}: {:?}", race.counts);
    assert_eq!(race.counts.lost, 0);
    assert!(race.counts.conflicts > early_steps || random_rounds() < 100, "no random edit hit a write");
}

#[test]
fn races_on_wordpress() {
    survives_races("WordPress", &PostOnWordPress::start());
}

#[test]
fn races_on_wordpress_meta() {
    survives_races("a custom field", &PackedOnWordPress::in_meta());
}

#[test]
fn races_on_wordpress_options() {
    survives_races("a widget", &PackedOnWordPress::in_option());
}

#[test]
fn races_on_files() {
    survives_races("files", &PostOnFiles::start());
}

/// This shows that the races above would notice a lost edit.
#[test]
fn the_same_races_lose_an_edit_on_wordpress_without_the_guard() {
    let store = PostOnWordPress::start();
    store.0.remove_guard();
    let mut race = Race::new(&store);
    race.run_round(Moment::At { fail_point: "before-store-write", is_written: false });
    assert_eq!(race.counts.lost, 1, "{:?}", race.counts);

    if random_rounds() >= 100 {
        race.counts.lost = 0;
        race.run_random_rounds(random_rounds());
        println!("WordPress without the guard: {:?}", race.counts);
        assert!(race.counts.lost > 0, "{:?}", race.counts);
    }
}
