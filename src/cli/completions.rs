//! `sitemend completions`

use anyhow::Result;
use clap::CommandFactory;

use super::{Cli, Exit, GlobalOptions};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

pub(super) fn run(args: Args, options: &GlobalOptions) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "sitemend", &mut script);
    options.write_bytes(&script)?;
    Ok(Exit::Clean)
}
