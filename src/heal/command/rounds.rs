//! The conversation with a fixer: the bug on its stdin, a few kinds of line on its stdout, and another try on failure.

use std::time::Instant;

use serde_json::{Value, json};
use sitemend_base::wording::{count, shorten};
use sitemend_config::process::TimedOut;
use sitemend_ledger::{Bug, Tracked};
use sitemend_rules::findings::{Occurrence, SCHEMA};

use super::budget::Budget;
use super::failure::{Class, Failure, Rejection};
use super::proof::{Case, Proven};
use super::scratch::{Changed, Place};
use crate::Stop;
use crate::results::diff;

const MAX_COST: f64 = 1e12;
const MOST_DIFF_CHARACTERS: usize = 20_000;

/// Runs the fixer until its work passes. Every note goes to `bug`.
pub async fn run(case: &mut Case<'_>, budget: &mut Budget<'_>, bug: &mut Bug) -> Result<(Vec<Changed>, Proven), Stop> {
    let place = case.bench.fresh("work", &[]).await?;
    let (most, mut failures, mut round) = (case.settings.rounds.0, Vec::new(), 0);
    loop {
        round += 1;
        case.bench.sandbox.set("SITEMEND_ROUND", round.to_string());
        let mut changes = Vec::new();
        let judged = async {
            call(case, budget, bug, &place, &request(case, round, &failures)).await?;
            changes = case.bench.changes(&place).await?;
            case.judge(&changes).await
        };
        let failure = match judged.await {
            Ok(proven) => {
                bug.note(format!("round {round}: the fixer's work passed sitemend's checks and `verify`"));
                return Ok((changes, proven));
            }
            Err(Rejection::Stopped(stop)) => return Err(stop),
            Err(Rejection::Failed(failure)) => {
                Failure { detail: case.bench.sandbox.redact(&failure.detail), ..failure }
            }
        };
        bug.note(format!("round {round}: {failure}"));
        if round == most || failure.class.ends_rounds() {
            return Err(Stop::Hold(format!(
                "the fixer did not repair it in {}, and nothing was written. `sitemend bugs retry {}` tries again. Its last failure was {failure}",
                count(round as usize, "round"),
                bug.id
            )));
        }
        let kept = failure.class.keeps_copy();
        if !kept {
            case.bench.fresh("work", &[]).await?;
        }
        let Failure { class, detail } = failure;
        failures
            .push(json!({ "round": round, "class": class, "detail": detail, "diff": diff_of(&changes), "kept": kept }));
    }
}

async fn call(
    case: &Case<'_>,
    budget: &mut Budget<'_>,
    bug: &mut Bug,
    place: &Place,
    request: &Value,
) -> Result<(), Rejection> {
    let (sandbox, limit, started) = (&case.bench.sandbox, budget.reserve()?, Instant::now());
    let ran = sandbox.run(&case.settings.command, place, format!("{request}\n").as_bytes(), limit).await;
    let (printed, was_stopped) = match &ran {
        Ok(done) => (&*done.stdout, done.is_flood),
        Err(error) => error.downcast_ref::<TimedOut>().map_or(("", false), |stopped| (&stopped.stdout, true)),
    };
    budget.settle(started.elapsed(), Said::in_output(printed).cost, was_stopped).map_err(Stop::Fatal)?;
    let mut done = match ran {
        Ok(done) if done.is_flood => return Err(Class::Flooded.because("it printed more than 4 MB, and was stopped")),
        Ok(done) => done,
        Err(error) if started.elapsed() < limit => return Err(Class::Crashed.because(format!("{error:#}"))),
        Err(_) => {
            // It was the day's time that ran out, not the fixer's.
            if limit < case.settings.timeout.0 {
                budget.allowance()?;
            }
            return Err(
                Class::TimedOut.because(format!("it was stopped after {} ([fixer] timeout)", case.settings.timeout))
            );
        }
    };
    let said = Said::in_output(&done.stdout);
    let quote = |text: &str| shorten(&sandbox.redact(text), 500).into_owned();
    if let Some(cause) = &said.cause {
        bug.note(format!("the fixer names the cause: {}", quote(cause)));
    }
    if let Some(reason) = &said.unfixable {
        return Err(Stop::Hold(format!("the fixer calls it UNFIXABLE: {}", quote(reason))).into());
    }
    if done.status.success() {
        return Ok(());
    }
    (done.stdout, done.stderr) = (sandbox.redact(&done.stdout), sandbox.redact(&done.stderr));
    Err(Class::Crashed.because(format!("it ended with {}\n{}", done.status, done.last_words()).trim_end()))
}

