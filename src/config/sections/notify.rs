//! The `[notify]` section.

use lettre::message::Mailbox;
use schemars::JsonSchema;
use serde::Deserialize;
use sitemend_base::address::is_loopback;
use sitemend_base::error::UserError;
use sitemend_base::settings::secret::{Secret, TextOrSecret};
use url::Url;

/// Where the daemon tells people what has happened.
///
/// An address may be written out or kept as a secret. Either way it reaches no log and no state file. Every channel but
/// mail uses `[crawl] proxy`.
///
/// | channel | length | pace | a page's text |
/// | --- | --- | --- | --- |
/// | `slack` | 3,900 characters | one a second | `&`, `<` and `>` are escaped; formatting and previews are off |
/// | `discord` | 2,000 characters | one in two seconds | Markdown is escaped; mentions and previews are off |
/// | `webhook` | 100 causes in each part, 10 pages for each | | JSON strings |
/// | `email` | 100,000 characters | | plain text, and never in a header |
///
/// In chat, a zero-width space follows each `@`. A message says so if not all fits. The pace holds across
/// all of a daemon's sites.
///
/// Digests wait in `notify/outbox.json` in the state folder, so a failure delays no sweep and no other channel, and a
/// restart loses none. A delivery is tried again after 1 second, then twice as long each time, up to an hour; a
/// `Retry-After` is obeyed. Digests that pile up are merged. One is given up after 7 days, or at once on a 400 or 413,
/// and the log says so. Redirects are not followed. An exit waits up to 10 seconds for what is pending.
///
/// If the daemon is killed between a delivery and its record, or the answer is lost, that one digest comes twice. The
/// webhook's `id` and the mail's `Message-ID` are the same both times.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct NotifyConfig {
    /// The address of a Slack incoming webhook.
    pub slack: Option<TextOrSecret>,
    /// The address of a Discord webhook.
    pub discord: Option<TextOrSecret>,
    /// An address that gets each digest as JSON.
    ///
    /// ```text
    /// { "schema": 1, "id": "…", "site": "https://example.com/", "at": "2030-01-01T05:00:00Z", "text": "…",
    ///   "alerts": [{ "kind": "sweep-failed", "text": "…", "over": false }],
    ///   "things_to_fix": { "total": 1, "need_decision": 0, "will_repair": 1, "pages": 2 },
    ///   "new": { "bugs": 2, "causes": [{ "rule": "dead-link", "cause": "…", "bugs": 2, "pages": ["/a", "/b"], "reason": null }] },
    ///   "healed": { "bugs": 0, "causes": [] }, "held": { "bugs": 0, "causes": [] } }
    /// ```
    ///
    /// Among the alerts, `sweep-failed` means that a sweep could not run, or that the site was not healthy.
    /// `pages-dropped` means that it found over a third fewer pages than the one before, and at least 5 fewer. `outage`
    /// means that dead-link repairs have stopped. `noindex`, `robots-txt`, `canonical` and `certificate` are those of
    /// `[alerts]`. Each of these comes once, and once more with `"over": true`.
    pub webhook: Option<TextOrSecret>,
    pub email: Option<EmailConfig>,
    /// An address that gets a GET after each sweep, for a service that notices when they stop.
    ///
    /// It gets at most one in 15 seconds, and one every 5 minutes between sweeps. The pings stop when the daemon dies,
    /// and from a failed sweep until the next good one, also across a restart. Have your monitor raise the alarm after
    /// 15 minutes of silence or, with `daemon --once`, after more than the time between runs.
    pub heartbeat: Option<TextOrSecret>,
}

/// Mail through an SMTP server.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct EmailConfig {
    /// Such as "smtp.example.com", "smtp.example.com:2525" or "smtps://smtp.example.com".
    #[serde(alias = "smtp", alias = "host")]
    pub server: MailServer,
    /// In place of the one in `server`. Default: 587, or 465 for "tls", or 25 for "none".
    pub port: Option<u16>,
    /// How the connection is protected. Default: "tls" for smtps:// and port 465, "none" on this machine, and else
    /// "starttls".
    pub security: Option<MailSecurity>,
    /// The name that sitemend greets the server with. Default: this machine's full name, or else the domain of `from`.
    pub helo_name: Option<String>,
    /// For the server's login, with `password`.
    pub user: Option<String>,
    /// That user's password. It is never sent to another machine in plain text.
    pub password: Option<Secret>,
    /// The sender, such as "sitemend <sitemend@example.com>".
    pub from: EmailAddress,
    /// One address, or a list.
    pub to: Recipients,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum MailSecurity {
    /// TLS from the first byte.
    Tls,
    /// Nothing is sent unless the server upgrades the connection.
    Starttls,
    /// Plain text.
    None,
}

