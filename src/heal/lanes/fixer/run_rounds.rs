//! Runs the user's fixer, in its sandbox: the bug goes to its stdin, a few kinds of line are read from its stdout, and
//! it gets another round if its work is rejected.

use std::time::Instant;

use serde_json::{Value, json};
use sitemend_base::wording::{count, shorten};
use sitemend_config::process::ProcessTimeout;
use sitemend_config::secret_masking;
use sitemend_ledger::{Bug, TrackedOccurrence};
use sitemend_rules::findings::{Occurrence, SCHEMA_VERSION};

use super::daily_budget::FixerBudget;
use super::rejection::RoundFailureClass::{Crashed, Flooded, TimedOut};
use super::rejection::{FixerRejection, RoundFailure, RoundResult};
use super::reproduction::FixerTask;
use super::tool_socket::ToolSocket;
use super::verification::VerifiedRepair;
use super::workspace::copy_differences::ChangedFile;
use super::workspace::scratch_copies::ScratchCopy;
use crate::error::{HealError, HealResult};
use crate::results::diff;

const MAX_COST: f64 = 1e12;
const MAX_DIFF_CHARACTERS: usize = 20_000;

/// Runs the fixer until its work passes. Every note goes to `bug`.
pub(super) async fn run(
    task: &mut FixerTask<'_>,
    budget: &mut FixerBudget<'_>,
    tools: Option<&ToolSocket<'_>>,
    bug: &mut Bug,
) -> HealResult<(Vec<ChangedFile>, VerifiedRepair)> {
    let copy = task.workspace.fresh_copy("work", &[]).await?;
    let (most, mut failures, mut round) = (task.settings.rounds.0, Vec::new(), 0);
    loop {
        round += 1;
        task.workspace.sandbox.set_env("SITEMEND_ROUND", round.to_string());
        let mut changes = Vec::new();
        let attempt = async {
            run_fixer(task, budget, tools, bug, &copy, &request_json(task, round, &failures)).await?;
            changes = task.workspace.changes(&copy).await?;
            task.verify(&changes).await
        };
        let failure = match attempt.await {
            Ok(verified) => {
                bug.note(format!("round {round}: the fixer's work passed sitemend's checks and `verify`"));
                return Ok((changes, verified));
            }
            Err(FixerRejection::Stopped(error)) => return Err(error),
            Err(FixerRejection::Failed(failure)) => {
                RoundFailure { detail: secret_masking::mask(&failure.detail), ..failure }
            }
        };
        bug.note(format!("round {round}: {failure}"));
        if round == most || failure.class.ends_rounds() {
            let cause =
                format!("the fixer did not repair it in {}, and nothing was written", count(round as usize, "round"));
            let help = format!("`sitemend bugs retry {}` tries again. Its last failure was {failure}", bug.id);
            return Err(HealError::hold(cause, help));
        }
        let kept = failure.class.keeps_copy();
        if !kept {
            task.workspace.fresh_copy("work", &[]).await?;
        }
        let (RoundFailure { class, detail }, diff) = (failure, diff_of(&changes));
        failures.push(json!({ "round": round, "class": class, "detail": detail, "diff": diff, "kept": kept }));
    }
}

async fn run_fixer(
    task: &FixerTask<'_>,
    budget: &mut FixerBudget<'_>,
    tools: Option<&ToolSocket<'_>>,
    bug: &mut Bug,
    copy: &ScratchCopy,
    request: &Value,
) -> RoundResult<()> {
    let (sandbox, limit, started) = (&task.workspace.sandbox, budget.reserve()?, Instant::now());
    let input = format!("{request}\n");
    let running = sandbox.run(&task.settings.command, copy, input.as_bytes(), limit);
    let ran = match tools {
        Some(tools) => tools.serve_during(task, copy, running).await,
        None => running.await,
    };
    let (printed, was_stopped) = match &ran {
        Ok(finished) => (&*finished.stdout, finished.is_truncated),
        Err(error) => error.downcast_ref::<ProcessTimeout>().map_or(("", false), |stopped| (&stopped.stdout, true)),
    };
    let output = FixerOutput::parse(printed);
    budget.record_actual_usage(started.elapsed(), output.cost, was_stopped)?;
    let finished = match ran {
        Ok(finished) if finished.is_truncated => {
            return Err(Flooded.because("it printed more than 4 MB, and was stopped"));
        }
        Ok(finished) => finished,
        Err(error) if started.elapsed() < limit => return Err(Crashed.because(format!("{error:#}"))),
        Err(_) => {
            // It was the day's time that ran out, not the fixer's.
            if limit < task.settings.timeout.0 {
                budget.time_allowed()?;
            }
            return Err(TimedOut.because(format!("it was stopped after {} ([fixer] timeout)", task.settings.timeout)));
        }
    };

    let quote = |text: &str| shorten(&secret_masking::mask(text), 500).into_owned();
    if let Some(cause) = &output.cause {
        bug.note(format!("the fixer names the cause: {}", quote(cause)));
    }
    if let Some(reason) = &output.unfixable {
        return Err(HealError::Hold(format!("the fixer calls it UNFIXABLE: {}", quote(reason)).into()).into());
    }
    if finished.status.success() {
        return Ok(());
    }

    Err(Crashed.because(format!("it ended with {}\n{}", finished.status, finished.output_tail()).trim_end()))
}

