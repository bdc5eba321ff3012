//! Calls a user's hook, which is a command or a webhook, about a bug's page.

use anyhow::{Result, anyhow, bail};
use serde_json::json;
use sitemend_base::settings::hook::Hook;
use sitemend_config::process::ToCommand;
use sitemend_config::secrets::ReadSecret;
use sitemend_config::{Config, process};
use sitemend_ledger::Bug;

/// Calls the hook, and fails unless it succeeds. `key` is the hook's config key, for messages.
pub(crate) async fn call(hook: &Hook, key: &str, config: &Config, bug: &Bug) -> Result<()> {
    let url = bug.url(config.url());
    let event =
        json!({ "schema": 1, "site": config.url(), "url": url, "page": bug.page, "rule": bug.rule, "bug": bug.id });
    match hook {
        Hook::Command(line) => {
            let mut command = line.command_in(&config.folder);
            command.env("SITEMEND_URL", url.as_str()).env("SITEMEND_PAGE", &bug.page);
            let done = process::run(command, Some(event.to_string().as_bytes()), config.heal.time_limit.0).await?;
            if !done.status.success() {
                bail!("`{}` ended with {}\n{}", line.program(), done.status, done.output_tail());
            }
        }
        Hook::Webhook(address) => {
            let address = address.read(&config.folder, key).await?;
            let client = sitemend_crawl::client::builder(config).await?.timeout(config.crawl.timeout.0).build()?;
            // A webhook's address is often its password.
            let sent = client.post(address.expose()).json(&event).send().await;
            let status = sent.map_err(|error| anyhow!("the webhook gave no answer: {}", error.without_url()))?.status();
            if !status.is_success() {
                bail!("the webhook answered {status}");
            }
        }
    }
    Ok(())
}

/// Describes the hook for a person who is asked to approve it.
pub(crate) fn describe(hook: &Hook) -> String {
    match hook {
        Hook::Command(line) => format!("run `{}`", line.program()),
        Hook::Webhook(_) => "call the webhook".into(),
    }
}
