use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sitemend_config::Config;
use sitemend_rules::Slug;
use sitemend_rules::findings::{Finding, Occurrence, Severity};

use super::write::MIN_ALIKE;
use crate::storage::rows::Table;
use crate::{Bug, BugFilter, BugStatus, BugWriter, Ledger, NoteKind, export};

/// These bugs fill more blocks than a writer holds at once.
const MANY: u64 = 10_000;

fn config_in(folder: &tempfile::TempDir) -> Config {
    let mut config = Config::for_site("https://a.example/".parse().unwrap());
    config.folder = folder.path().into();
    config
}

/// Makes the bug of a page that links to `/imprint`. Every hundredth page has a dead link of its own too.
fn footer_bug(id: u64) -> Bug {
    let link = |target: String| Occurrence {
        key: target.clone(),
        target: Some(target),
        line: (id * 7 % 500) as u32,
        column: (id % 80) as u32,
        message: "404 Not Found".into(),
        ..Occurrence::default()
    };
    let own = id.is_multiple_of(100).then(|| link(format!("https://a.example/lost-{id}")));
    let occurrences: Vec<_> = own.into_iter().chain([link("https://a.example/imprint".into())]).collect();
    let (page, rule, severity) = (format!("/{id}"), Slug::DeadLink, Severity::Error);
    let finding = Finding { page, rule, severity, detail: "".into(), occurrences: occurrences.into(), rendered: false };
    let mut bug = Bug::new(id, &finding, Timestamp::UNIX_EPOCH);
    bug.observe(&finding.occurrences, false);
    bug.note("filed");
    bug
}

fn write_all(ledger: &Ledger, bugs: impl IntoIterator<Item = Bug>) {
    let mut writer = BugWriter::new(ledger);
    bugs.into_iter().for_each(|bug| writer.add(bug).unwrap());
    writer.finish().unwrap();
}

fn see_again(ledger: &Ledger, note: Option<&str>) {
    let bugs = ledger.bugs(|_| true).unwrap().into_iter().map(|mut bug| {
        (bug.recurrences, bug.seen) = (bug.recurrences + 1, bug.seen + SignedDuration::from_hours(1));
        note.iter().for_each(|text| bug.add_note(NoteKind::Recurrence, text));
        bug
    });
    write_all(ledger, bugs);
}

fn rows_of(ledger: &Ledger) -> BTreeMap<Vec<u8>, Vec<u8>> {
    ledger.db.scan(Vec::new()).map(Result::unwrap).map(|(key, value)| (key.to_vec(), value.to_vec())).collect()
}

fn all_bugs(ledger: &Ledger) -> Value {
    json!(ledger.bugs(|_| true).unwrap())
}

fn note_texts(ledger: &Ledger, bug: u64) -> Vec<String> {
    ledger.notes(bug).unwrap().into_iter().map(|note| note.text).collect()
}

#[test]
fn packed_bugs_read_back_as_they_were_written() {
    let folder = tempfile::tempdir().unwrap();
    write_all(&Ledger::open(&config_in(&folder)).unwrap(), (1..=MANY + 1).map(footer_bug));
    let ledger = Ledger::open(&config_in(&folder)).unwrap();
    assert_eq!(all_bugs(&ledger), json!(Vec::from_iter((1..=MANY + 1).map(footer_bug))));
    for id in [1, 100, 1023, 1024, MANY + 1] {
        let found = ledger.bug_for(&format!("/{id}"), &Slug::DeadLink).unwrap();
        assert_eq!((json!(found), note_texts(&ledger, id)), (json!(footer_bug(id)), vec!["filed".into()]));
    }
    assert!(ledger.bug_for("/1", &Slug::Freshness).unwrap().is_none() && ledger.bug(MANY + 2).is_err());
    assert_eq!(ledger.next_bug_id(), MANY + 2);
    assert!(rows_of(&ledger).len() < 250, "only the bugs that are like no other have rows");
}

#[test]
fn an_unchanged_recurrence_writes_one_small_row_for_each_block() {
    let folder = tempfile::tempdir().unwrap();
    let ledger = Ledger::open(&config_in(&folder)).unwrap();
    write_all(&ledger, (1..=MANY).filter(|id| !id.is_multiple_of(100)).map(footer_bug));
    for recurrences in 1..=2 {
        let (before, revision) = (rows_of(&ledger), ledger.revision());
        see_again(&ledger, None);
        let mut written = rows_of(&ledger);
        written.retain(|key, value| before.get(key) != Some(value) && key[0] != Table::Commits as u8);
        assert_eq!(written.len(), 10);
        assert!(written.iter().all(|(key, value)| key[0] == Table::PackUpdates as u8 && value.len() < 1000));
        assert!(ledger.every_bug().all(|bug| bug.unwrap().recurrences == recurrences));
        assert_eq!(ledger.changed_since(revision).len(), 9_900);
    }
}

