//! What is news, and how it reads.

use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use sitemend_ledger::{Bug, BugStatus, Outage};
use sitemend_rules::Slug;
use sitemend_rules::findings::{Finding, Occurrence, Severity};
use url::Url;

use super::digest::{AlertKind, Digest};
use super::history::NotificationHistory;
use super::{SiteEvent, message_format};

fn at(hour: i64) -> Timestamp {
    "2030-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_hours(hour)
}

fn bug(id: u64, message: &str, status: BugStatus) -> Bug {
    let occurrences = vec![Occurrence { key: message.into(), message: message.into(), ..Occurrence::default() }];
    let (page, detail) = (format!("/{id}"), "".into());
    let finding = Finding {
        page,
        rule: Slug::DeadLink,
        severity: Severity::Error,
        detail,
        occurrences: Vec::into(occurrences),
        rendered: false,
    };
    let mut bug = Bug::new(id, &finding, at(0));
    bug.observe(&finding.occurrences, false);
    bug.set_status(status, message);
    bug
}

fn tell(
    history: &mut NotificationHistory,
    bugs: &[Bug],
    outage: Option<&Outage>,
    event: SiteEvent,
    hour: i64,
) -> Digest {
    history.next_digest(
        &Url::parse("https://example.com/").unwrap(),
        bugs.iter().cloned(),
        outage,
        &event,
        &mut Default::default(),
        at(hour),
    )
}

#[test]
fn a_trouble_is_told_once_a_day_and_what_waited_is_not_lost() {
    let mut history = NotificationHistory::new(at(0));
    let mut counts = |bugs: &[Bug], hour| {
        let digest = tell(&mut history, bugs, None, SiteEvent::BugsChanged, hour);
        [digest.new, digest.healed, digest.held].map(|section| (section.causes.len(), section.bugs))
    };
    let mut bugs =
        vec![bug(1, "404", BugStatus::Todo), bug(2, "404", BugStatus::Todo), bug(3, "410", BugStatus::Blocked)];
    assert_eq!(counts(&bugs, 0), [(1, 2), (0, 0), (1, 1)]);
    bugs.push(bug(4, "404", BugStatus::Todo));
    bugs[0].status = BugStatus::Healed;
    assert_eq!(counts(&bugs, 1), [(0, 0), (1, 1), (0, 0)]);
    assert_eq!(counts(&bugs, 23), [(0, 0); 3]);
    assert_eq!(counts(&bugs, 24), [(1, 1), (0, 0), (0, 0)]);
    assert_eq!(counts(&bugs, 100), [(0, 0); 3]);
}

#[test]
fn what_was_healed_before_the_set_up_is_no_news() {
    assert!(
        tell(
            &mut NotificationHistory::new(at(1)),
            &[bug(1, "404", BugStatus::Healed)],
            None,
            SiteEvent::BugsChanged,
            2
        )
        .is_empty()
    );
}

#[test]
fn each_alert_is_raised_once_a_day() {
    let (mut history, outage) = (
        NotificationHistory::new(at(0)),
        Outage { since: at(0), died: [1].into(), were_alive: 2, reason: None, strikes: None },
    );
    let mut alerts = |outage, event, hour| -> Vec<AlertKind> {
        tell(&mut history, &[], outage, event, hour).alerts.iter().map(|alert| alert.kind).collect()
    };
    assert_eq!(alerts(None, SiteEvent::Swept { pages: 90 }, 0), []);
    assert_eq!(alerts(None, SiteEvent::Swept { pages: 60 }, 1), []);
    assert_eq!(alerts(Some(&outage), SiteEvent::Swept { pages: 39 }, 2), [AlertKind::PagesDropped, AlertKind::Outage]);
    assert_eq!(alerts(Some(&outage), SiteEvent::SweepFailed("down".into()), 3), [AlertKind::SweepFailed]);
    assert_eq!(alerts(None, SiteEvent::SweepFailed("down in other words".into()), 26), []);
    assert_eq!(alerts(None, SiteEvent::SweepFailed("down".into()), 27), [AlertKind::SweepFailed]);
}

proptest! {
    #![proptest_config(sitemend_base::seeded(40))]
    #[test]
    fn no_text_pings_or_outgrows_a_service(
        messages in prop::collection::vec("(@everyone|<!channel>|<@U1>|&|\\*|😀|\n|\\[a\\]\\(b\\)|word ){1,120}", 1..60),
    ) {
        let statuses = [BugStatus::Blocked, BugStatus::Todo, BugStatus::Healed].into_iter().cycle();
        let bugs: Vec<Bug> = (1..).zip(&messages).zip(statuses).map(|((id, text), status)| bug(id, text, status)).collect();
        let digest = tell(&mut NotificationHistory::new(at(0)), &bugs, None, SiteEvent::SweepFailed(messages[0].clone()), 0);
        let (slack, discord) = (message_format::slack(&digest), message_format::discord(&digest));
        let (slack, discord) = (slack["text"].as_str().unwrap(), discord["content"].as_str().unwrap());
        prop_assert!(slack.encode_utf16().count() <= 4000 && discord.encode_utf16().count() <= 2000);
        prop_assert!(!slack.contains(['<', '>']) && !slack.contains("@e"));
        prop_assert!(!discord.contains("@e") && !discord.contains("@U") && !discord.contains("a]("));
        prop_assert!(discord.starts_with("sitemend on example.com: 1 alert\n"));
    }
}
