//! Errors that tell the user what to do next.

use std::borrow::Cow;
use std::fmt::Display;

/// A failure that the user can mend. It prints as the cause, and then the help on a line of its own.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}{}{help}", if help.is_empty() { "" } else { "\n" })]
pub struct UserError {
    pub cause: String,
    /// The next step. It is empty where the cause says all.
    pub help: Cow<'static, str>,
}

impl UserError {
    pub fn new(cause: impl Display, help: impl Into<Cow<'static, str>>) -> Self {
        Self { cause: format!("{cause:#}"), help: help.into() }
    }
}

impl From<String> for UserError {
    fn from(cause: String) -> Self {
        Self::new(cause, "")
    }
}

impl From<&str> for UserError {
    fn from(cause: &str) -> Self {
        Self::new(cause, "")
    }
}
