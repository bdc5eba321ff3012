//! Getting a site going: a first config, and a check of everything that a run depends on.

pub(crate) mod doctor;
pub(crate) mod init;
pub(crate) mod lychee;
mod site_variables;
