//! Tells a site's own defects from an outage, a deploy or a wall. What an unhealthy site shows is no evidence.
//!
//! These checks run before and after the crawl, when no visit is running. During the crawl, the circuit breaker in
//! `crawl_state` watches the site.

pub(crate) mod placeholder_pages;
pub(crate) mod probe;
pub(crate) mod revived_urls;
pub(crate) mod sitemap_failure;
pub(crate) mod start_page;
pub(crate) mod unread_pages;
