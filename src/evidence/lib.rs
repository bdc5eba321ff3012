//! What is known of a site's pages, and what that says about an address. It does no I/O: the audit, `lint` and the
//! healer bring it their facts.

pub mod known_pages;
