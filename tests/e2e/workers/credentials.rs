//! Credentials for NATS and for the site, and what a job may ask of a worker.

use std::process::Command;
use std::time::Duration;

use futures::StreamExt;
use serde_json::{Value, json};

use super::processes::{Nats, Worker};
use super::{SWEEP, assert_notice, nats_settings, project, site_of};
use crate::support::command::Project;
use crate::support::host::ScriptedHost;

fn small_site() -> ScriptedHost {
    site_of(2, "'<a href=/gone>Gone</a>'")
}

fn with_variable(mut project: Project, name: &str, value: &str) -> Project {
    project.env.push((name.into(), value.into()));
    project
}

#[test]
fn nats_may_ask_for_a_password_and_a_client_certificate() {
    let keys = Project::new();
    let new_key = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    for rest in [
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=nats -keyout own.key -out own.pem -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 \
         -addext basicConstraints=CA:FALSE",
    ] {
        let words = new_key.split_whitespace().chain(rest.split_whitespace());
        assert!(Command::new("openssl").args(words).current_dir(keys.root()).output().unwrap().status.success());
    }
    let (site, at) = (small_site(), keys.root().display());
    let nats = Nats::start(&format!(
        "authorization {{ user: sweeper, password: hunter2 }}\n\
         tls {{ cert_file: '{at}/own.pem', key_file: '{at}/own.key', ca_file: '{at}/ca.pem', verify: true, timeout: 60 }}"
    ));
    let login = format!("{}user = 'sweeper'\npassword = {{ env = 'NATS_PASSWORD' }}\n", nats_settings(&nats));
    let whole = format!("{login}ca-file = '{at}/ca.pem'\ncert-file = '{at}/own.pem'\nkey-file = '{at}/own.key'");
    let user = |workers: &str, password: &str| with_variable(project(&site, "", workers), "NATS_PASSWORD", password);

    let _worker = Worker::start(user(&whole, "hunter2"), &[]);
    assert_notice(&user(&whole, "hunter2").run(&SWEEP).exits(1), "Workers read 2 pages.");
    let wrong = user(&whole, "hunter3").run(&SWEEP).refuses(&["cannot connect to NATS", "`password`"]);
    assert!(!wrong.stderr.contains("hunter3"));
    user(&login, "hunter2").run(&["worker"]).refuses(&["cannot connect to NATS", "ca-file"]);
}

#[test]
fn a_token_may_be_in_the_address_but_not_in_the_config() {
    let (site, nats) = (small_site(), Nats::start("authorization { token: hunter2, timeout: 60 }"));
    let address = nats.url.replace("//", "//hunter2@");
    let worker = Worker::start(Project::new(), &["--nats", &address]);
    assert!(!worker.process.log().contains("hunter2"));
    let sweeper = project(&site, "", &format!("{}token = {{ env = 'TOKEN' }}", nats_settings(&nats)));
    assert_notice(&with_variable(sweeper, "TOKEN", "hunter2").run(&SWEEP).exits(1), "Workers read 2 pages.");
    let written = project(&site, "", &format!("nats = '{address}'")).run(&SWEEP).refuses(&["may not stand"]);
    assert!(!written.stderr.contains("hunter2"));
}

#[test]
fn tls_is_not_given_up_for_a_server_without_it() {
    let nats = Nats::start("");
    Project::new().run(&["worker", "--nats", &nats.url.replace("nats:", "tls:")]).refuses(&["cannot connect to NATS"]);
}

#[test]
fn a_secret_travels_as_its_name_and_only_where_it_is_granted() {
    let (site, nats) = (small_site(), Nats::start(""));
    let settings = "crawl.headers = { X-Preview = { env = 'PREVIEW' } }\n\
        cms = { kind = 'wordpress', user = 'the-editor', password = { env = 'CMS_PASSWORD' } }";
    let sweep = || with_variable(project(&site, settings, &nats_settings(&nats)), "PREVIEW", "sweep-value").run(&SWEEP);
    let worker = |grant: &str| {
        let home = with_variable(Project::new(), "PREVIEW", "worker-value");
        Worker::start(home, &["--nats", &nats.url, "--secret", grant])
    };
    for grant in ["PREVIEW@other.example".to_owned(), format!("OTHER@{}", site.origin)] {
        let _worker = worker(&grant);
        sweep().refuses(&["a worker refuses", &format!("--secret PREVIEW@{}", site.origin)]);
        assert!(site.requests("/p/*").is_empty());
    }
    let _worker = worker(&format!("PREVIEW@{}", site.origin));
    assert_notice(&sweep().exits(1), "Workers read 2 pages.");
    assert_eq!(site.requests("/p/1")[0].headers["x-preview"], "worker-value");
    let traffic = nats.process.log();
    assert!(traffic.contains("PREVIEW"));
    for private in ["sweep-value", "worker-value", "the-editor", "CMS_PASSWORD"] {
        assert!(!traffic.contains(private), "{private}");
    }
}

