use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::response::{Html, IntoResponse, Redirect};

use crate::support::command::{CommandOutput, Project};
use crate::support::host::ScriptedHost;

const IN_CONFIG: &str = "crawl.cookies.session = 'open'";
const JOURNEY: &str = "[[journey]]\nname = 'in'\nstart = '/login'\nlogin = true\nsteps = [{ click = 'button' }]";

fn sweep(origin: &str, login: &str) -> CommandOutput {
    let project = Project::new();
    project.write("sitemend.toml", format!("url = '{origin}'\nrender.mode = 'never'\n{login}"));
    project.run(&["sweep", "--format", "json"])
}

#[test]
fn a_crawl_that_is_logged_in_follows_no_link_that_acts() {
    let host = ScriptedHost::start(
        r#""/" = '''<a href=/act/abmelden>1</a> <a href=/act/account/cancel>2</a> <a href=/act/supprimer-mon-compte>3</a>
          <a href="/act/a?_csrf=1">4</a> <a href=/act/b data-confirm="Sure?">5</a> <a href=/act/c data-method=post>6</a>
          <a href=/act/d>Cerrar sesión</a> <a href=/act/%E9%80%80%E4%BC%9A>8</a> <a href=/blog/cancel-culture>9</a>'''
        "/blog/*" = "An essay"
        "/act/*" = "Done""#,
    );
    assert_eq!(sweep(&host.origin, IN_CONFIG).exits(0).json()["summary"]["pages"], 2);
    let acted: Vec<String> = host.requests("/act/*").into_iter().map(|request| request.path).collect();
    assert_eq!(acted, [""; 0]);
}

/// Sweeps a club's site, on which `/members/farewell` ends the session on the server and sets `cookie`.
fn sweep_until_farewell(login: &str, cookie: &'static str) -> CommandOutput {
    let has_ended = Arc::new(AtomicBool::new(false));
    let answer = move |request: Request| {
        let sent = request.headers().get(COOKIE).is_some_and(|sent| sent.to_str().unwrap().contains("session=open"));
        let page =
            |body: &str| Html(format!("<title>Club</title><p>Some words about the club.</p>{body}")).into_response();
        std::future::ready(match request.uri().path() {
            "/" => page("<a href=/members/>Members</a>"),
            "/login" => page("<form method=post action=/session><button>Log in</button></form>"),
            "/session" => ([(SET_COOKIE, "session=open; Path=/")], Redirect::to("/members/")).into_response(),
            _ if !sent || has_ended.load(Ordering::SeqCst) => StatusCode::NOT_FOUND.into_response(),
            "/members/" => page("<a href=farewell>Until next time</a>"),
            "/members/farewell" => {
                has_ended.store(true, Ordering::SeqCst);
                ([(SET_COOKIE, cookie)], page("<a href=accounts>Accounts</a>")).into_response()
            }
            _ => StatusCode::NOT_FOUND.into_response(),
        })
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(async { axum::serve(listener, axum::Router::new().fallback(answer)).await });
    sweep(&origin, login)
}

#[track_caller]
fn assert_stopped_at_farewell(ran: CommandOutput) {
    let report = ran.exits(2).json();
    let notices = report["notices"].to_string();
    assert!(notices.contains("session ended") && notices.contains("/members/farewell"), "{report:#}");
    assert_eq!(report["findings"], serde_json::json!([]));
}

#[test]
fn a_cleared_cookie_stops_the_crawl_and_names_the_address() {
    assert_stopped_at_farewell(sweep_until_farewell(IN_CONFIG, "session=; Max-Age=0"));
}

#[test]
fn a_session_that_ends_without_a_word_is_noticed_on_the_logins_last_page() {
    assert_stopped_at_farewell(sweep_until_farewell(JOURNEY, "theme=dark"));
}
