//! Proxies, private authorities, and the number of requests at one time.

use super::unverified;
use crate::support::command::{CommandOutput, Project};
use crate::support::host::ScriptedHost;
use crate::support::nginx::Nginx;

fn audit(project: &Project, url: &str) -> CommandOutput {
    project.run(&["audit", url, "--format", "json", "--render", "never"])
}

#[test]
fn the_config_s_proxy_carries_every_request() {
    let (project, site, proxy) = (Project::new(), ScriptedHost::empty(), ScriptedHost::empty());
    proxy.set(&format!("'{}' = '<a href=/lost>x</a>'", site.url("/")));
    let address = proxy.origin.replace("//", "//me:sesame@");
    project.write("sitemend.toml", format!("url = '{}'\ncrawl.proxy = '{address}'", site.origin));
    assert_eq!(audit(&project, &site.origin).exits(1).findings(), ["dead-link /"]);
    assert!(site.requests("*").is_empty());
    assert_eq!(proxy.requests(&site.url("/"))[0].headers["proxy-authorization"], "Basic bWU6c2VzYW1l");
}

#[test]
fn proxy_variables_leave_loopback_alone() {
    let (mut project, site, proxy) = (Project::new(), ScriptedHost::start("'/' = ''"), ScriptedHost::empty());
    project.env.extend(["HTTP_PROXY", "all_proxy"].map(|name| (name.into(), proxy.origin.clone())));
    audit(&project, &site.origin).exits(0);
    audit(&project, &site.origin.replace("127.0.0.1", "localhost")).exits(0);
    assert!(proxy.requests("*").is_empty());
}

#[test]
fn a_private_authority_is_trusted_only_when_named() {
    let project = Project::new();
    project.write("public/index.html", "<p><a href=/lost>x</a>");
    let nginx = Nginx::start_secure(project.root(), &format!("root {};", project.path("public").display()));
    let secure = nginx.origin.clone();

    audit(&project, &secure).refuses(&["TLS", "ca-file"]);
    let linking = ScriptedHost::start(&format!("'/' = '<a href={secure}/lost>x</a>'"));
    assert_eq!(unverified(&audit(&project, &linking.origin).exits(0).json()), [format!("{secure}/lost")].into());

    project.write("sitemend.toml", format!("url = '{secure}'\ncrawl.ca-file = 'windows.pem'"));
    project.write("windows.pem", format!("\u{feff}{}", project.read("ca.pem").replace('\n', "\r\n")));
    assert_eq!(audit(&project, &secure).exits(1).findings(), ["dead-link /"]);
    project.write("windows.pem", project.read("ca.key"));
    audit(&project, &secure).refuses(&["no PEM certificate"]);
}

#[test]
fn no_more_requests_are_open_than_the_config_allows() {
    let links: String = (0..8).map(|number| format!("<a href=/p/{number}>x</a>")).collect();
    let site = ScriptedHost::start(&format!("'/' = '{links}'\n'/p/*' = {{ delay = 0.2 }}"));
    Project::new().run(&["audit", &site.origin, "--concurrency", "2", "--render", "never"]).exits(0);
    let asked = site.requests("/p/*");
    assert_eq!(asked.len(), 8);
    // A third can start only when one of the two before it has had its answer.
    assert!(asked.windows(3).all(|three| (three[2].at - three[0].at).as_secs_f64() >= 0.2));
}

#[test]
fn a_rate_limit_that_answers_503_gives_no_finding() {
    let project = Project::new();
    let names = || (0..30).map(|number| format!("{number}.html"));
    names().for_each(|name| _ = project.write(&name, "<p>A page."));
    project.write("index.html", names().map(|name| format!("<a href={name}>x</a>")).collect::<String>());
    let nginx = Nginx::start(&format!(
        "limit_req_zone $server_port zone=all:1m rate=5r/s; \
         server {{ listen 127.0.0.1:PORT; root {}; limit_req zone=all burst=5 nodelay; }}",
        project.root().display()
    ));
    assert_eq!(audit(&project, &nginx.origin).exits(0).json()["summary"]["pages"], 31);
}