#[test]
fn what_cannot_be_named_to_a_worker_stays_with_the_sweep() {
    let (site, nats) = (small_site(), Nats::start(""));
    site.set("'/in' = { headers = { set-cookie = 'session=1; Path=/' } }");
    for (settings, reason) in [
        ("crawl.cookies = { session = 'plain' }", "`crawl.cookies.session` is not written as"),
        ("[[journey]]\nname = 'in'\nstart = '/in'\nlogin = true\nsteps = [{ expect = 'hills' }]", "behind a login"),
    ] {
        let ran = project(&site, settings, &nats_settings(&nats)).run(&SWEEP).exits(1);
        assert_eq!(ran.findings(), ["dead-link /p/1", "dead-link /p/2"]);
        assert_notice(&ran, reason);
    }
    assert!(!nats.process.log().contains("sitemend.v1"));
}

/// Plays a sweep that queues one job with these settings, and returns the worker's result.
async fn result_of(nats: &Nats, sweep: usize, site: &ScriptedHost, version: &str, settings: &str) -> Value {
    let (client, sweep) = (async_nats::connect(&nats.url).await.unwrap(), format!("{sweep:032}"));
    let brief = json!({
        "version": version, "settings": settings, "uses_proxy": false, "rules": {},
        "self_links": "UsualOnWordPress",
        "context": { "site": site.url("/"), "has_catch_all": false, "to_render": [] },
    });
    let mut calls = client.subscribe(format!("sitemend.v1.desk.{sweep}")).await.unwrap();
    let order = json!({ "sweep": sweep, "number": 1, "url": site.url("/p/1") });
    for job in ["not a job".to_owned(), order.to_string()] {
        client.publish(format!("sitemend.v1.jobs.{sweep}"), job.into()).await.unwrap();
    }
    loop {
        let call = tokio::time::timeout(Duration::from_secs(120), calls.next()).await.unwrap().unwrap();
        let text = String::from_utf8_lossy(&call.payload).into_owned();
        let (head, part) = text.split_once('\n').unwrap();
        let head: Value = serde_json::from_str(head).unwrap();
        let answer = match head["brief"]["offset"].as_u64() {
            Some(0) => brief.to_string(),
            Some(_) => String::new(),
            None if head["enter"].is_object() => json!({ "turn": 1 }).to_string(),
            None => "true".into(),
        };
        if let Some(reply) = call.reply {
            client.publish(reply, answer.into()).await.unwrap();
        }
        if head["part"].is_object() {
            client.flush().await.unwrap();
            return serde_json::from_str(part).unwrap();
        }
    }
}

#[tokio::test]
async fn a_job_cannot_make_a_worker_run_a_program_or_read_a_file() {
    let (site, nats, home) = (small_site(), Nats::start(""), Project::new());
    home.write("note", "private");
    let worker = Worker::start(home, &["--nats", &nats.url]);
    let version = sitemend_audit::page_result::BUILD_ID;
    let refused = [
        (version, "crawl.headers.A = { command = ['touch', 'ran'] }", "only as an environment variable"),
        (version, "crawl.cookies.a = { file = 'note' }", "only as an environment variable"),
        (version, "crawl.basic-auth = { user = 'a', password = { env = 'PATH' } }", "may not send PATH"),
        (version, "[[host]]\nname = '127.0.0.1'\nheaders.A = { env = 'PATH' }", "may not send PATH"),
        (version, "[[counter]]\nselect = 'p'\nequals = { command = ['touch', 'ran'] }", "source of truth"),
        (version, "crawl.allow-private = true", "private addresses"),
        ("0.0.0", "", "Run one version"),
    ];
    for (sweep, (version, settings, reason)) in refused.into_iter().enumerate() {
        let result = result_of(&nats, sweep, &site, version, settings).await;
        assert!(result["refused"].as_str().is_some_and(|said| said.contains(reason)), "{settings}: {result}");
    }
    assert!(site.requests("/*").is_empty());

    let ignored = "extends = 'none'\nrules.dir = 'none'\nrender = { chrome = 'none', mode = 'always', timeout = '2min' }\n\
        crawl = { ca-file = 'none', proxy = { command = ['touch', 'ran'] } }";
    let result = result_of(&nats, refused.len(), &site, version, ignored).await;
    assert!(result["read"].is_object(), "{result}");
    assert!(!worker.home.path("ran").exists());
    assert!(worker.process.log().contains("Dropped a job"));
}
