//! Credentials in a crawl: a password in a link stays secret, and a crawl that is logged in does not act.

mod passwords;
mod session;