fn request(case: &Case, round: u32, failures: &[Value]) -> Value {
    let bug = &case.bug;
    let public = |one: &Tracked| json!({ "key": one.key, "target": one.target, "message": one.message, "excerpt": one.excerpt, "order": one.order });
    let placed = |one: &Occurrence| json!({ "key": one.key, "line": one.line, "column": one.column, "excerpt": one.excerpt, "message": one.message, "fix": one.fix });
    json!({
        "schema": SCHEMA, "site": case.site.config.url(), "round": round, "rounds": case.settings.rounds.0,
        "id": bug.id, "title": bug.title(), "page": bug.page, "url": case.url, "rule": bug.rule,
        "summary": case.site.rules.get(&bug.rule).map(|rule| &rule.file.summary),
        "occurrences": case.wanted.iter().map(public).collect::<Vec<_>>(),
        "document": case.bench.scope.own,
        "in_document": case.in_source.iter().map(placed).collect::<Vec<_>>(),
        "paths": case.bench.scope.own.iter().chain(&case.settings.paths.written).collect::<Vec<_>>(),
        "verify": case.settings.verify.as_ref().map(|verify| verify.words()),
        "failures": failures,
    })
}

fn diff_of(changes: &[Changed]) -> String {
    let of = |changed: &Changed| {
        let before = String::from_utf8_lossy(changed.before.as_deref().unwrap_or_default());
        diff::unified(&before, &String::from_utf8_lossy(&changed.after), &changed.path)
    };
    shorten(&changes.iter().map(of).collect::<String>(), MOST_DIFF_CHARACTERS).into_owned()
}

/// What a fixer says of its run. None of it counts as proof.
#[derive(Debug, Default, PartialEq)]
struct Said {
    unfixable: Option<String>,
    cause: Option<String>,
    cost: f64,
}

impl Said {
    fn in_output(stdout: &str) -> Self {
        let mut said = Self::default();
        for line in stdout.lines().map(str::trim) {
            // Agents that print JSON have their cost and their last message in it.
            let Ok(Value::Object(object)) = serde_json::from_str(line) else {
                said.hear(line);
                continue;
            };
            said.charge(object.get("total_cost_usd").and_then(Value::as_f64));
            object
                .get("result")
                .and_then(Value::as_str)
                .into_iter()
                .flat_map(str::lines)
                .for_each(|line| said.hear(line));
        }
        said
    }

    fn hear(&mut self, line: &str) {
        match line.trim().split_once(':').map(|(word, rest)| (word, rest.trim())) {
            Some(("UNFIXABLE", reason)) => self.unfixable = Some(reason.into()),
            Some(("CAUSE", cause)) => self.cause = Some(cause.into()),
            Some(("COST", cost)) => {
                let number = cost.trim_start_matches(['$', '€', '£']).split_whitespace().next();
                self.charge(number.and_then(|number| number.replace(',', ".").parse().ok()));
            }
            _ => {}
        }
    }

    /// A cost never gives budget back.
    fn charge(&mut self, cost: Option<f64>) {
        self.cost = (self.cost + cost.filter(|cost| *cost > 0.0).unwrap_or(0.0)).min(MAX_COST);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_that_starts_with_the_word_is_heard() {
        let said =
            Said::in_output("say UNFIXABLE: why\r\nCAUSE: a rename\r\nCOST: $0.25 in all\nCOST: -9\nCOST: NaN\n");
        assert_eq!(said, Said { unfixable: None, cause: Some("a rename".into()), cost: 0.25 });
        let said = Said::in_output(r#"{"result": "Looked.\nUNFIXABLE: no such page", "total_cost_usd": 1.5}"#);
        assert_eq!(said, Said { unfixable: Some("no such page".into()), cause: None, cost: 1.5 });
        assert_eq!(Said::in_output("COST: inf").cost, MAX_COST);
    }
}
