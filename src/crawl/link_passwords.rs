//! The passwords that the site's links carry. Every address outside a request has a mask in their place.
//!
//! A link such as `https://ann:secret@example.org/` is checked with its password. Reports, notices, diffs, the ledger
//! and the cache show it as `https://ann:REDACTED@example.org/`, and `--target` takes either form. Only an undo record,
//! which must restore a document exactly, has the password, and so does an export of that record. A worker never passes
//! one on, so a link that only a worker has seen is checked without its login, and is unverified if the host asks for
//! one.
//!
//! A password inside another address's query, as in `/go?to=https://ann:secret@example.org/`, is part of the address
//! that is requested. It can appear in reports and in the state folder.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use sitemend_base::url_passwords::MASK;
use sitemend_base::{locked, url_passwords};
use url::{Origin, Url};

use crate::Crawler;

/// The passwords by origin and user name. They live in memory only.
pub(super) type LinkPasswords = Arc<Mutex<FxHashMap<(Origin, String), String>>>;

impl Crawler {
    /// Keeps the passwords of these addresses for the requests to their masked forms.
    pub fn learn_passwords(&self, exact: &[Url]) {
        for url in exact {
            if let Some(password) = url.password() {
                locked(&self.link_passwords).insert((url.origin(), url.username().into()), password.into());
            }
        }
    }

    /// Masks the password in an address that a server named.
    pub(super) fn hide_password(&self, url: &mut Url) {
        self.learn_passwords(url_passwords::take(url).as_slice());
    }

    /// Returns what to request for a masked address. If its password is not known, it is requested with no login, as a
    /// browser does at first: a wrong password could lock the account.
    pub(super) fn unmasked(&self, url: &Url) -> Option<Url> {
        url.password().filter(|password| *password == MASK)?;
        let password = locked(&self.link_passwords).get(&(url.origin(), url.username().into())).cloned();
        let mut exact = url.clone();
        exact.set_password(password.as_deref()).ok()?;
        if password.is_none() {
            exact.set_username("").ok()?;
        }
        Some(exact)
    }
}
