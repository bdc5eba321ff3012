//! `sitemend demo`

use std::io::{self, ErrorKind};

use anyhow::{Error, Result, ensure};
use sitemend_base::error::UserError;

use super::options::CrawlFlags;
use super::{Exit, GlobalOptions};
use crate::demo;

pub(super) async fn run(crawl: CrawlFlags, options: &GlobalOptions) -> Result<Exit> {
    ensure!(!options.wants_json()?, UserError::new("the demo prints only for people", "Leave out --format."));
    let stop = super::on_interrupt()?;
    let adjust = |config| crawl.apply(config);
    if options.output.is_some() {
        let mut text = Vec::new();
        demo::run(adjust, &stop, &mut text).await?;
        options.write(|out| out.write_all(&text))?;
    } else {
        // Each step shows as it ends. A reader such as `head` may stop early.
        let is_cut = |error: &Error| error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::BrokenPipe);
        let shown = demo::run(adjust, &stop, &mut anstream::stdout()).await;
        shown.or_else(|error| if is_cut(&error) { Ok(()) } else { Err(error) })?;
    }
    Ok(Exit::Clean.unless_interrupted(&stop))
}
