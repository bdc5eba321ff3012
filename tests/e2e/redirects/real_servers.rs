//! The rules do on a real nginx and a real Apache what they say, for any address, and catch no other request.

use std::fs::Permissions;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::{rules, with_redirects};
use crate::support::apache::Apache;
use crate::support::command::Project;
use crate::support::nginx::Nginx;
use crate::support::quick_or_full;

const SITE: &str = "https://example.com/docs/";
const ODD: &[&str] = &[
    "a",
    "B",
    ".",
    "-",
    " ",
    "\"",
    "'",
    "$",
    "$1",
    "$uri",
    "${HOME}",
    "%25",
    "%251",
    "%25{HTTP_HOST}",
    ";",
    "%23",
    "*",
    ":",
    ":splat",
    "%5C",
    "%5Cn",
    "é",
    "日本",
    "%c3%a9",
    "%ff",
    "%0A",
    "%09",
    "%3F",
    "%2F",
    "/x",
    "//x",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    "+",
    "^",
    "|",
    "&",
    "=",
    "~",
    "!",
    ",",
    "@",
    "<",
    "`",
    "\u{202e}",
];

/// Sends a request with exactly this target, and returns the status and any `Location`, less the server's origin.
fn ask(origin: &str, target: &str) -> (u16, String) {
    let host = origin.trim_start_matches("http://");
    let (mut stream, mut answer) = (TcpStream::connect(host).unwrap(), Vec::new());
    stream.write_all(format!("GET {target} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").as_bytes()).unwrap();
    stream.read_to_end(&mut answer).unwrap();
    let answer = String::from_utf8_lossy(&answer);
    let location = answer.lines().find_map(|line| line.strip_prefix("Location: ")).unwrap_or_default();
    (answer[9..12].parse().unwrap(), location.trim_start_matches(origin).into())
}

/// Calls `check` with the name and origin of each server that has the project's rules. They serve `/docs/index.html`.
fn on_each_server(project: &Project, check: impl Fn(&str, &str)) {
    let root = project.write("public/docs/index.html", "The front page").path("public");
    std::fs::set_permissions(project.root(), Permissions::from_mode(0o755)).unwrap();
    let included = project.write("rules.conf", rules(project, "nginx")).path("rules.conf");
    let server =
        format!("server {{ listen 127.0.0.1:PORT; root {}; include {}; }}", root.display(), included.display());
    check("nginx", &Nginx::start(&server).origin);
    let for_apache = rules(project, "apache");
    check("Apache's config", &Apache::serve(&root, &for_apache).origin);
    project.write("public/docs/.htaccess", for_apache);
    check(".htaccess", &Apache::serve(&root, "").origin);
}

/// Returns the decoded path, query and fragment, and any host but the site's.
fn parts(address: &str) -> [Option<Vec<u8>>; 3] {
    let url = Url::parse(SITE).unwrap().join(address).unwrap();
    [Some(&url[..Position::AfterPath]), url.query(), url.fragment()]
        .map(|part| Some(percent_decode_str(part?).collect()))
}

#[test]
fn odd_addresses_are_redirected_exactly() {
    let mut random = fastrand::Rng::with_seed(14);
    let mut odd = |most| (0..random.usize(1..=most)).map(|_| ODD[random.usize(..ODD.len())]).collect::<String>();
    let mut entries = Vec::new();
    for number in 0..quick_or_full(400, 4000) {
        let old_query = if number % 5 == 0 { format!("?q={}\\z", odd(3)) } else { String::new() };
        let host = if number % 7 == 0 { "https://other.example" } else { "" };
        let query = if number % 3 == 0 { format!("?n={}\\z", odd(3)) } else { String::new() };
        let fragment = if number % 4 == 0 { format!("#{}z", odd(3)) } else { String::new() };
        let old = format!("/docs/o{}z{number}{}/{old_query}", odd(4), if number % 2 == 0 { ".html" } else { "" });
        entries.push((old, format!("{host}/docs/n{}z{query}{fragment}", odd(4))));
    }
    let project = with_redirects(SITE, entries.iter().map(|(old, new)| (&**old, &**new)));
    on_each_server(&project, |server, origin| {
        for (old, new) in &entries {
            let url = Url::parse(SITE).unwrap().join(old).unwrap();
            let sent = &url[Position::BeforePath..];
            let (status, location) = ask(origin, sent);
            assert_eq!((status, parts(&location)), (301, parts(new)), "{server}: {sent} went to {location}, not {new}");
            for other in [format!("{sent}x"), sent.replacen("/docs/", "/docs/docs/", 1), sent.replacen("/o", "/O", 1)] {
                assert_ne!(ask(origin, &other).0, 301, "{server}: {other}");
            }
        }
    });
}

#[test]
fn a_visitors_query_goes_along_and_no_living_page_is_caught() {
    let (long, too_long) = (format!("/docs/{}", "long/".repeat(80)), format!("/docs/{}", "x/".repeat(3000)));
    let entries = [
        ("/docs/old", "/docs/new"),
        ("/docs/old?id=1", "/docs/first"),
        ("/docs/part", "/docs/new#part"),
        ("/docs/index.html", "/docs/"),
        ("/docs/?p=12", "/docs/new"),
        ("/docs/list", "/docs/list?page=1"),
        ("/docs/a%2Fb", "/docs/a/b"),
        ("/docs/c//d", "/docs/c/d"),
        ("/docs/café", "/docs/new"),
        ("/docs/caf%c3%a9", "/docs/new"),
        ("/docs/a.b", "/docs/new"),
        (&long, "/docs/new"),
        (&too_long, "/docs/new"),
    ];
    on_each_server(&with_redirects(SITE, entries), |server, origin| {
        let part = if server == "nginx" { "/docs/new?utm_source=x#part" } else { "/docs/new#part" };
        for (target, status, location) in [
            ("/docs/old?utm_source=a%20b", 301, "/docs/new?utm_source=a%20b"),
            ("/docs/old?id=1", 301, "/docs/first"),
            ("/docs/old?id=12", 301, "/docs/new?id=12"),
            ("/docs/part?utm_source=x", 301, part),
            ("/docs/index.html", 301, "/docs/"),
            ("/docs/", 200, ""),
            ("/docs/?p=12", 301, "/docs/new"),
            ("/docs/?p=123", 200, ""),
            ("/docs/list", 301, "/docs/list?page=1"),
            ("/docs/list?page=1", 404, ""),
            ("/docs/a%2fb", 301, "/docs/a/b"),
            ("/docs/a/b", 404, ""),
            ("/docs/c//d", 301, "/docs/c/d"),
            ("/docs/c/d", 404, ""),
            ("/docs/caf%C3%A9", 301, "/docs/new"),
            ("/docs/aXb", 404, ""),
            (&long, 301, "/docs/new"),
        ] {
            assert_eq!(ask(origin, target), (status, location.into()), "{server}: {target}");
        }
    });
}
