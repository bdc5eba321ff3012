//! `sitemend demo`

use std::io::ErrorKind::BrokenPipe;
use std::io::{self};

use anyhow::{Error, Result, ensure};
use sitemend_base::error::UserError;

use super::options::CrawlFlags;
use super::{Exit, GlobalOptions};
use crate::demo;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    crawl: CrawlFlags,
}

pub async fn run(args: Args, options: &GlobalOptions) -> Result<Exit> {
    ensure!(!options.wants_json()?, UserError::new("the demo prints only for people", "Leave out --format."));
    let stop = super::on_interrupt()?;
    let adjust = |config| args.crawl.apply(config);
    if options.output.is_some() {
        let mut text = Vec::new();
        demo::run(adjust, &stop, &mut text).await?;
        options.write(|out| out.write_all(&text))?;
    } else {
        // Each step shows as it ends. A reader such as `head` may stop early.
        let is_cut = |error: &Error| error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == BrokenPipe);
        let shown = demo::run(adjust, &stop, &mut anstream::stdout()).await;
        shown.or_else(|error| if is_cut(&error) { Ok(()) } else { Err(error) })?;
    }
    Ok(Exit::Clean.unless_interrupted(&stop))
}
