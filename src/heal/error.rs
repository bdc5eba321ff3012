//! Why work on a bug stopped. A dry run and a pending review are not errors: see `write_gate::GateOutcome`.

use std::fmt::Display;

use anyhow::{Result, bail};
use jiff::Timestamp;
use sitemend_base::error::UserError;
use sitemend_stores::StoreError;

use crate::site_health::UnhealthySite;

pub(crate) type HealResult<T> = Result<T, HealError>;

/// Why the write gate or a lane went no further with a bug. The variant decides the bug's status.
#[derive(Debug)]
pub(crate) enum HealError {
    /// The bug needs a person.
    Hold(Explanation),
    /// The bug may be repairable later, from the given time if one is known.
    Wait(Explanation, Option<Timestamp>),
    /// The site or its store gave no usable answer.
    Unavailable(String),
    /// The site as a whole is in trouble, so nothing that it shows is evidence.
    Unhealthy(UnhealthySite),
    /// Someone else changed the document first.
    Conflict,
    /// The run must end, as no other bug would fare better.
    Fatal(anyhow::Error),
}

impl HealError {
    pub(crate) fn hold(cause: impl Display, help: impl Into<String>) -> Self {
        Self::Hold(Explanation::new(cause, help))
    }

    pub(crate) fn wait(cause: impl Into<Explanation>) -> Self {
        Self::Wait(cause.into(), None)
    }

    pub(crate) fn unavailable(cause: impl Display) -> Self {
        Self::Unavailable(format!("{cause:#}"))
    }

    /// Words the error for a caller who has no bug to put it on.
    pub(crate) fn reason(&self) -> String {
        match self {
            Self::Hold(why) | Self::Wait(why, _) => why.to_string(),
            Self::Unavailable(why) => why.clone(),
            Self::Unhealthy(why) => why.to_string(),
            Self::Conflict => "someone else has changed the document. Read it again".into(),
            Self::Fatal(error) => format!("{error:#}"),
        }
    }

    /// Fails if the error concerns the whole run, and not only one bug.
    pub(crate) fn ensure_run_can_continue(self) -> Result<()> {
        match self {
            Self::Unhealthy(why) => {
                let cause = format!("the run stopped, as {}", why.to_string().trim_end_matches('.'));
                let help = "No bug was closed on what it showed. Run `sitemend heal` again once the site is back.";
                bail!(UserError::new(cause, help))
            }
            Self::Fatal(error) => Err(error),
            _ => Ok(()),
        }
    }
}

/// Why one occurrence is not repaired now. The other occurrences of its bug may still be.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub(crate) enum RepairObstacle {
    Hold(Explanation),
    Wait(Explanation, Option<Timestamp>),
}

impl RepairObstacle {
    pub(crate) fn hold(cause: impl Display, help: impl Into<String>) -> Self {
        Self::Hold(Explanation::new(cause, help))
    }

    pub(crate) fn wait(cause: impl Into<Explanation>) -> Self {
        Self::Wait(cause.into(), None)
    }
}

/// What a person is told about a bug that is held or waits. It prints as the cause, and then the help.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{cause}{}{help}", if help.is_empty() { "" } else { separator })]
pub(crate) struct Explanation {
    cause: String,
    /// The next step. It is empty where none is known.
    help: String,
    separator: &'static str,
}

impl Explanation {
    /// Creates an explanation whose help is the next sentence.
    pub(crate) fn new(cause: impl Display, help: impl Into<String>) -> Self {
        Self { cause: format!("{cause:#}"), help: help.into(), separator: ". " }
    }

    /// Creates an explanation whose help starts a new line, such as a command to copy.
    pub(crate) fn on_two_lines(cause: impl Display, help: impl Into<String>) -> Self {
        Self { separator: ".\n", ..Self::new(cause, help) }
    }

    /// Creates an explanation that prints as the error does.
    pub(crate) fn of(error: UserError) -> Self {
        Self { separator: "\n", ..Self::new(error.cause, error.help) }
    }

    /// Adds a further step, on a line of its own.
    pub(crate) fn and(self, step: String) -> Self {
        if self.help.is_empty() {
            return Self { help: step, separator: ".\n", ..self };
        }
        Self { help: format!("{}\n{step}", self.help), ..self }
    }

    /// Puts `context` and a colon before the cause.
    pub(crate) fn context(self, context: impl Display) -> Self {
        Self { cause: format!("{context}: {}", self.cause), ..self }
    }
}

impl<Cause: Into<String>> From<Cause> for Explanation {
    fn from(cause: Cause) -> Self {
        Self { cause: cause.into(), help: String::new(), separator: "" }
    }
}

impl From<RepairObstacle> for HealError {
    fn from(obstacle: RepairObstacle) -> Self {
        match obstacle {
            RepairObstacle::Hold(why) => Self::Hold(why),
            RepairObstacle::Wait(why, until) => Self::Wait(why, until),
        }
    }
}

impl From<anyhow::Error> for HealError {
    fn from(error: anyhow::Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<StoreError> for HealError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Conflict => Self::Conflict,
            StoreError::Busy(problem) => Self::wait(Explanation::of(problem)),
            StoreError::Refused(problem) => Self::Hold(Explanation::of(problem)),
            StoreError::Unavailable(problem) => Self::unavailable(problem),
            StoreError::Setup(_) => Self::Fatal(error.into()),
        }
    }
}
