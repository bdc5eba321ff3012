//! `sitemend tokens`

use std::io::{self, Write};

use anyhow::Result;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sitemend_base::settings::secret::SecretString;
use sitemend_daemon::site_tokens::{self, SiteToken, TokenKind};
use sitemend_rules::findings::SCHEMA_VERSION;

use super::{Exit, GlobalOptions};

#[derive(clap::Args, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Args {
    #[command(subcommand)]
    action: Option<TokensSubcommand>,
}

#[derive(clap::Subcommand, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
enum TokensSubcommand {
    /// Make a token and print it. It is not shown again
    Add {
        /// Whom it is for, such as `wordpress` or `client`
        name: String,
        /// Let it accept, approve, ignore and undo too [default: it only reads]
        #[arg(long)]
        deciding: bool,
        /// Let it use the MCP tools that the config allows, and nothing else
        #[arg(long, conflicts_with = "deciding")]
        agent: bool,
    },
    /// Print a new token in place of one, which stops working at once
    Replace { name: String },
    /// Make a token stop working at once
    Revoke { name: String },
}

pub(super) fn run(args: Args, options: &GlobalOptions) -> Result<Exit> {
    let config = options.config()?;
    match args.action {
        None => {
            let tokens = site_tokens::list(&config)?;
            let as_json =
                || json!({ "schema": SCHEMA_VERSION, "tokens": tokens.iter().map(to_json).collect::<Value>() });
            options.print(as_json, |out| write_list(&tokens, out))?;
        }
        Some(TokensSubcommand::Add { name, deciding, agent }) => {
            let kind = match (deciding, agent) {
                (true, _) => TokenKind::Deciding,
                (_, true) => TokenKind::Agent,
                _ => TokenKind::ReadOnly,
            };
            print_new(site_tokens::add(&config, &name, kind)?, config.url().as_str(), options)?;
        }
        Some(TokensSubcommand::Replace { name }) => {
            print_new(site_tokens::replace(&config, &name)?, config.url().as_str(), options)?;
        }
        Some(TokensSubcommand::Revoke { name }) => {
            let token = site_tokens::revoke(&config, &name)?;
            let as_json = || json!({ "schema": SCHEMA_VERSION, "revoked": to_json(&token) });
            options.print(as_json, |out| writeln!(out, "The token `{name}` no longer works."))?;
        }
    }
    Ok(Exit::Clean)
}

/// Prints the token alone, so that a script can take it. A terminal also gets a line about it.
fn print_new((token, secret): (SiteToken, SecretString), site: &str, options: &GlobalOptions) -> Result<()> {
    let as_json = || {
        let SiteToken { name, kind, made, .. } = &token;
        json!({ "schema": SCHEMA_VERSION, "name": name, "kind": kind, "made": made, "token": secret.expose() })
    };
    options.print(as_json, |out| {
        writeln!(out, "{}", secret.expose())?;
        if options.is_styled {
            let kind = name_of(token.kind);
            writeln!(out, "\nThis {kind} token opens {site} and no other site. Copy it now: it is not shown again.")?;
        }
        Ok(())
    })
}

fn to_json(token: &SiteToken) -> Value {
    json!({ "name": token.name, "kind": token.kind, "made": token.made })
}

fn write_list(tokens: &[SiteToken], out: &mut dyn Write) -> io::Result<()> {
    if tokens.is_empty() {
        return writeln!(out, "This site has no token of its own. To make one: sitemend tokens add NAME");
    }
    let width = tokens.iter().map(|token| token.name.chars().count()).max().unwrap_or(0);
    for token in tokens {
        let made = token.made.to_zoned_datetime(TimeZone::system());
        writeln!(out, "{:width$}  {:9}  made {}", token.name, name_of(token.kind), made.strftime("%Y-%m-%d %H:%M"))?;
    }
    Ok(())
}

fn name_of(kind: TokenKind) -> &'static str {
    match kind {
        TokenKind::ReadOnly => "read-only",
        TokenKind::Deciding => "deciding",
        TokenKind::Agent => "agent",
    }
}
