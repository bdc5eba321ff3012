//! `--format nginx`: directives for a `server` block.

use percent_encoding::AsciiSet;
use sitemend_heal::redirects::{Redirect, RedirectPlan};

use super::request_pattern::RequestPattern;
use super::{ServerRule, UNSAFE, destination, escaped};

pub(super) const HEADER: &str = "# Redirects from sitemend. Include them in the site's server block.";
/// nginx has no way to write a `$` that is not a variable.
const UNSAFE_IN_RETURN: &AsciiSet = &UNSAFE.add(b'$');

pub(super) fn rule(plan: &RedirectPlan, redirect: &Redirect) -> ServerRule {
    let mut to = escaped(destination(plan, redirect), UNSAFE_IN_RETURN);
    if redirect.takes_any_query && redirect.to.query().is_none() {
        to.insert_str(to.find('#').unwrap_or(to.len()), "$is_args$args");
    }
    Ok(match RequestPattern::of(redirect) {
        RequestPattern::Path(path) => {
            let path = path.replace('\\', r"\\").replace('"', "\\\"");
            format!("location = \"{path}\" {{ return 301 \"{to}\"; }}")
        }
        RequestPattern::AsSent(regex) => format!("if ($request_uri ~ \"^{regex}$\") {{ return 301 \"{to}\"; }}"),
    })
}
