//! Workers that die, and a server that goes away.

use std::process::Stdio;

use super::processes::{Nats, TcpProxy, Worker, wait_for};
use super::{SWEEP, assert_notice, comparable_report, nats_settings, project, site_of};
use crate::support::command::CommandOutput;
use crate::support::host::ScriptedHost;

const PAGES: usize = 24;

fn slow_site() -> ScriptedHost {
    site_of(PAGES, "{ delay = 0.5, body = '<p>Una cÃ¡mara.</p><a href=/gone>Gone</a>' }")
}

/// Sweeps, and calls `fault` when half of the pages have been asked for.
fn sweep_with(site: &ScriptedHost, workers: &str, fault: impl FnOnce()) -> CommandOutput {
    let (project, before) = (project(site, "", workers), site.requests("/p/*").len());
    let mut sweep = project.command(&SWEEP).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_for("half of the pages", || {
        site.requests("/p/*").len() >= before + PAGES / 2 || sweep.try_wait().unwrap().is_some()
    });
    fault();
    sweep.wait_with_output().unwrap().into()
}

fn survives(fault: impl FnOnce(&mut Nats, &mut [Worker; 2])) {
    let site = slow_site();
    let alone = project(&site, "", "").run(&SWEEP).exits(1);
    assert_eq!(alone.findings().len(), 2 * PAGES);
    let mut nats = Nats::start("");
    let mut workers = [nats.worker(), nats.worker()];
    let shared = sweep_with(&site, &nats_settings(&nats), || fault(&mut nats, &mut workers)).exits(1);
    assert_eq!(comparable_report(&shared), comparable_report(&alone));
    assert_notice(&shared, &format!("Workers read {PAGES} pages."));
}

#[test]
fn a_worker_is_killed_halfway() {
    survives(|_, workers| workers[0].process.kill());
}

#[test]
fn a_worker_is_told_to_stop_halfway() {
    survives(|_, workers| {
        let worker = &mut workers[0].process.child;
        assert!(std::process::Command::new("kill").arg(worker.id().to_string()).status().unwrap().success());
        assert_eq!(worker.wait().unwrap().code(), Some(0));
    });
}

#[test]
fn the_server_restarts_halfway() {
    survives(|nats, _| nats.restart(true));
}

#[test]
fn the_server_comes_back_without_its_store() {
    survives(|nats, _| nats.restart(false));
}

#[test]
fn only_the_sweep_is_cut_off_until_its_job_is_dropped() {
    let (site, nats) = (slow_site(), Nats::start(""));
    let (_worker, proxy) = (nats.worker(), TcpProxy::to(&nats));
    let ran = sweep_with(&site, &format!("nats = '{}'\nwait = '5min'\nin-flight = 1", proxy.url), || {
        proxy.disconnect();
        wait_for("the worker to drop the job", || nats.process.log().contains("+TERM"));
        proxy.reconnect();
    });
    let ran = ran.exits(1);
    assert_eq!(ran.findings().len(), 2 * PAGES);
    assert_notice(&ran, &format!("Workers read {PAGES} pages."));
}

#[test]
fn with_no_worker_the_sweep_says_so() {
    let (site, mut nats) = (site_of(2, "'<a href=/gone>Gone</a>'"), Nats::start(""));
    let workers = format!("nats = '{}'\nwait = '1s'\n", nats.url);
    project(&site, "", &workers).run(&SWEEP).refuses(&["no worker is alive", "sitemend worker --nats"]);

    let alone = project(&site, "", &format!("{workers}fallback = true")).run(&SWEEP).exits(1);
    assert_eq!(alone.findings(), ["dead-link /p/1", "dead-link /p/2"]);
    assert_notice(&alone, "Went on without workers: no worker is alive");

    nats.process.kill();
    project(&site, "", &workers).run(&SWEEP).refuses(&["cannot connect to NATS", &nats.url]);
}

#[test]
fn the_last_worker_dies_halfway() {
    let (site, nats) = (slow_site(), Nats::start(""));
    let workers = format!("nats = '{}'\nwait = '5s'\n", nats.url);
    let worker = nats.worker();
    sweep_with(&site, &workers, || drop(worker)).refuses(&["no worker is alive"]);

    let worker = nats.worker();
    let ran = sweep_with(&site, &format!("{workers}fallback = true"), || drop(worker)).exits(1);
    assert_eq!(ran.findings().len(), 2 * PAGES);
    assert_notice(&ran, "Went on without workers");
}

#[test]
fn the_server_stays_away() {
    let (site, mut nats) = (slow_site(), Nats::start(""));
    let _worker = nats.worker();
    let workers = format!("nats = '{}'\nwait = '10s'\n", nats.url);
    sweep_with(&site, &workers, || nats.process.kill()).refuses(&["no worker can be reached", "has been away"]);
}
