//! The connection to NATS: addresses, credentials and TLS. It reconnects by itself, and reports each disconnect.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_nats::{Client, ConnectErrorKind, ConnectOptions, Event, ServerAddr};
use percent_encoding::percent_decode_str;
use sitemend_base::address::parse_server;
use sitemend_base::error::UserError;
use sitemend_base::settings::secret::TextOrSecret;
use sitemend_config::Config;
use sitemend_config::secrets::ReadSecret;
use tokio::sync::watch;
use url::Url;

/// This is long enough for a machine that is busy rendering.
pub(crate) const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const PING_INTERVAL: Duration = Duration::from_secs(10);
const MAX_PART_BYTES: usize = 512 << 10;

#[derive(Clone)]
pub struct NatsConnection {
    pub client: Client,
    /// The first server's address, without a password.
    pub name: String,
    disconnects: watch::Receiver<()>,
}

impl NatsConnection {
    /// Connects to the server at `address`, or else to the config's.
    pub async fn open(config: &Config, address: Option<&str>) -> Result<Self> {
        let servers = match (address, &config.workers.nats) {
            (Some(address), _) => servers(address)?,
            (None, Some(TextOrSecret::Plain(address))) if address.expose().contains('@') => bail!(UserError::new(
                "a NATS password may not stand in the config",
                r#"Write nats = { env = "NATS_URL" }, or give `user` and `password` under [workers]."#
            )),
            (None, Some(setting)) => servers(setting.read(&config.folder, "workers.nats").await?.expose())?,
            (None, None) => {
                bail!(UserError::new("no NATS server is named", "Name one with --nats, such as nats://localhost:4222."))
            }
        };
        let first = &servers[0];
        let host = first.host_str().unwrap_or_default();
        let name = format!("{}://{host}:{}", first.scheme(), first.port().unwrap_or(4222));
        let (lost, disconnects) = watch::channel(());
        let options = with_tls(login_options(config, first).await?, config)?
            .name("sitemend")
            .ping_interval(PING_INTERVAL)
            .connection_timeout(REQUEST_TIMEOUT)
            .request_timeout(Some(REQUEST_TIMEOUT))
            .event_callback(move |event| {
                if matches!(event, Event::Disconnected) {
                    lost.send_replace(());
                }
                std::future::ready(())
            });
        let servers = servers.into_iter().map(ServerAddr::from_url).collect::<Result<Vec<_>, _>>()?;
        let client = options.connect(servers).await.map_err(|error| {
            let help = match error.kind() {
                ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                    "Give what it asks for under [workers]: `user` and `password`, `token`, `nkey` or `credentials`."
                }
                _ => "Check that `nats-server -js` runs there. For TLS with a private authority, set `[workers] ca-file`.",
            };
            UserError::new(format!("cannot connect to NATS at {name}: {error}"), help)
        })?;
        Ok(Self { client, name, disconnects })
    }

    /// Returns a future that ends at the first disconnect after this call. What was under way then may be lost.
    pub(crate) fn next_disconnect(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut disconnects = self.disconnects.clone();
        disconnects.mark_unchanged();
        async move {
            if disconnects.changed().await.is_err() {
                std::future::pending::<()>().await;
            }
        }
    }

    /// Returns how many bytes of a long value go into one message.
    pub(crate) fn part_bytes(&self) -> usize {
        (self.client.max_payload() / 2).clamp(1, MAX_PART_BYTES)
    }
}

/// Parses a list of at least one server. The error does not quote the text, which may hold a password.
fn servers(text: &str) -> Result<Vec<Url>> {
    let help = "Write it like nats://host:4222 or tls://host:4222.";
    let servers: Option<_> = text.split(',').map(|text| parse_server(text, &["nats", "tls"])).collect();
    Ok(servers.ok_or(UserError::new("that is not the address of a NATS server", help))?)
}

async fn login_options(config: &Config, server: &Url) -> Result<ConnectOptions> {
    let (settings, folder) = (&config.workers, &config.folder);
    let decoded = |text: &str| {
        String::from_utf8(percent_decode_str(text).collect())
            .map_err(|_| UserError::new("the login in the NATS address is not UTF-8", "Percent-encode it as UTF-8."))
    };
    let mut options = match (server.username(), server.password()) {
        ("", None) => ConnectOptions::new(),
        (token, None) => ConnectOptions::with_token(decoded(token)?),
        (user, Some(password)) => ConnectOptions::with_user_and_password(decoded(user)?, decoded(password)?),
    };
    match (&settings.user, &settings.password) {
        (Some(user), Some(password)) => {
            let password = password.read(folder, "workers.password").await?;
            options = options.user_and_password(user.clone(), password.expose().into());
        }
        (None, None) => {}
        _ => bail!(UserError::new("`user` and `password` under [workers] go together", "Give both, or neither.")),
    }
    if let Some(token) = &settings.token {
        options = options.token(token.read(folder, "workers.token").await?.expose().into());
    }
    if let Some(seed) = &settings.nkey {
        options = options.nkey(seed.read(folder, "workers.nkey").await?.expose().into());
    }
    if let Some(credentials) = &settings.credentials {
        let text = format!("{}\n", credentials.read(folder, "workers.credentials").await?.expose());
        let cause = "`workers.credentials` is not a NATS credentials file";
        let invalid = |_| UserError::new(cause, "Name the .creds file that `nsc` wrote.");
        options = options.credentials(&text).map_err(invalid)?;
    }
    Ok(options)
}

fn with_tls(mut options: ConnectOptions, config: &Config) -> Result<ConnectOptions> {
    let settings = &config.workers;
    let file = |path: &std::path::Path, key: &str| {
        let path = config.path(path);
        std::fs::File::open(&path).with_context(|| format!("cannot read `workers.{key}` at {}", path.display()))?;
        anyhow::Ok(path)
    };
    if let Some(authorities) = &settings.ca_file {
        options = options.add_root_certificates(file(authorities, "ca-file")?).require_tls(true);
    }
    match (&settings.cert_file, &settings.key_file) {
        (Some(certificate), Some(key)) => Ok(options
            .add_client_certificate(file(certificate, "cert-file")?, file(key, "key-file")?)
            .require_tls(true)),
        (None, None) => Ok(options),
        _ => bail!(UserError::new("`cert-file` and `key-file` under [workers] go together", "Give both, or neither.")),
    }
}
