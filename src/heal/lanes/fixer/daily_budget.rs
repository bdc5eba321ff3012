//! The daily caps on a fixer's runs, time and cost.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sitemend_audit::Site;
use sitemend_audit::clock::Clock;
use sitemend_base::wording::count;
use sitemend_config::fixer::FixerConfig;
use sitemend_ledger::json_file;

use crate::error::{HealError, HealResult};
use crate::write_gate::DAY;

#[derive(Default, Deserialize, Serialize)]
struct FixerUsage {
    /// The runs of the last 24 hours, oldest first.
    runs: Vec<FixerRunCharge>,
}

#[derive(Deserialize, Serialize)]
struct FixerRunCharge {
    at: Timestamp,
    time: Duration,
    cost: f64,
}

pub(super) struct FixerBudget<'a> {
    settings: &'a FixerConfig,
    clock: &'a dyn Clock,
    file: PathBuf,
    usage: FixerUsage,
}

impl<'a> FixerBudget<'a> {
    pub(super) fn open(site: &'a Site, settings: &'a FixerConfig) -> Result<Self> {
        let file = site.config.state_folder().join("fixer/usage.json");
        Ok(Self { settings, clock: &*site.clock, usage: json_file::read(&file)?.unwrap_or_default(), file })
    }

    /// Returns how long the next run may take. Fails if a daily cap is reached.
    pub(crate) fn time_allowed(&mut self) -> HealResult<Duration> {
        let (settings, runs) = (self.settings, &mut self.usage.runs);
        runs.retain(|run| self.clock.now().duration_since(run.at) < DAY);
        let time_left = settings.time_per_day.0.saturating_sub(runs.iter().map(|run| run.time).sum());
        let cost: f64 = runs.iter().map(|run| run.cost).sum();
        let cap = match settings.cost_per_day {
            _ if runs.len() >= settings.runs_per_day => format!("{} (runs-per-day)", count(runs.len(), "run")),
            _ if time_left.is_zero() => format!("{} (time-per-day)", settings.time_per_day),
            Some(most) if cost >= most.0 => format!("a cost of {} (cost-per-day)", most.0),
            _ => return Ok(time_left.min(settings.timeout.0)),
        };
        let reason = format!("the fixer has reached its daily cap of {cap}");
        Err(HealError::Wait(reason.into(), runs.first().map(|run| run.at + DAY)))
    }

    /// Charges the whole allowance before the run, so that one which is cut off is not free. An agent names its cost
    /// last, so until then the run costs what the dearest one did, and at least its time's share of the cap.
    pub(super) fn reserve(&mut self) -> HealResult<Duration> {
        let time = self.time_allowed()?;
        let share = time.div_duration_f64(self.settings.time_per_day.0);
        let least = self.settings.cost_per_day.map_or(0.0, |most| most.0 * share);
        let cost = self.usage.runs.iter().map(|run| run.cost).fold(least, f64::max);
        self.usage.runs.push(FixerRunCharge { at: self.clock.now(), time, cost });
        json_file::write(&self.file, &self.usage)?;
        Ok(time)
    }

    /// Replaces the reservation by the time taken and the cost reported. A run that was stopped pays no less than was
    /// reserved.
    pub(crate) fn record_actual_usage(&mut self, time: Duration, cost: f64, was_stopped: bool) -> Result<()> {
        if let Some(run) = self.usage.runs.last_mut() {
            (run.time, run.cost) = (time, if was_stopped { cost.max(run.cost) } else { cost });
        }
        json_file::write(&self.file, &self.usage)
    }
}
