//! Why the work of one round of a fixer was not accepted.

use std::fmt;

use serde::Serialize;
use sitemend_base::wording::shorten;
use sitemend_rules::findings::Occurrence;

use crate::error::HealError;
use crate::write_gate::policy::content_guards::GuardViolation;

pub(super) type RoundResult<T> = Result<T, FixerRejection>;

/// The kinds of failure, as the fixer is told of them in its next request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum RoundFailureClass {
    Crashed,
    TimedOut,
    Flooded,
    NoChange,
    ForbiddenChange,
    SecretAdded,
    ContentDeleted,
    StillThere,
    NewFinding,
    VerifyFailed,
}

impl RoundFailureClass {
    /// Whether to give up, as another round would only take as long again.
    pub(crate) fn ends_rounds(self) -> bool {
        matches!(self, Self::TimedOut | Self::Flooded)
    }

    /// Whether the work did no harm, so that the next round goes on from it.
    pub(crate) fn keeps_copy(self) -> bool {
        matches!(self, Self::NoChange | Self::StillThere)
    }

    /// Says what an edit must be like to pass.
    fn advice(self) -> &'static str {
        match self {
            Self::NoChange | Self::StillThere => {
                "An edit passes if it repairs one of the bug's defects in every place that this document has it"
            }
            Self::ContentDeleted => {
                "An edit passes if it changes only the defect, and keeps the other words, links, images and ids"
            }
            Self::NewFinding => {
                "An edit passes if no rule finds anything new, and each new link answers 200. Try it with lint_draft and check_link"
            }
            Self::SecretAdded => "An edit passes if it adds no key, token or password",
            _ => {
                "An edit passes if it adds no script, frame or form, and leaves the page's status, date and address alone"
            }
        }
    }

    pub(super) fn because(self, detail: impl Into<String>) -> FixerRejection {
        FixerRejection::Failed(RoundFailure { class: self, detail: detail.into() })
    }
}

#[derive(Debug)]
pub(super) struct RoundFailure {
    pub class: RoundFailureClass,
    pub detail: String,
}

impl fmt::Display for RoundFailure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.class.serialize(&mut *out)?;
        write!(out, ": {}", self.detail)
    }
}

#[derive(Debug)]
pub(super) enum FixerRejection {
    /// The fixer is told, and may try again.
    Failed(RoundFailure),
    /// The trouble is not the fixer's fault, and not for it to mend.
    Stopped(HealError),
}

impl FixerRejection {
    /// Words the rejection for an agent, which is told at once and has no next round.
    pub(crate) fn for_agent(self) -> HealError {
        match self {
            Self::Failed(failure) => HealError::hold(&failure, failure.class.advice()),
            Self::Stopped(error) => error,
        }
    }

    /// Tells the fixer what the gate would say of the file, while it can still try again.
    pub(crate) fn for_violation(path: &str, violation: GuardViolation) -> Self {
        match violation {
            GuardViolation::Code(why) => RoundFailureClass::ForbiddenChange.because(format!("{path}: {why}")),
            GuardViolation::Loss(why) => RoundFailureClass::ContentDeleted.because(format!("{path}: {why}")),
            GuardViolation::NewFinding(rule, found) => {
                RoundFailureClass::NewFinding.because(format!("{rule}: {}", describe_occurrence(path, &found)))
            }
        }
    }
}

pub(crate) fn describe_occurrence(file: &str, found: &Occurrence) -> String {
    format!("{file}:{}: {}: {}", found.line, shorten(&found.key, 200), found.message)
}

impl From<HealError> for FixerRejection {
    fn from(error: HealError) -> Self {
        Self::Stopped(error)
    }
}

impl From<anyhow::Error> for FixerRejection {
    fn from(error: anyhow::Error) -> Self {
        Self::Stopped(HealError::Fatal(error))
    }
}
