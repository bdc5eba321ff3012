//! A digest as a plain-text e-mail.

use anyhow::{Context, Result, bail};
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, Tls, TlsParameters};
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use sitemend_base::error::UserError;
use sitemend_base::wording::{printable, shorten};
use sitemend_config::Config;
use sitemend_config::notify::{EmailConfig, MailSecurity};
use sitemend_config::secrets::ReadSecret;

use super::{DELIVERY_TIMEOUT, DeliveryError};
use crate::notify::digest::Digest;
use crate::notify::message_format;

pub(super) struct Mailer {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    settings: EmailConfig,
}

impl Mailer {
    pub(super) async fn open(config: &Config, settings: &EmailConfig) -> Result<Self> {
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

    pub(super) async fn send(&self, digest: &Digest) -> Result<(), DeliveryError> {
        let from = &self.settings.from.0;
        let message = self.settings.to.0.iter().fold(Message::builder(), |message, to| message.to(to.0.clone()));
        let message = message
            .from(from.clone())
            .subject(message_format::headline(digest))
            .message_id(Some(format!("<{}@{}>", digest.id, from.email.domain())))
            // Keeps out-of-office replies away.
            .raw_header(HeaderValue::new(HeaderName::new_from_ascii_str("Auto-Submitted"), "auto-generated".into()))
            .header(ContentType::TEXT_PLAIN)
            .body(message_format::mail(digest))
            .map_err(|error| DeliveryError { is_final: true, ..DeliveryError::new(error.to_string()) })?;
        // lettre's own time-out covers the connecting only.
        match tokio::time::timeout(DELIVERY_TIMEOUT * 3, self.transport.send(message)).await {
            Ok(Ok(_)) => Ok(()),
            Ok(Err(error)) => Err(DeliveryError::new(shorten(&printable(&error.to_string()), 300))),
            Err(_) => Err(DeliveryError::new("it did not answer in time")),
        }
    }
}