fn request_json(task: &FixerTask, round: u32, failures: &[Value]) -> Value {
    let bug = &task.subject.bug;
    let public = |one: &TrackedOccurrence| json!({ "key": one.key, "target": one.target, "message": one.message, "excerpt": one.excerpt, "order": one.order });
    let placed = |one: &Occurrence| json!({ "key": one.key, "line": one.line, "column": one.column, "excerpt": one.excerpt, "message": one.message, "fix": one.fix });
    json!({
        "schema": SCHEMA_VERSION, "site": task.subject.site.config.url(), "round": round, "rounds": task.settings.rounds.0,
        "id": bug.id, "title": bug.title(), "page": bug.page, "url": task.subject.url, "rule": bug.rule,
        "summary": task.subject.site.rules.get(&bug.rule).map(|rule| &rule.file.summary),
        "occurrences": task.subject.to_repair.iter().map(public).collect::<Vec<_>>(),
        "document": task.workspace.editable.document,
        "in_document": task.subject.in_source.iter().map(placed).collect::<Vec<_>>(),
        "paths": task.workspace.editable.document.iter().chain(&task.settings.paths.written).collect::<Vec<_>>(),
        "verify": task.settings.verify.as_ref().map(|verify| verify.words()),
        "failures": failures,
    })
}

fn diff_of(changes: &[ChangedFile]) -> String {
    let of = |changed: &ChangedFile| {
        let before = String::from_utf8_lossy(changed.before.as_deref().unwrap_or_default());
        diff::unified(&before, &String::from_utf8_lossy(&changed.after), &changed.path)
    };
    shorten(&changes.iter().map(of).collect::<String>(), MAX_DIFF_CHARACTERS).into_owned()
}

/// What a fixer says of its run. None of it counts as proof.
#[derive(Debug, Default, PartialEq)]
struct FixerOutput {
    unfixable: Option<String>,
    cause: Option<String>,
    cost: f64,
}

impl FixerOutput {
    fn parse(stdout: &str) -> Self {
        let mut output = Self::default();
        for line in stdout.lines().map(str::trim) {
            // Agents that print JSON have their cost and their last message in it.
            let Ok(Value::Object(object)) = serde_json::from_str(line) else {
                output.parse_line(line);
                continue;
            };
            output.add_cost(object.get("total_cost_usd").and_then(Value::as_f64));
            let last_message = object.get("result").and_then(Value::as_str).unwrap_or_default();
            last_message.lines().for_each(|line| output.parse_line(line));
        }
        output
    }

    fn parse_line(&mut self, line: &str) {
        match line.trim().split_once(':').map(|(word, rest)| (word, rest.trim())) {
            Some(("UNFIXABLE", reason)) => self.unfixable = Some(reason.into()),
            Some(("CAUSE", cause)) => self.cause = Some(cause.into()),
            Some(("COST", cost)) => {
                let number = cost.trim_start_matches(['$', '€', '£']).split_whitespace().next();
                self.add_cost(number.and_then(|number| number.replace(',', ".").parse().ok()));
            }
            _ => {}
        }
    }

    /// Adds to the cost. A negative one never gives budget back.
    fn add_cost(&mut self, cost: Option<f64>) {
        self.cost = (self.cost + cost.filter(|cost| *cost > 0.0).unwrap_or(0.0)).min(MAX_COST);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_that_starts_with_the_word_is_heard() {
        let output =
            FixerOutput::parse("say UNFIXABLE: why\r\nCAUSE: a rename\r\nCOST: $0.25 in all\nCOST: -9\nCOST: NaN\n");
        assert_eq!(output, FixerOutput { unfixable: None, cause: Some("a rename".into()), cost: 0.25 });
        let output = FixerOutput::parse(r#"{"result": "Looked.\nUNFIXABLE: no such page", "total_cost_usd": 1.5}"#);
        assert_eq!(output, FixerOutput { unfixable: Some("no such page".into()), cause: None, cost: 1.5 });
        assert_eq!(FixerOutput::parse("COST: inf").cost, MAX_COST);
    }
}
