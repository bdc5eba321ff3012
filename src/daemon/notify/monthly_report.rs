//! Mails the site's report once a month.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use sitemend_base::error::UserError;
use sitemend_base::fingerprint::digest;
use sitemend_config::Config;
use sitemend_config::notify::Recipients;
use sitemend_ledger::{Ledger, json_file};
use sitemend_report::owner_report::{Logo, OwnerReport, ReportPeriod};

use super::channel::Mailer;

pub(super) struct MonthlyReport {
    config: Config,
    to: Recipients,
    mailer: Mailer,
    file: PathBuf,
}

#[derive(Deserialize, Serialize)]
struct MonthlyReportFile {
    /// The first day that no mail has covered. It is a day and not a time, so that another time zone sends no second mail.
    unreported_from: Date,
}

impl MonthlyReport {
    /// Returns `None` if nobody is to get the report. What would keep it from being sent fails now, and not in a month.
    pub(super) async fn open(config: &Config) -> Result<Option<Self>> {
        let Some(to) = config.report.mail_to.clone() else { return Ok(None) };
        let Some(email) = &config.notify.email else {
            bail!(UserError::new("[report] has `mail-to`, and no mail server", "Name one under [notify.email]."));
        };
        Logo::read(config)?;
        // The outbox has a folder of its own, as two files in one cannot be replaced at the same time.
        let (mailer, file) =
            (Mailer::open(config, email).await?, config.state_folder().join("notify/report/sent.json"));
        Ok(Some(Self { config: config.clone(), to, mailer, file }))
    }

    /// Mails the whole months that no mail has covered, and returns whether there were any. It blocks.
    pub(super) async fn send_if_due(&self, ledger: &Ledger, now: Timestamp) -> Result<bool> {
        let zone = self.config.time_zone();
        let this_month = now.to_zoned_datetime(zone.clone()).date().first_of_month();
        let record = || json_file::write(&self.file, &MonthlyReportFile { unreported_from: this_month });
        let from = match json_file::read(&self.file)? {
            Some(MonthlyReportFile { unreported_from }) if unreported_from < this_month => unreported_from,
            // A day that is more than a month ahead was stored by a wrong clock, and waiting for it could take years.
            Some(stored) if stored.unreported_from <= this_month.last_of_month().tomorrow()? => return Ok(false),
            _ => return record().map(|()| false),
        };
        let report = OwnerReport::read(&self.config, ledger, ReportPeriod::of_days(from, this_month, now, zone)?)?;
        // A full disk must show before the mail goes, or every further try would send it again.
        json_file::write(&self.file, &MonthlyReportFile { unreported_from: from })?;
        let id = digest(&format!("report {} {from} {this_month}", self.config.url()));
        let sent = self.mailer.send_report(&report, &id, self.config.report.sender.as_deref(), &self.to).await;
        sent.map_err(|failure| anyhow!("{}; it will be tried again", failure.reason))?;
        record().map(|()| true)
    }
}
