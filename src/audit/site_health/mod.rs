//! Tells a site's own defects from an outage, a deploy or a wall. What an unhealthy site shows is no evidence.
//!
//! These checks run before and after the crawl, when no visit is running. During the crawl, the circuit breaker in
//! `crawl_state` watches the site.

pub mod placeholder_pages;
pub mod probe;
pub mod revived_urls;
pub mod sitemap_failure;
pub mod start_page;
pub mod unread_pages;
