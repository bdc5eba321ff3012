//! Why a round's work was not accepted.

use std::fmt;

use serde::Serialize;

use crate::heal::Stop;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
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

impl Class {
    /// Another round would only take as long again.
    pub fn ends_rounds(self) -> bool {
        matches!(self, Self::TimedOut | Self::Flooded)
    }

    /// The work did no harm, so the next round goes on from it.
    pub fn keeps_copy(self) -> bool {
        matches!(self, Self::NoChange | Self::StillThere)
    }

    pub fn because(self, detail: impl Into<String>) -> Rejection {
        Rejection::Failed(Failure { class: self, detail: detail.into() })
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    pub class: Class,
    pub detail: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.class.serialize(&mut *out)?;
        write!(out, ": {}", self.detail)
    }
}

#[derive(Debug)]
pub enum Rejection {
    /// The fixer is told, and may try again.
    Failed(Failure),
    /// Not the fixer's fault, and not for it to mend.
    Stopped(Stop),
}

impl From<Stop> for Rejection {
    fn from(stop: Stop) -> Self {
        Self::Stopped(stop)
    }
}
