//! Why a round's work was not accepted.

use std::fmt;

use serde::Serialize;
use sitemend_base::wording::shorten;
use sitemend_rules::findings::Occurrence;

use crate::Stop;
use crate::gate::guards::Breach;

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

impl Rejection {
    /// What the gate would say of the file, told to the fixer while it can still try again.
    pub fn for_breach(path: &str, breach: Breach) -> Self {
        match breach {
            Breach::Code(why) => Class::ForbiddenChange.because(format!("{path}: {why}")),
            Breach::Loss(why) => Class::ContentDeleted.because(format!("{path}: {why}")),
            Breach::NewFinding(rule, found) => Class::NewFinding.because(format!("{rule}: {}", describe(path, &found))),
        }
    }
}

pub fn describe(place: &str, found: &Occurrence) -> String {
    format!("{place}:{}: {}: {}", found.line, shorten(&found.key, 200), found.message)
}

impl From<Stop> for Rejection {
    fn from(stop: Stop) -> Self {
        Self::Stopped(stop)
    }
}
