//! `sitemend init`

use std::path::Path;

use anyhow::Result;
use serde_json::json;
use sitemend_base::settings::values::SiteUrl;

use super::{Exit, GlobalOptions};
use crate::setup::init;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The site's front page. In a site generator's project, the default is the address in its config
    url: Option<SiteUrl>,
    /// Replace a config that is already there
    #[arg(long)]
    force: bool,
}

pub(super) async fn run(args: Args, options: &GlobalOptions) -> Result<Exit> {
    let (wants_json, path) = (options.wants_json()?, options.output.as_deref().unwrap_or(options.config_path()));
    let draft = init::draft(args.url.map(|url| url.0), path.parent().unwrap_or(Path::new("."))).await?;
    draft.save(path, args.force)?;
    let text = if wants_json {
        json!({ "schema": 1, "config": path.to_string_lossy(), "site": draft.url, "cms": draft.platform, "steps": draft.steps, "lychee": draft.lychee }).to_string()
    } else {
        let platform =
            draft.platform.map_or("whose CMS was not recognised".into(), |platform| format!("made with {platform}"));
        let steps: String = draft.steps.iter().zip(1..).map(|(step, number)| format!("\n  {number}. {step}")).collect();
        let lychee = draft.lychee.as_ref().map(|converted| format!("\n\n{converted}")).unwrap_or_default();
        format!("Wrote {} for {}, {platform}.{lychee}\n\nNext:{steps}", path.display(), draft.url)
    };
    // `--output` has named the config, so this goes to stdout.
    anstream::println!("{text}");
    Ok(Exit::Clean)
}
