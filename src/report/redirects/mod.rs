//! Prints the site's redirects: as a list, or as a server's rules, with one file for each server.

mod apache;
mod netlify;
mod nginx;
mod own_output;
mod request_pattern;

use std::io::{self, Write};
use std::path::Path;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sitemend_base::wording::{count, printable, shorten};
use sitemend_heal::redirects::{LeftOutMove, Redirect, RedirectPlan};
use sitemend_rules::findings::SCHEMA_VERSION;
use url::Position;

pub use self::own_output::is_own_output;
use self::own_output::{CSV_COLUMNS, END_OF_EMPTY_LIST, END_OF_LIST, checksum_line};
use crate::formats::csv::cell;
use crate::formats::human::{BOLD, DIM};

/// nginx refuses a whole config that has a word of 4,096 bytes, and Apache one with a line of 8,192.
const MAX_LINE_BYTES: usize = 4000;
/// What no address needs as itself, and some server's config would take for syntax.
const UNSAFE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'\\').add(b'{').add(b'}');

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Deserialize, Serialize)]
pub enum RedirectServer {
    Netlify,
    Nginx,
    Apache,
}

/// A redirect's lines in a server's config, or why that server cannot have it.
type ServerRule = Result<String, &'static str>;

impl RedirectServer {
    pub fn for_file(path: &Path) -> Option<Self> {
        match path.file_name()?.to_str()? {
            "_redirects" => Some(Self::Netlify),
            ".htaccess" => Some(Self::Apache),
            _ => None,
        }
    }
}

pub fn write_rules(plan: &RedirectPlan, server: RedirectServer, out: &mut dyn Write) -> io::Result<()> {
    let mut rules = Vec::new();
    write_bare_rules(plan, server, &mut rules)?;
    writeln!(out, "{}", checksum_line(&rules))?;
    out.write_all(&rules)
}

fn write_bare_rules(plan: &RedirectPlan, server: RedirectServer, out: &mut dyn Write) -> io::Result<()> {
    let (header, rules) = match server {
        RedirectServer::Netlify => (netlify::HEADER, netlify::rules(plan)),
        RedirectServer::Nginx => (nginx::HEADER, plan.redirects.iter().map(|one| nginx::rule(plan, one)).collect()),
        RedirectServer::Apache => (apache::HEADER, plan.redirects.iter().map(|one| apache::rule(plan, one)).collect()),
    };
    writeln!(out, "{header}")?;
    let mut left_out = plan.left_out.clone();
    for (redirect, rule) in plan.redirects.iter().zip(rules) {
        let from = source(redirect).into();
        match rule {
            Ok(rule) if rule.lines().all(|line| line.len() <= MAX_LINE_BYTES) => writeln!(out, "{rule}")?,
            Ok(_) => left_out.push(LeftOutMove { from, why: "the rule would be too long" }),
            Err(why) => left_out.push(LeftOutMove { from, why }),
        }
    }
    left_out.iter().try_for_each(|one| writeln!(out, "# {}", describe_left_out(one)))
}

/// Returns one line, which ends in a full stop. A backslash at its end would take Apache's next line along.
pub fn describe_left_out(LeftOutMove { from, why }: &LeftOutMove) -> String {
    format!("No rule for {}, as {why}.", printable(&shorten(from, 200)))
}

fn source(redirect: &Redirect) -> &str {
    &redirect.from[Position::BeforePath..]
}

/// Returns the new address as a path where that is the same, so that the rule also holds on a staging copy.
fn destination<'r>(plan: &RedirectPlan, Redirect { to, .. }: &'r Redirect) -> &'r str {
    if plan.site.is_own_origin(to) && !to.path().starts_with("//") { &to[Position::BeforePath..] } else { to.as_str() }
}

fn escaped(address: &str, set: &'static AsciiSet) -> String {
    utf8_percent_encode(address, set).to_string()
}

pub fn write_list(plan: &RedirectPlan, out: &mut dyn Write) -> io::Result<()> {
    for one in &plan.redirects {
        let [from, to, evidence] = [source(one), destination(plan, one), &one.evidence].map(printable);
        writeln!(out, "{from} → {to} {DIM}({evidence}){DIM:#}")?;
    }
    for one in &plan.left_out {
        writeln!(out, "{BOLD}note:{BOLD:#} {}", describe_left_out(one))?;
    }
    if plan.redirects.is_empty() {
        return writeln!(out, "{BOLD}No redirects.{BOLD:#} {END_OF_EMPTY_LIST}");
    }
    writeln!(out, "{BOLD}{}.{BOLD:#} {END_OF_LIST}", count(plan.redirects.len(), "redirect"))
}

pub fn to_json(plan: &RedirectPlan) -> Value {
    let redirect =
        |one: &Redirect| json!({ "from": source(one), "to": destination(plan, one), "evidence": one.evidence });
    json!({
        "schema": SCHEMA_VERSION,
        "redirects": plan.redirects.iter().map(redirect).collect::<Value>(),
        "left_out": plan.left_out.iter().map(|one| json!({ "from": one.from, "reason": one.why })).collect::<Value>(),
    })
}

pub fn write_csv(plan: &RedirectPlan, out: &mut dyn Write) -> io::Result<()> {
    // The apostrophe that guards a formula after a semicolon would change the address, and an escape does not.
    let address = |text: &str| if cell(text) == text { text.to_owned() } else { cell(&text.replace(';', "%3B")) };
    let mut table = csv::Writer::from_writer(out);
    table.write_record(CSV_COLUMNS)?;
    for one in &plan.redirects {
        table.write_record([
            address(source(one)),
            address(destination(plan, one)),
            "301".into(),
            cell(&one.evidence),
        ])?;
    }
    table.flush()
}
