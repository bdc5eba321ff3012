//! Sends mail: a digest as plain text, and the monthly report as a page.

use anyhow::{Context, Result, bail};
use lettre::address::Envelope;
use lettre::message::header::{HeaderName, HeaderValue};
use lettre::message::{Attachment, MessageBuilder, MultiPart, SinglePart};
use lettre::transport::smtp::Error as SmtpError;
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, Tls, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use sitemend_base::error::UserError;
use sitemend_base::wording::{printable, shorten};
use sitemend_config::Config;
use sitemend_config::notify::{EmailConfig, MailSecurity, Recipients};
use sitemend_config::secrets::ReadSecret;
use sitemend_report::owner_report::OwnerReport;

use super::{DELIVERY_TIMEOUT, DeliveryError};
use crate::notify::digest::Digest;
use crate::notify::message_format;

pub(crate) struct Mailer {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    settings: EmailConfig,
}

impl Mailer {
    pub(crate) async fn open(config: &Config, settings: &EmailConfig) -> Result<Self> {
        let host = &settings.server.host;
        let parameters = || -> Result<TlsParameters> {
            let mut parameters = TlsParameters::builder(host.clone());
            if let Some(path) = config.crawl.ca_file.as_ref().map(|path| config.path(path)) {
                let pem = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
                parameters = parameters.add_root_certificate(Certificate::from_pem(&pem)?);
            }
            Ok(parameters.build()?)
        };
        let tls = match settings.security() {
            MailSecurity::Tls => Tls::Wrapper(parameters()?),
            MailSecurity::Starttls => Tls::Required(parameters()?),
            MailSecurity::None if settings.password.is_some() && !settings.server.is_local => {
                let cause = format!("[notify.email] would send its password to {host} in plain text");
                bail!(UserError::new(cause, "Set `security` to \"starttls\" or \"tls\"."))
            }
            MailSecurity::None => Tls::None,
        };
        let transport = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(host).port(settings.port()).tls(tls);
        let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let transport = transport.hello_name(ClientId::Domain(helo_name(settings, &machine)?));
        let transport = match (&settings.user, &settings.password) {
            (Some(user), Some(password)) => {
                let password = password.read(&config.folder, "notify.email.password").await?;
                transport.credentials(Credentials::new(user.clone(), password.expose().into()))
            }
            (None, None) => transport,
            _ => {
                bail!(UserError::new("[notify.email] has only one of `user` and `password`", "Give both, or neither."))
            }
        };
        Ok(Self { transport: transport.timeout(Some(DELIVERY_TIMEOUT)).build(), settings: settings.clone() })
    }

    pub(super) async fn send_digest(&self, digest: &Digest) -> Result<(), DeliveryError> {
        let message = self.message(&digest.id, &self.settings.to).from(self.settings.from.0.clone());
        let body = SinglePart::plain(message_format::mail(digest));
        self.send(message.subject(message_format::headline(digest)).singlepart(body)).await
    }

    /// Sends the report as a page, with its spreadsheet attached. `sender` replaces the name in `from`.
    pub(crate) async fn send_report(
        &self,
        report: &OwnerReport,
        id: &str,
        sender: Option<&str>,
        to: &Recipients,
    ) -> Result<(), DeliveryError> {
        let mut from = self.settings.from.0.clone();
        from.name = sender.map(|sender| printable(sender).into_owned()).or(from.name);
        let body = report_body(report).map_err(|error| DeliveryError::new(error.to_string()))?;
        self.send(self.message(id, to).from(from).subject(report.title()).multipart(body)).await
    }

    fn message(&self, id: &str, to: &Recipients) -> MessageBuilder {
        let message = to.0.iter().fold(Message::builder(), |message, to| message.to(to.0.clone()));
        message
            .message_id(Some(format!("<{id}@{}>", sender_domain(&self.settings))))
            // Keeps out-of-office replies away.
            .raw_header(HeaderValue::new(HeaderName::new_from_ascii_str("Auto-Submitted"), "auto-generated".into()))
    }

