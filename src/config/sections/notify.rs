//! The `[notify]` section.

use lettre::message::Mailbox;
use schemars::JsonSchema;
use serde::Deserialize;
use sitemend_base::address::is_loopback;
use sitemend_base::error::UserError;
use sitemend_base::settings::secret::{Secret, TextOrSecret};
use url::Url;

/// Where the daemon tells people what has happened.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct NotifyConfig {
    /// The address of a Slack incoming webhook.
    pub slack: Option<TextOrSecret>,
    /// The address of a Discord webhook.
    pub discord: Option<TextOrSecret>,
    /// An address that gets each digest as JSON.
    pub webhook: Option<TextOrSecret>,
    pub email: Option<EmailConfig>,
    /// An address that gets a GET after each sweep, for a service that notices when they stop.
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
    /// Default: "tls" for smtps:// and port 465, "none" on this machine, and else "starttls".
    pub security: Option<MailSecurity>,
    /// For the server's login, with `password`.
    pub user: Option<String>,
    /// That user's password.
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
            return Err(UserError::new("`to` names nobody", r#"write it like ["me@example.com"]"#));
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
