//! `sitemend wordpress-plugin`

use std::io::{IsTerminal, stdout};

use anyhow::{Result, ensure};
use sitemend_base::error::UserError;
use sitemend_stores::wordpress::plugin_files;

use super::{Exit, GlobalOptions};

#[derive(clap::Args)]
pub(super) struct Args {
    /// As a zip file, for Plugins > Add New > Upload
    #[arg(long)]
    zip: bool,
}

pub(super) fn run(args: Args, options: &GlobalOptions) -> Result<Exit> {
    if args.zip {
        ensure!(
            options.output.is_some() || !stdout().is_terminal(),
            UserError::new("a zip file cannot be shown in a terminal", "Add `--output sitemend.zip`.")
        );
        options.write_bytes(&plugin_files::zipped()?)?;
    } else {
        options.write_bytes(plugin_files::single_file().as_bytes())?;
    }
    Ok(Exit::Clean)
}