    async fn send(&self, message: Result<Message, lettre::error::Error>) -> Result<(), DeliveryError> {
        let message =
            message.map_err(|error| DeliveryError { is_final: true, ..DeliveryError::new(error.to_string()) })?;
        // lettre's own time-out covers the connecting only.
        match tokio::time::timeout(DELIVERY_TIMEOUT * 3, self.send_to_those_accepted(&message)).await {
            Ok(sent) => sent.map_err(|error| DeliveryError::new(describe(&error))),
            Err(_) => Err(DeliveryError::new("it did not answer in time")),
        }
    }

    /// lettre gives up at the first address that is refused, which must not keep the mail from the others.
    async fn send_to_those_accepted(&self, message: &Message) -> Result<(), SmtpError> {
        let (envelope, text) = (message.envelope(), message.formatted());
        let mut outcome = self.transport.send_raw(envelope, &text).await.map(drop);
        let is_about_a_mailbox = |error: &SmtpError| error.status().is_some_and(|code| u16::from(code) / 10 == 55);
        if envelope.to().len() > 1 && outcome.as_ref().is_err_and(is_about_a_mailbox) {
            for to in envelope.to() {
                let Ok(single) = Envelope::new(envelope.from().cloned(), vec![to.clone()]) else { continue };
                match self.transport.send_raw(&single, &text).await {
                    Ok(_) => outcome = Ok(()),
                    Err(error) => tracing::warn!(%to, cause = describe(&error), "the mail server refused a recipient"),
                }
            }
        }
        outcome
    }
}

fn describe(error: &SmtpError) -> String {
    shorten(&printable(&error.to_string()), 300).to_string()
}

fn report_body(report: &OwnerReport) -> Result<MultiPart> {
    const LOGO_ID: &str = "logo@report.invalid";
    let (mut page, mut table) = (Vec::new(), Vec::new());
    report.write_html_for_mail(LOGO_ID, &mut page)?;
    report.write_csv(&mut table)?;
    let text = SinglePart::plain(report.abstract_text() + "The attached spreadsheet has the details.\n");
    let (readable, page) = (MultiPart::alternative().singlepart(text), SinglePart::html(String::from_utf8(page)?));
    let readable = match &report.logo {
        Some(logo) => {
            let logo = Attachment::new_inline(LOGO_ID.into()).body(logo.bytes.clone(), logo.media_type.parse()?);
            readable.multipart(MultiPart::related().singlepart(page).singlepart(logo))
        }
        None => readable.singlepart(page),
    };
    let table = Attachment::new("website-report.csv".into()).body(table, "text/csv; charset=utf-8".parse()?);
    Ok(MultiPart::mixed().multipart(readable).singlepart(table))
}

/// Returns the domain of `from`, in ASCII.
fn sender_domain(settings: &EmailConfig) -> String {
    let domain = settings.from.0.email.domain();
    url::Host::parse(domain).map_or_else(|_| domain.into(), |host| host.to_string())
}

/// Chooses the name to greet with. A strict relay refuses a loopback address, and a name without a domain.
fn helo_name(settings: &EmailConfig, machine: &str) -> Result<String> {
    let is_name = |name: &str| {
        !name.is_empty() && name.len() <= 253 && name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
    };
    let is_local = [".local", ".localdomain", ".internal", ".lan"].iter().any(|ending| machine.ends_with(ending));
    match &settings.helo_name {
        Some(name) if is_name(name) => Ok(name.clone()),
        Some(_) => {
            bail!(UserError::new(
                "`helo-name` in [notify.email] is not a host name",
                r#"Write it like "web1.example.com"."#
            ))
        }
        None if is_name(machine) && machine.contains('.') && !is_local => Ok(machine.into()),
        None => Ok(sender_domain(settings)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_greeting_is_always_a_whole_name() {
        let greeting = |setting: &str, machine: &str| {
            let settings = format!("server = 'localhost'\nfrom = 'a@example.com'\nto = 'b@example.com'\n{setting}");
            helo_name(&toml::from_str(&settings).unwrap(), machine).ok()
        };
        assert_eq!(greeting("", "web1.example.org").unwrap(), "web1.example.org");
        for machine in ["3f2a91c0", "localhost.localdomain", "Anns-Laptop.local", ""] {
            assert_eq!(greeting("", machine).unwrap(), "example.com");
        }
        assert_eq!(greeting("helo-name = 'mx.example.net'", "web1.example.org").unwrap(), "mx.example.net");
        assert_eq!(greeting(r#"helo-name = "a\r\nRSET""#, ""), None);
    }
}