impl EmailConfig {
    pub fn security(&self) -> MailSecurity {
        self.security.unwrap_or(match self.port.or(self.server.port) {
            _ if self.server.is_smtps => MailSecurity::Tls,
            Some(465) => MailSecurity::Tls,
            _ if self.server.is_local => MailSecurity::None,
            _ => MailSecurity::Starttls,
        })
    }

    pub fn port(&self) -> u16 {
        self.port.or(self.server.port).unwrap_or(match self.security() {
            MailSecurity::Tls => 465,
            MailSecurity::Starttls => 587,
            MailSecurity::None => 25,
        })
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct MailServer {
    pub host: String,
    pub is_local: bool,
    port: Option<u16>,
    is_smtps: bool,
}

impl TryFrom<String> for MailServer {
    type Error = UserError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let invalid = || UserError::new("this is not a mail server", r#"write it like "smtp.example.com:587""#);
        let text = text.trim().to_lowercase();
        let (scheme, rest) = text.split_once("://").unwrap_or(("smtp", &text));
        // Only under a web scheme is an IP address read as one, and under this one no mail port is dropped as usual.
        let url = Url::parse(&format!("ftp://{rest}")).map_err(|_| invalid())?;
        if !url.username().is_empty() || url.password().is_some() {
            let help = "put them in `user` and `password`";
            return Err(UserError::new("`server` may not hold a user name or password", help));
        }
        let host =
            url.host_str().filter(|_| matches!(scheme, "smtp" | "smtps") && url.path() == "/").ok_or_else(invalid)?;
        let host = host.trim_matches(['[', ']']).into();
        Ok(Self { host, is_local: is_loopback(&url), port: url.port(), is_smtps: scheme == "smtps" })
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct EmailAddress(pub Mailbox);

impl TryFrom<String> for EmailAddress {
    type Error = UserError;

    fn try_from(text: String) -> Result<Self, UserError> {
        let how = |_| UserError::new(format!("`{text}` is not an e-mail address"), r#"write it like "me@example.com""#);
        text.trim().parse().map(Self).map_err(how)
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "serde_json::Value", extend("type" = ["array", "string"], "items" = { "type": "string" }))]
pub struct Recipients(pub Vec<EmailAddress>);

impl TryFrom<toml::Value> for Recipients {
    type Error = UserError;

    fn try_from(value: toml::Value) -> Result<Self, UserError> {
        let given: Vec<String> = match value {
            toml::Value::String(one) => vec![one],
            list => list.try_into().unwrap_or_default(),
        };
        if given.is_empty() {
            return Err(UserError::new("this names no recipient", r#"write it like ["me@example.com"]"#));
        }
        given.into_iter().map(EmailAddress::try_from).collect::<Result<_, _>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_server_on_this_machine_gets_plain_text_unasked() {
        let email = |server: &str| {
            toml::from_str::<EmailConfig>(&format!(
                "server = '{server}'\nfrom = 'A <a@example.com>'\nto = 'b@example.com'"
            ))
        };
        for (server, security, port) in [
            ("smtp.example.com", MailSecurity::Starttls, 587),
            ("SMTP://smtp.example.com:25/", MailSecurity::Starttls, 25),
            ("smtp.example.com:465", MailSecurity::Tls, 465),
            ("smtps://smtp.example.com", MailSecurity::Tls, 465),
            ("localhost", MailSecurity::None, 25),
            ("[::1]:1025", MailSecurity::None, 1025),
        ] {
            let email = email(server).unwrap();
            assert_eq!((email.security(), email.port()), (security, port), "{server}");
        }
        assert!(email("smtp://me:pw@example.com").is_err() && email("https://example.com").is_err());
    }
}
