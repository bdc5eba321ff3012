//! Runs the examples that a rule carries.
