//! `sitemend worker`

use std::num::NonZeroU16;

use anyhow::Result;
use sitemend_workers::{NatsConnection, SecretGrant, Worker};

use super::log::{self, LogFormat};
use super::{Exit, GlobalOptions};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The NATS server [default: the config's `[workers] nats`]
    #[arg(long, value_name = "URL")]
    nats: Option<String>,
    /// Let jobs send this environment variable to this site. May be repeated
    ///
    /// No secret's value passes through NATS. A header, cookie or password written as `{ env = "NAME" }` travels as
    /// that name, and the worker reads its own variable. Without this flag for it, the worker refuses the sweep. If a
    /// header or cookie is written as plain text, a file or a command, all pages stay with the sweep, and the report
    /// says why.
    #[arg(long = "secret", value_name = "NAME@HOST")]
    grants: Vec<SecretGrant>,
    /// How many pages to read at a time [default: as many as `[render] tabs`]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroU16>,
}

pub(super) async fn run(args: Args, options: &GlobalOptions) -> Result<Exit> {
    log::start(LogFormat::MessageOnly)?;
    let config = options.config_if_any()?;
    let slots = args.jobs.map_or_else(|| config.render.tabs(), |jobs| jobs.get().into());
    let connection = NatsConnection::open(&config, args.nats.as_deref()).await?;
    Worker::new(connection, config, args.grants).run(slots, super::on_interrupt()?).await?;
    Ok(Exit::Clean)
}
