//! `sitemend demo`

use anyhow::{Result, ensure};

use super::options::CrawlFlags;
use super::{Exit, Options};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    crawl: CrawlFlags,
}

pub async fn run(args: Args, options: &Options) -> Result<Exit> {
    ensure!(!options.wants_json()?, "the demo prints only for people\nLeave out --format.");
    let mut text = Vec::new();
    let stop = super::on_interrupt()?;
    crate::demo::run(|config| args.crawl.apply(config), &stop, &mut text).await?;
    options.write(|out| out.write_all(&text))?;
    Ok(if stop.is_cancelled() { Exit::Failed } else { Exit::Clean })
}
