//! Schedules, signals, the backlog, pruning, the run log, and commands beside the daemon.

use std::process::Command;

use serde_json::json;

use super::{DEAD, Daemon, GARBLED, HEALED, SITE, daemon_after_first_sweep, hold_requests, prepend_config};
use crate::support::blog::Blog;
use crate::support::command::{CommandOutput, Project};
use crate::support::host::ScriptedHost;
use crate::support::ledger::LedgerCommands;

fn sweeps(project: &Project) -> usize {
    project.rows("run").iter().filter(|run| run["kind"] == "sweep").count()
}

#[test]
fn once_runs_a_whole_cycle_and_exits_by_what_is_left() {
    let blog = Blog::new();
    blog.post("a", GARBLED).configure("detect", "").run(&["daemon", "sitemend.toml", "--once"]).exits(1);
    assert_eq!(blog.source("a"), GARBLED);
    blog.configure("heal", "").run(&["daemon", ".", "--once"]).exits(0);
    assert_eq!(blog.source("a"), HEALED);
    blog.server.answer("/", 500, "down");
    blog.run(&["daemon", "--once"]).refuses(&["sweep failed"]);
    prepend_config(&blog, "schedule = 'fortnightly'");
    blog.run(&["daemon", "--once"]).refuses(&["sitemend.toml:1", "not a schedule"]);
}

