//! The conversation with a fixer: the bug on its stdin, a few kinds of line on its stdout, and another try on failure.

use std::time::Instant;

use serde_json::{Value, json};
use sitemend_base::wording::{count, shorten};
use sitemend_config::process::ProcessTimeout;
use sitemend_ledger::{Bug, TrackedOccurrence};
use sitemend_rules::findings::{Occurrence, SCHEMA_VERSION};

use super::daily_budget::FixerBudget;
use super::rejection::{FixerRejection, RoundFailure, RoundFailureClass};
use super::verification::{FixerTask, VerifiedRepair};
use super::workspace::scratch_copies::{ChangedFile, ScratchCopy};
use crate::HealError;
use crate::results::diff;

const MAX_COST: f64 = 1e12;
const MAX_DIFF_CHARACTERS: usize = 20_000;

/// Runs the fixer until its work passes. Every note goes to `bug`.
pub async fn run(
    case: &mut FixerTask<'_>,
    budget: &mut FixerBudget<'_>,
    bug: &mut Bug,
) -> Result<(Vec<ChangedFile>, VerifiedRepair), HealError> {
    let place = case.workspace.fresh_copy("work", &[]).await?;
    let (most, mut failures, mut round) = (case.settings.rounds.0, Vec::new(), 0);
    loop {
        round += 1;
        case.workspace.sandbox.set_env("SITEMEND_ROUND", round.to_string());
        let mut changes = Vec::new();
        let judged = async {
            run_fixer(case, budget, bug, &place, &request_json(case, round, &failures)).await?;
            changes = case.workspace.changes(&place).await?;
            case.verify(&changes).await
        };
        let failure = match judged.await {
            Ok(proven) => {
                bug.note(format!("round {round}: the fixer's work passed sitemend's checks and `verify`"));
                return Ok((changes, proven));
            }
            Err(FixerRejection::Stopped(stop)) => return Err(stop),
            Err(FixerRejection::Failed(failure)) => {
                RoundFailure { detail: case.workspace.sandbox.redact(&failure.detail), ..failure }
            }
        };
        bug.note(format!("round {round}: {failure}"));
        if round == most || failure.class.ends_rounds() {
            return Err(HealError::Hold(format!(
                "the fixer did not repair it in {}, and nothing was written. `sitemend bugs retry {}` tries again. Its last failure was {failure}",
                count(round as usize, "round"),
                bug.id
            )));
        }
        let kept = failure.class.keeps_copy();
        if !kept {
            case.workspace.fresh_copy("work", &[]).await?;
        }
        let RoundFailure { class, detail } = failure;
        failures
            .push(json!({ "round": round, "class": class, "detail": detail, "diff": diff_of(&changes), "kept": kept }));
    }
}

async fn run_fixer(
    case: &FixerTask<'_>,
    budget: &mut FixerBudget<'_>,
    bug: &mut Bug,
    place: &ScratchCopy,
    request: &Value,
) -> Result<(), FixerRejection> {
    let (sandbox, limit, started) = (&case.workspace.sandbox, budget.reserve()?, Instant::now());
    let ran = sandbox.run(&case.settings.command, place, format!("{request}\n").as_bytes(), limit).await;
    let (printed, was_stopped) = match &ran {
        Ok(done) => (&*done.stdout, done.is_truncated),
        Err(error) => error.downcast_ref::<ProcessTimeout>().map_or(("", false), |stopped| (&stopped.stdout, true)),
    };
    budget
        .record_actual_usage(started.elapsed(), FixerOutput::parse(printed).cost, was_stopped)
        .map_err(HealError::Fatal)?;
    let mut done = match ran {
        Ok(done) if done.is_truncated => {
            return Err(RoundFailureClass::Flooded.because("it printed more than 4 MB, and was stopped"));
        }
        Ok(done) => done,
        Err(error) if started.elapsed() < limit => return Err(RoundFailureClass::Crashed.because(format!("{error:#}"))),
        Err(_) => {
            // It was the day's time that ran out, not the fixer's.
            if limit < case.settings.timeout.0 {
                budget.time_allowed()?;
            }
            return Err(RoundFailureClass::TimedOut
                .because(format!("it was stopped after {} ([fixer] timeout)", case.settings.timeout)));
        }
    };
    let said = FixerOutput::parse(&done.stdout);
    let quote = |text: &str| shorten(&sandbox.redact(text), 500).into_owned();
    if let Some(cause) = &said.cause {
        bug.note(format!("the fixer names the cause: {}", quote(cause)));
    }
    if let Some(reason) = &said.unfixable {
        return Err(HealError::Hold(format!("the fixer calls it UNFIXABLE: {}", quote(reason))).into());
    }
    if done.status.success() {
        return Ok(());
    }
    (done.stdout, done.stderr) = (sandbox.redact(&done.stdout), sandbox.redact(&done.stderr));
    Err(RoundFailureClass::Crashed.because(format!("it ended with {}\n{}", done.status, done.output_tail()).trim_end()))
}

fn request_json(case: &FixerTask, round: u32, failures: &[Value]) -> Value {
    let bug = &case.bug;
    let public = |one: &TrackedOccurrence| json!({ "key": one.key, "target": one.target, "message": one.message, "excerpt": one.excerpt, "order": one.order });
    let placed = |one: &Occurrence| json!({ "key": one.key, "line": one.line, "column": one.column, "excerpt": one.excerpt, "message": one.message, "fix": one.fix });
    json!({
        "schema": SCHEMA_VERSION, "site": case.site.config.url(), "round": round, "rounds": case.settings.rounds.0,
        "id": bug.id, "title": bug.title(), "page": bug.page, "url": case.url, "rule": bug.rule,
        "summary": case.site.rules.get(&bug.rule).map(|rule| &rule.file.summary),
        "occurrences": case.to_repair.iter().map(public).collect::<Vec<_>>(),
        "document": case.workspace.scope.document,
        "in_document": case.in_source.iter().map(placed).collect::<Vec<_>>(),
        "paths": case.workspace.scope.document.iter().chain(&case.settings.paths.written).collect::<Vec<_>>(),
        "verify": case.settings.verify.as_ref().map(|verify| verify.words()),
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
        let mut said = Self::default();
        for line in stdout.lines().map(str::trim) {
            // Agents that print JSON have their cost and their last message in it.
            let Ok(Value::Object(object)) = serde_json::from_str(line) else {
                said.parse_line(line);
                continue;
            };
            said.add_cost(object.get("total_cost_usd").and_then(Value::as_f64));
            object
                .get("result")
                .and_then(Value::as_str)
                .into_iter()
                .flat_map(str::lines)
                .for_each(|line| said.parse_line(line));
        }
        said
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

    /// A cost never gives budget back.
    fn add_cost(&mut self, cost: Option<f64>) {
        self.cost = (self.cost + cost.filter(|cost| *cost > 0.0).unwrap_or(0.0)).min(MAX_COST);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_that_starts_with_the_word_is_heard() {
        let said =
            FixerOutput::parse("say UNFIXABLE: why\r\nCAUSE: a rename\r\nCOST: $0.25 in all\nCOST: -9\nCOST: NaN\n");
        assert_eq!(said, FixerOutput { unfixable: None, cause: Some("a rename".into()), cost: 0.25 });
        let said = FixerOutput::parse(r#"{"result": "Looked.\nUNFIXABLE: no such page", "total_cost_usd": 1.5}"#);
        assert_eq!(said, FixerOutput { unfixable: Some("no such page".into()), cause: None, cost: 1.5 });
        assert_eq!(FixerOutput::parse("COST: inf").cost, MAX_COST);
    }
}