#[test]
fn a_bug_that_is_saved_alone_overrules_its_pack_until_it_is_packed_again() {
    let folder = tempfile::tempdir().unwrap();
    let ledger = Ledger::open(&config_in(&folder)).unwrap();
    write_all(&ledger, (1..=40).map(footer_bug));
    let set_status = |status| {
        let mut bug = ledger.bug(7).unwrap();
        bug.set_status(status, "by a person");
        ledger.save([&mut bug]).unwrap();
    };
    set_status(BugStatus::Ignored);
    see_again(&ledger, Some("again"));
    let open = |ledger: &Ledger| ledger.list(&BugFilter::default()).unwrap().len();
    assert_eq!((open(&ledger), ledger.bug(7).unwrap().recurrences), (39, 1));
    set_status(BugStatus::Todo);
    see_again(&ledger, None);
    assert_eq!(note_texts(&ledger, 7), ["filed", "ignored: by a person", "again", "todo: by a person"]);
    assert_eq!(ledger.db.scan(Table::Bugs.key(&[])).count() + ledger.db.scan(Table::Titles.key(&[])).count(), 0);
    drop(ledger);
    let ledger = Ledger::open(&config_in(&folder)).unwrap();
    assert_eq!((open(&ledger), ledger.bug_for("/7", &Slug::DeadLink).unwrap().unwrap().recurrences), (40, 2));
}

#[test]
fn an_export_does_not_show_what_is_packed_and_its_import_is_packed_by_the_next_sweep() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [packed, imported] = [0, 1].map(|index| Ledger::open(&config_in(&folders[index])).unwrap());
    let exported = |ledger: &Ledger| {
        let mut text = Vec::new();
        export::export(ledger, &mut text).unwrap();
        String::from_utf8(text).unwrap()
    };
    write_all(&packed, (1..=1100).map(footer_bug));
    see_again(&packed, Some("again"));
    assert!(export::import(&packed, exported(&packed).as_bytes()).unwrap_err().to_string().contains("in use"));
    assert_eq!(export::import(&imported, exported(&packed).as_bytes()).unwrap(), 1100);
    assert_eq!(exported(&imported), exported(&packed));
    [&packed, &imported].into_iter().for_each(|ledger| see_again(ledger, None));
    assert_eq!(exported(&imported), exported(&packed));
    assert_eq!(imported.db.scan(Table::Bugs.key(&[])).count(), 11);
}

#[test]
fn a_list_chooses_what_a_selection_does() {
    let folder = tempfile::tempdir().unwrap();
    let ledger = Ledger::open(&config_in(&folder)).unwrap();
    write_all(&ledger, (1..=1100).map(footer_bug));
    let pages = sitemend_base::settings::patterns::UrlPatterns::new(vec!["/10*".into()]).unwrap();
    for (filter, count) in [
        (BugFilter { pages, ..BugFilter::default() }, 111),
        (BugFilter { words: BugFilter::words_of("imprint #1030"), ..BugFilter::default() }, 1),
        (BugFilter { words: BugFilter::words_of("lost"), ..BugFilter::default() }, 11),
        (BugFilter { candidates: Some(vec![1050, 3, 3]), ..BugFilter::default() }, 2),
        (BugFilter { statuses: vec![BugStatus::Blocked], ..BugFilter::default() }, 0),
    ] {
        let listed: Vec<_> = ledger.list(&filter).unwrap().into_iter().map(|bug| (bug.id, bug.page.into())).collect();
        let selected: Vec<_> = ledger.select(&filter).unwrap().into_iter().map(|bug| (bug.id, bug.page)).collect();
        assert_eq!((listed.len(), listed), (count, selected));
    }
    assert!(ledger.list(&BugFilter { ids: vec![1101], ..BugFilter::default() }).is_err());
}

#[test]
fn a_shared_note_is_pruned_for_each_bug_by_that_bugs_own_history() {
    let folder = tempfile::tempdir().unwrap();
    let ledger = Ledger::open(&config_in(&folder)).unwrap();
    write_all(&ledger, (1..=MIN_ALIKE as u64).map(footer_bug));
    (1..=11).for_each(|number| see_again(&ledger, Some(&number.to_string())));
    let mut first = ledger.bug(1).unwrap();
    first.add_note(NoteKind::Recurrence, "12");
    ledger.save([&mut first]).unwrap();
    assert_eq!(ledger.prune(Timestamp::UNIX_EPOCH).unwrap().notes, MIN_ALIKE + 1);
    assert_eq!(note_texts(&ledger, 1).join(" "), "filed 3 4 5 6 7 8 9 10 11 12");
    assert_eq!(note_texts(&ledger, 2).join(" "), "filed 2 3 4 5 6 7 8 9 10 11");
    assert_eq!(ledger.db.scan(Table::SharedNotes.key(&[])).count(), 11);
}

#[test]
fn a_ledger_that_has_lost_a_pack_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let ledger = Ledger::open(&config_in(&folder)).unwrap();
    write_all(&ledger, (1..=40).map(footer_bug));
    ledger.remove_rows(&[Table::Packs.key(&[0])]).unwrap();
    drop(ledger);
    let refusal = Ledger::open(&config_in(&folder)).err().unwrap().to_string();
    assert!(refusal.contains("it holds 0 bugs, and had 40"), "{refusal}");
}
