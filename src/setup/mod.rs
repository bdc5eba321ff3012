//! Getting a site going: a first config, and a check of everything that a run depends on.

pub mod doctor;
pub mod init;
