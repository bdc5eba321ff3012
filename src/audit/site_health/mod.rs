//! Tells a site's own defects from an outage, a deploy or a wall. What an unhealthy site shows is no evidence.
//!
//! These checks run before and after the crawl, when no visit is running. During the crawl, the circuit breaker in
//! `crawl_state` watches the site.
//!
//! A run fails in these cases:
//!
//! | the site | how sitemend tells |
//! | --- | --- |
//! | goes down during the run | The start page fails, or is no longer HTML, when it is asked for again: after 8 failures in a row, and at the end of every run. Or most of up to 8 pages that the run has read fail at its end. |
//! | turns the crawler away | 5 challenges or 429s in a row, or a start page that begins to refuse. |
//! | shows a maintenance page or a wall, with 200 or behind a redirect | At the start or the end of the run, the start page has changed and most other pages show it too, or unknown addresses have stopped answering 404 and show a page like it. Or it is a short page with no link to the site, which any address shows or which announces maintenance. Or the start page and any address redirect to a login. |
//! | has lost most of its pages | Most of its known pages, and at least 5, cannot be read. That includes a page that is no longer HTML, or that redirects to another site with 302 or 307. |
//! | has lost a section | At least 10 of its linked addresses have died, and they are over 20% of the targets that were alive at the last sweep. |
//! | has a failing sitemap | It answers 5xx, 429 or not at all. Or the last sweep read it, and it is now missing, broken or empty. |
//!
//! *Known pages* are those that the sitemap lists and those that the last sweep read. A page that is only linked counts
//! if it times out or answers 502 to 504. If it answers 404 or 500, that is a finding, so a site with many old dead
//! links is healthy. Linked pages that refuse the crawler count from 10 on, but 401 and 403 are taken for a members'
//! area of any size once 5 other pages can be read.
//!
//! A redesigned site is healthy too, as is a single-page app, and a site of one page that answers for every address and
//! links to itself. A site whose pages all *become* the shell of an app looks like one behind a wall, and has to be
//! accepted once.
//!
//! When as many links to *other hosts* die at once, the sweep does not fail. It reports them, but they get no strike,
//! and dead-link repairs stop until they are back or accepted.
//!
//! If there is no start page to begin with, the run prints only an error and exits 2. An `--output` file is still
//! replaced, by a report that says why the run failed. A run that `--max-pages` or a trap cut short has not failed.

pub(crate) mod placeholder_pages;
pub(crate) mod probe;
pub(crate) mod revived_urls;
pub(crate) mod sitemap_failure;
pub(crate) mod start_page;
pub(crate) mod unread_pages;
