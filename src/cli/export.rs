//! `sitemend export`

use anyhow::Result;

use super::{Exit, Options};

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args, _: &Options) -> Result<Exit> {
    anyhow::bail!("this command is not built yet")
}
