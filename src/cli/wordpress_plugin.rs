//! `sitemend wordpress-plugin`

use std::io::{IsTerminal, stdout};

use anyhow::{Result, ensure};
use sitemend_stores::wordpress::plugin;

use super::{Exit, GlobalOptions};

#[derive(clap::Args)]
pub struct Args {
    /// As a zip file, for Plugins > Add New > Upload
    #[arg(long)]
    zip: bool,
}

pub async fn run(args: Args, options: &GlobalOptions) -> Result<Exit> {
    if args.zip {
        ensure!(
            options.output.is_some() || !stdout().is_terminal(),
            "a zip file cannot be shown in a terminal\nAdd `--output sitemend.zip`."
        );
        options.write_bytes(&plugin::zipped()?)?;
    } else {
        options.write_bytes(plugin::SOURCE.as_bytes())?;
    }
    Ok(Exit::Clean)
}
