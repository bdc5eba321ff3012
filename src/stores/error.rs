//! Why a store did not do what it was asked.

use std::fmt::{self, Display};

use sitemend_config::blocking::BlockingTaskFailed;

pub type StoreResult<T> = Result<T, StoreError>;

/// The variant tells the caller whether anything was written, and whether trying again can help.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// Nothing was written: the document has changed since it was read.
    #[error("the document changed since it was read")]
    Conflict,
    /// Nothing was written: someone has the document open. Try later.
    #[error("{0}")]
    Busy(StoreProblem),
    /// Nothing was written, and this document needs a person.
    #[error("{0}")]
    Refused(StoreProblem),
    /// Nothing was written, and no document can be until the set-up is mended: login, plugin, folder.
    #[error("{0}")]
    Setup(StoreProblem),
    /// The store gave no usable answer. After a write, only reading again tells whether it happened.
    #[error("{0}")]
    Unavailable(StoreProblem),
}

/// What a person is told: the cause, and then any help on a line of its own. Neither holds a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoreProblem {
    pub cause: String,
    /// The next step, where one is known.
    pub help: Option<String>,
}

impl StoreProblem {
    fn new(cause: impl Display) -> Self {
        Self { cause: format!("{cause:#}"), help: None }
    }
}

impl Display for StoreProblem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.cause)?;
        self.help.as_ref().map_or(Ok(()), |help| write!(out, "\n{help}"))
    }
}

impl StoreError {
    pub fn busy(cause: impl Display) -> Self {
        Self::Busy(StoreProblem::new(cause))
    }

    pub fn refused(cause: impl Display) -> Self {
        Self::Refused(StoreProblem::new(cause))
    }

    pub fn setup(cause: impl Display) -> Self {
        Self::Setup(StoreProblem::new(cause))
    }

    pub fn unavailable(cause: impl Display) -> Self {
        Self::Unavailable(StoreProblem::new(cause))
    }

    /// Adds a step that a person should take, after any that it names already.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        if let Self::Busy(problem) | Self::Refused(problem) | Self::Setup(problem) | Self::Unavailable(problem) =
            &mut self
        {
            let help = help.into();
            problem.help = Some(match &problem.help {
                Some(earlier) => format!("{earlier}\n{help}"),
                None => help,
            });
        }
        self
    }
}

impl From<BlockingTaskFailed> for StoreError {
    fn from(error: BlockingTaskFailed) -> Self {
        Self::unavailable(anyhow::Error::from(error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_step_of_help_prints_on_a_line_of_its_own() {
        assert_eq!(StoreError::refused("it is old").to_string(), "it is old");
        assert_eq!(
            StoreError::refused("it is old").help("Save it.").help("See here.").to_string(),
            "it is old\nSave it.\nSee here."
        );
    }
}