#[test]
fn a_new_site_is_swept_at_start_and_runs_missed_while_down_happen_once() {
    let blog = Blog::new();
    prepend_config(&blog, "schedule = '1d'");
    let daemon = Daemon::start(&blog, &[]);
    daemon.wait_for("swept", 1);
    assert_eq!(daemon.terminate(), Some(0));
    let is_idle = |daemon: &Daemon| {
        daemon.get(SITE)["next_sweep"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap() > jiff::Timestamp::now()
    };
    assert!(is_idle(&Daemon::start(&blog, &[])));
    assert_eq!(sweeps(&blog), 1);

    blog.age(10 * 24);
    let daemon = Daemon::start(&blog, &[]);
    daemon.wait_for("swept", 1);
    assert!(is_idle(&daemon));
    assert_eq!(sweeps(&blog), 2);
}

#[test]
fn a_folder_of_sites_shares_settings_and_a_hanging_site_delays_no_other() {
    let (slow, quick, project) = (Blog::new(), ScriptedHost::start("'/' = '<a href=/gone>a link</a>'"), Project::new());
    let (has_arrived, release) = hold_requests(&slow, "/about/");
    project.write("sites/common.toml", "schedule = '100ms'\nrender.mode = 'never'\ncrawl.timeout = '1h'");
    project.write("sites/slow.toml", format!("extends = 'common.toml'\nurl = '{}'", slow.server.origin));
    project.write("sites/quick one.toml", format!("extends = 'common.toml'\nurl = '{}'", quick.origin));
    project.write("sites/wrong.toml", "extends = 'common.toml'\nmode = 'heel'");
    project.run(&["daemon", "sites", "--once"]).refuses(&["wrong.toml:2"]);
    std::fs::remove_file(project.path("sites/wrong.toml")).unwrap();
    let daemon = Daemon::start(&project, &["sites"]);
    has_arrived.recv().unwrap();
    daemon.wait_for("swept", 4);
    assert!(daemon.events("swept").iter().all(|line| line["site"] == "quick one"));
    assert_eq!(daemon.get("/api/sites/slow/runs")["total"], 1, "its runs never overlap");
    assert_eq!(daemon.bugs("/api/sites/quick%20one"), ["todo dead-link: /"]);
    assert_eq!(daemon.terminate(), Some(0));
    drop(release);
    assert_eq!(project.json(&["bugs", "--config", "sites/quick one.toml"])["bugs"][0]["page"], "/");
}

#[test]
fn sites_keep_together_to_the_rate_of_a_host_that_they_share() {
    let (host, project) = (ScriptedHost::start("'/a/' = 'One.'\n'/b/' = 'Two.'"), Project::new());
    for name in ["a", "b"] {
        project.write(&format!("{name}.toml"), format!("url = '{}/{name}/'\ncrawl.rate = 2", host.origin));
    }
    project.run(&["daemon", ".", "--once"]).exits(0);
    let times: Vec<_> = host.requests("/*").iter().map(|request| request.at).collect();
    // Two gates would take half as long. One interval is allowed for the first request's own delay.
    let (spent, least) = (times[times.len() - 1] - times[0], (times.len() - 3) as f64 / 2.0);
    assert!(times.len() >= 8 && spent.as_secs_f64() >= least, "{} requests in {spent:?}", times.len());
}

#[test]
fn a_reload_takes_good_configs_and_keeps_the_old_for_a_bad_one() {
    let (blog, other) = (Blog::new(), ScriptedHost::start("'/' = 'Another site.'"));
    blog.post("a", GARBLED).configure("detect", "");
    let daemon = Daemon::start(&blog, &["."]);
    daemon.wait_for_bug(SITE, "todo encoding-artifact: /a/");

    blog.configure("heel", "").write("other.toml", format!("url = '{}'", other.origin));
    daemon.signal(libc::SIGHUP);
    assert_eq!(daemon.wait_for("reloaded", 1)["sites"], 2);
    let site = daemon.get(SITE);
    assert!(site["mode"] == "detect" && site["troubles"]["config"].as_str().unwrap().contains("heel"), "{site}");
    assert_eq!(daemon.wait_for("swept", 2)["site"], "other");

    std::fs::remove_file(blog.configure("heal", "").path("other.toml")).unwrap();
    daemon.signal(libc::SIGHUP);
    daemon.wait_for_bug(SITE, "healed encoding-artifact: /a/");
    assert_eq!(
        (daemon.wait_for("reloaded", 2)["sites"].take(), daemon.get(SITE)["troubles"].take()),
        (json!(1), json!({}))
    );

    blog.write("sitemend.toml", blog.read("sitemend.toml").replace(&blog.server.origin, &other.origin));
    daemon.signal(libc::SIGHUP);
    assert!(daemon.wait_for("reload failed", 2)["error"].as_str().unwrap().contains("belongs to"));
    assert_eq!(daemon.bugs(SITE), ["healed encoding-artifact: /a/"]);
}

#[test]
fn sigterm_finishes_the_write_in_hand_and_starts_no_other() {
    let blog = Blog::new();
    blog.post("a", GARBLED).post("b", GARBLED).sweep();
    let (has_arrived, release) = hold_requests(&blog, "/a/");
    let mut daemon = Daemon::start(&blog, &[]);
    has_arrived.recv().unwrap();
    // The look at the site's health reads the page before the bug is in hand.
    while daemon.bugs(SITE)[0] != "healing encoding-artifact: /a/" {
        release.send(()).unwrap();
        has_arrived.recv().unwrap();
    }
    daemon.signal(libc::SIGTERM);
    daemon.until("the signal", || !blog.path(".sitemend/daemon.sock").exists());
    drop(release);
    assert_eq!(daemon.process.wait().unwrap().code(), Some(0));
    assert_eq!([blog.source("a"), blog.source("b")], [HEALED, GARBLED]);
    blog.assert_bug("encoding-artifact: /a/", "healed", "");
}

#[test]
fn a_backlog_drains_between_sweeps_up_to_the_daily_cap_and_a_new_post_is_still_healed() {
    let blog = Blog::new();
    (0..7).for_each(|number| _ = blog.post(&format!("p{number}"), GARBLED));
    blog.configure("heal", "[heal]\ndispatch-limit = 2\n[daemon]\nwrites-per-day = 5\ndrain-every = '50ms'");
    let healed = || (0..7).filter(|number| blog.source(&format!("p{number}")) == HEALED).count();
    let daemon = Daemon::start(&blog, &[]);
    daemon.wait_for("daily cap reached", 1);
    assert_eq!((healed(), daemon.events("swept").len(), daemon.events("dispatched").len()), (5, 1, 3));
    drop(daemon);

    let daemon = Daemon::start(&blog, &[]);
    daemon.wait_for("daily cap reached", 1);
    blog.post("new", GARBLED);
    daemon.post(&format!("{SITE}/check"), json!({ "pages": ["/new/"] }));
    daemon.wait_for_bug(SITE, "healed encoding-artifact: /new/");
    assert_eq!(healed(), 5);
}

#[test]
fn commands_work_through_the_daemon_as_they_do_without_it() {
    let blog = Blog::new();
    blog.post("a", GARBLED).configure("heal", "[daemon]\nwrites-per-day = 0");
    // Longer than a socket's path may be.
    prepend_config(&blog, &format!("state = '{}'", "deep/".repeat(30)));
    let daemon = Daemon::start(&blog, &[]);
    daemon.wait_for("swept", 1);
    blog.run(&["sweep", "--output", "first.json"]).exits(1);
    blog.run(&["sweep", "--baseline", "first.json"]).exits(0);
    assert_eq!(daemon.events("swept").len(), 3);
    blog.run(&["lint", "content/a.md"]).exits(1);
    blog.run(&["bugs", "show", "9"]).refuses(&["there is no bug 9"]);
    assert_eq!((blog.heal(), blog.source("a")), (vec!["healed encoding-artifact: /a/".into()], HEALED.into()));
    assert_eq!(daemon.get(SITE)["bugs"]["healed"], 1);
    blog.run(&["undo", "1"]).exits(0);
    assert_eq!(blog.source("a"), GARBLED);
    blog.run(&["daemon", "--once"]).refuses(&["locked", "stop it if it is a daemon"]);

    let listings = || {
        [&["bugs", "--all"][..], &["bugs", "show", "1"], &["proposals"], &["export"]]
            .map(|args| blog.run(args).exits(0).stdout)
    };
    let through = listings();
    drop(daemon);
    assert_eq!(listings(), through);
}

#[test]
fn a_sweep_that_a_check_overtakes_does_not_reopen_what_that_healed() {
    let (blog, other) = (Blog::new(), Blog::new());
    blog.post("a", GARBLED).post("b", &format!("See [this]({}/about/).", other.server.origin));
    blog.configure("heal", "[crawl]\ntimeout = '1h'");
    let (has_arrived, release) = hold_requests(&other, "/about/");
    let daemon = Daemon::start(&blog, &[]);
    has_arrived.recv().unwrap();
    daemon.until("the sweep to read the page", || blog.server.state().requests.contains(&"/a/".into()));
    daemon.post(&format!("{SITE}/check"), json!({ "pages": ["/a/"] }));
    daemon.wait_for_bug(SITE, "healed encoding-artifact: /a/");
    drop(release);
    assert_eq!(daemon.wait_for("swept", 1)["recurrences"], 0);
    assert_eq!(daemon.bugs(SITE), ["healed encoding-artifact: /a/"]);
}

#[test]
fn a_continuous_crawl_takes_new_and_changed_pages_first_and_spares_other_hosts() {
    let (other, project) = (ScriptedHost::start("'/' = 'Elsewhere.'"), Project::new());
    let sitemap = |entries: &[(&str, u8)]| {
        let entry =
            |(page, day): &(&str, u8)| format!("<url><lastmod>2027-01-0{day}</lastmod><loc>{{site}}{page}</loc></url>");
        format!(
            "'/sitemap.xml' = {{ type = 'text/xml', raw = '<urlset>{}</urlset>' }}",
            entries.iter().map(entry).collect::<String>()
        )
    };
    let site = ScriptedHost::start(&format!("'/' = '<a href={}>away</a>'\n'/a' = 'A.'\n'/b' = 'B.'", other.origin));
    site.set(&sitemap(&[("/a", 1), ("/b", 1)]));
    project.write("sitemend.toml", format!("url = '{}'\nschedule = 'continuous'", site.origin));
    let daemon = Daemon::start(&project, &[]);
    daemon.wait_for("swept", 1);
    site.set(&format!("'/b' = 'A cafÃ©.'\n'/c' = 'A cafÃ©.'\n{}", sitemap(&[("/a", 1), ("/b", 2), ("/c", 2)])));
    assert_eq!(daemon.wait_for("checked", 1)["pages"], 2);
    daemon.wait_for("swept", 2);
    assert_eq!(daemon.bugs(SITE), ["todo encoding-artifact: /b", "todo encoding-artifact: /c"]);
    assert_eq!(other.requests("/").len(), 1);
}

#[test]
fn old_runs_and_notes_are_pruned_and_what_can_be_undone_is_not() {
    let blog = Blog::new();
    blog.post("a", GARBLED).post("b", "![A picture](/missing.png) of the harbour.").sweep();
    blog.heal();
    // Only a sweep that finds something new leaves a note.
    (0..12).for_each(|number| _ = blog.post("b", &format!("![A picture](/{number}.png) of the harbour.")).sweep());
    blog.age(100 * 24);
    blog.run(&["daemon", "--once"]).exits(1);
    let runs: Vec<_> = blog.rows("run").iter().map(|run| run["id"].as_u64().unwrap()).collect();
    assert_eq!(runs[..2], [2, 15]);
    let bug = blog.bug("dead-link: /b/");
    let notes = bug["notes"].as_array().unwrap();
    assert!(
        notes.len() == 6 && notes[0]["text"].as_str().unwrap().starts_with("filed") && bug["recurrences"] == 13,
        "{bug:#}"
    );
    blog.run(&["undo", "--run", "2"]).exits(0);
    assert_eq!(blog.source("a"), GARBLED);
}

#[test]
fn the_run_log_is_rebased_on_other_commits_and_survives_a_refused_push() {
    let blog = Blog::new();
    let git = |line: &str| {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@localhost"]).args(line.split(' '));
        CommandOutput::from(git.current_dir(blog.root()).output().unwrap()).exits(0).stdout
    };
    git("init --quiet --bare log.git");
    blog.post("a", GARBLED).configure("heal", "[daemon]\nlog-repository = 'log.git'\nlog-branch = 'logs'");
    blog.run(&["daemon", "--once"]).exits(0);
    git("clone --quiet --branch logs log.git copy");
    let files = git("-C copy ls-files");
    assert!(
        blog.read(&format!("copy/{}", files.lines().last().unwrap())).contains("encoding-artifact: /a/"),
        "{files}"
    );
    git("-C copy commit --quiet --allow-empty --message Theirs");
    git("-C copy push --quiet");

    std::fs::rename(blog.path("log.git"), blog.path("away.git")).unwrap();
    blog.run(&["daemon", "--once"]).refuses(&["the run log was not pushed"]);
    std::fs::rename(blog.path("away.git"), blog.path("log.git")).unwrap();
    blog.run(&["daemon", "--once"]).exits(0);
    assert_eq!(
        git("-C log.git log --format=%s logs"),
        "Log run 4 of sitemend\nLog run 3 of sitemend\nTheirs\nLog runs 1 to 2 of sitemend\n"
    );
}

#[test]
fn news_a_failed_sweep_and_the_heartbeat_go_out_before_the_exit() {
    let (blog, listener) = (Blog::new(), ScriptedHost::start("'/*' = 'Thanks.'"));
    let (hook, beat) = (listener.url("/hook"), listener.url("/beat"));
    blog.post("a", GARBLED).configure("heal", &format!("[notify]\nwebhook = '{hook}'\nheartbeat = '{beat}'"));
    let told_after_cycle = |exit| {
        blog.run(&["daemon", "--once"]).exits(exit);
        listener.requests("/hook").len()
    };
    assert_eq!([told_after_cycle(0), told_after_cycle(0)], [1, 1]);
    assert!(!listener.requests("/beat").is_empty());
    blog.server.answer("/", 500, "down");
    assert_eq!([told_after_cycle(2), told_after_cycle(2)], [2, 2]);
}

#[test]
fn a_round_leaves_waiting_bugs_and_the_run_log_alone_unless_it_has_news() {
    let (blog, other) = (Blog::new(), ScriptedHost::empty());
    let git =
        |arguments: &[&str]| Command::new("git").args(arguments).current_dir(blog.root()).output().unwrap().stdout;
    git(&["init", "--quiet", "--bare", "log.git"]);
    blog.post("a", &format!("See [this]({}) too.", other.url("/gone")));
    prepend_config(blog.configure("heal", ""), "schedule = 'continuous'");
    let daemon = Daemon::start(&blog, &[]);
    daemon.wait_for("dispatched", 1);
    let asked = other.requests("/gone").len();
    daemon.wait_for("swept", 3);
    assert_eq!((other.requests("/gone").len(), daemon.events("dispatched").len()), (asked, 1));
    blog.post("b", GARBLED);
    daemon.wait_for_bug(SITE, "healed encoding-artifact: /b/");
    assert_eq!((other.requests("/gone").len(), daemon.terminate()), (asked, Some(0)));

    prepend_config(blog.configure("detect", "[daemon]\nlog-repository = 'log.git'"), "schedule = 'continuous'");
    blog.run(&["daemon", "--once"]).exits(1);
    let files = String::from_utf8(git(&["-C", "log.git", "ls-tree", "-r", "sitemend-log"])).unwrap();
    assert_eq!(files.lines().count(), 4, "two sweeps that filed, and two runs of the healer:\n{files}");
}

#[test]
fn a_sweep_that_flags_have_narrowed_is_not_the_sites_last() {
    let blog = Blog::new();
    blog.configure("detect", "").post("a", DEAD);
    let standing = |daemon: &Daemon| {
        let site = daemon.get(SITE);
        (site["last_sweep"].clone(), site["next_sweep"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap())
    };
    let daemon = daemon_after_first_sweep(&blog);
    daemon.until("the trend", || !daemon.get(SITE)["last_sweep"].is_null());
    let before = standing(&daemon);
    blog.json(&["sweep", "--max-pages", "1"]);
    blog.json(&["sweep", "--no-external"]);
    assert_eq!(standing(&daemon), before);
    drop(daemon);
    let began = blog.rows("run")[0]["started"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert_eq!(standing(&Daemon::start(&blog, &[])), (before.0, began + jiff::SignedDuration::from_hours(24)));
}

#[test]
fn the_days_last_write_is_published_and_verified_after_a_kill() {
    let blog = Blog::new();
    let hook = "['sh', '-c', 'echo >> purges; while [ -e held ]; do sleep 0.1; done']";
    blog.post("a", GARBLED).post("b", GARBLED).write("held", "");
    blog.configure("heal", &format!("[heal]\nafter-write = {hook}\n[daemon]\nwrites-per-day = 1"));
    let daemon = Daemon::start(&blog, &[]);
    daemon.until("the hook", || blog.path("purges").exists());
    drop(daemon);
    std::fs::remove_file(blog.path("held")).unwrap();
    let daemon = Daemon::start(&blog, &[]);
    daemon.wait_for("daily cap reached", 1);
    assert_eq!(daemon.bugs(SITE), ["healed encoding-artifact: /a/", "todo encoding-artifact: /b/"]);
    assert_eq!((blog.read("purges"), blog.source("b")), ("\n\n".into(), GARBLED.into()));
}

#[test]
fn news_that_had_to_wait_is_told_when_its_day_is_over_with_no_sweep() {
    let (blog, listener) = (Blog::new(), ScriptedHost::start("'/*' = 'Thanks.'"));
    prepend_config(
        blog.configure("detect", &format!("[notify]\nwebhook = '{}'", listener.url("/hook"))),
        "schedule = '7d'",
    );
    for name in ["a", "b"] {
        blog.post(name, DEAD).run(&["daemon", "--once"]).exits(1);
    }
    assert_eq!(listener.requests("/hook").len(), 1);
    let file = ".sitemend/notify/outbox.json";
    let mut outbox: serde_json::Value = serde_json::from_str(&blog.read(file)).unwrap();
    let almost_a_day_ago = jiff::Timestamp::now() - jiff::SignedDuration::from_secs(24 * 3600 - 3);
    outbox["told"]["troubles"].as_object_mut().unwrap().values_mut().for_each(|at| *at = json!(almost_a_day_ago));
    blog.write(file, outbox.to_string());
    let daemon = Daemon::start(&blog, &[]);
    daemon.until("the digest", || listener.requests("/hook").len() == 2);
    assert!(daemon.events("swept").is_empty());
}

#[test]
fn doctor_and_import_work_beside_the_daemon() {
    let blog = Blog::new();
    blog.post("a", "See [this](/gone/).\n").configure_as_default("").sweep();
    blog.run(&["bugs", "ignore", "1", "--reason", "as it was"]).exits(0);
    blog.run(&["export", "--output", "ledger.jsonl"]).exits(0);
    std::fs::remove_dir_all(blog.path(".sitemend")).unwrap();
    blog.post("a", "Sound for now.\n");
    let daemon = daemon_after_first_sweep(&blog);
    let checked = blog.run(&["doctor"]).exits(0).stdout;
    assert!(checked.contains("a running daemon holds it") && !checked.contains("failed"), "{checked}");

    assert_eq!(blog.run(&["import", "ledger.jsonl"]).exits(0).stdout, "Imported 1 bug.\n");
    assert_eq!(daemon.get(&format!("{SITE}/bugs/1"))["bugs"][0]["status"], "ignored");
    blog.run(&["import", "ledger.jsonl"]).refuses(&["does not merge", "Stop any daemon"]);
    blog.post("b", "See [that](/lost/).\n").sweep();
    assert_eq!(blog.bug("dead-link: /b/")["id"], 2);
}
