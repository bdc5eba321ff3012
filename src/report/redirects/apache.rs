//! `--format apache`: mod_rewrite's rules, which mean the same in a virtual host and in any folder's `.htaccess`.
//! mod_alias would not do: it cannot match a query, and it escapes a new address a second time.

use sitemend_heal::redirects::{Redirect, RedirectPlan};

use super::request_pattern::{RequestPattern, literal_regex};
use super::{ServerRule, UNSAFE, destination, escaped};

pub(super) const HEADER: &str = "# Redirects from sitemend. Put them in the virtual host or .htaccess, \
    before any other rewrite rule.\nRewriteEngine On";

pub(super) fn rule(plan: &RedirectPlan, redirect: &Redirect) -> ServerRule {
    let condition = match RequestPattern::of(redirect) {
        RequestPattern::Path(path) => format!("%{{REQUEST_URI}} \"^{}$\"", literal_regex(&path)),
        RequestPattern::AsSent(regex) => format!(r#"%{{THE_REQUEST}} "^\S+\s{regex}\s""#),
    };
    // Both signs would begin a back-reference.
    let to = escaped(destination(plan, redirect), UNSAFE).replace('%', r"\%").replace('$', r"\$");
    // Apache would put a visitor's query after the fragment.
    let keeps_query = redirect.takes_any_query && redirect.to.fragment().is_none();
    let discard = if keeps_query { "" } else { ",QSD" };
    Ok(format!("RewriteCond {condition}\nRewriteRule ^ \"{to}\" [R=301,NE{discard},L]"))
}
