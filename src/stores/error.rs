//! Why a store did not do what it was asked.

use std::fmt::Display;

use sitemend_base::error::UserError;
use sitemend_config::blocking_task::BlockingTaskFailed;

pub type StoreResult<T> = Result<T, StoreError>;

/// The variant tells the caller whether anything was written, and whether trying again can help. No text holds a secret.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// Nothing was written: the document has changed since it was read.
    #[error("the document changed since it was read")]
    Conflict,
    /// Nothing was written: someone has the document open. Try later.
    #[error("{0}")]
    Busy(UserError),
    /// Nothing was written, and this document needs a person.
    #[error("{0}")]
    Refused(UserError),
    /// Nothing was written, and no document can be until the set-up is mended: login, plugin, folder.
    #[error("{0}")]
    Setup(UserError),
    /// The store gave no usable answer. After a write, only reading again tells whether it happened.
    #[error("{0}")]
    Unavailable(UserError),
}

impl StoreError {
    pub fn busy(cause: impl Display) -> Self {
        Self::Busy(UserError::new(cause, ""))
    }

    pub fn refused(cause: impl Display) -> Self {
        Self::Refused(UserError::new(cause, ""))
    }

    pub fn setup(cause: impl Display) -> Self {
        Self::Setup(UserError::new(cause, ""))
    }

    pub fn unavailable(cause: impl Display) -> Self {
        Self::Unavailable(UserError::new(cause, ""))
    }

    /// Adds a step that a person should take, after any that it names already.
    pub fn help(mut self, help: impl Display) -> Self {
        if let Self::Busy(error) | Self::Refused(error) | Self::Setup(error) | Self::Unavailable(error) = &mut self {
            let separator = if error.help.is_empty() { "" } else { "\n" };
            error.help = format!("{}{separator}{help}", error.help).into();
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
