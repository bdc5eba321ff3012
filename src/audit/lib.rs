//! Audits a site: crawls it, runs the rules on each page, and reports what is wrong. It changes nothing on the site.
//!
//! Start at [`Site::audit`], which takes an [`AuditPlan`] and returns an [`AuditResult`]. It has three parts:
//!
//! - The `analyzer` turns one response into a `page_result`. It is immutable, so it runs on all cores at once, and on
//!   other machines too (see [`remote`]).
//! - The `crawl_state` is all that the crawl has learnt. The `crawl_loop` owns it, starts a `visit` task for each
//!   address, and records the value that the task returns. No task touches the state, so it needs no lock.
//! - `build_report` turns the final state into the report. It sends no request.
//!
//! An audit goes through these states:
//!
//! ```text
//!  JOURNEYS    log in, and take the user's journeys in Chrome
//!     |
//!     v
//!  STARTING    robots.txt, the start page, the sitemaps, ----- no start page ----> error
//!     |        the soft-404 probe                        ----- a wall ------------------+
//!     v                                                                                 |
//!  CRAWLING    frontier -> visit -> analyzer -> state    ----- the site stops, ---------+
//!     |   ^        ^                              |            the session ends,        |
//!     |   |        +--------- new links ----------+            or the user interrupts   |
//!     v   | some are queued again                                                       |
//!  DRAINED     1. failing pages get a second chance                                     |
//!     |        2. samples of feeds and Query Loops are drawn                            |
//!     |        3. answers that may be a placeholder's get a second look                 |
//!     |        4. workers' pages that a finding would rest on are read here             |
//!     v                                                                                 |
//!  CONFIRMING  render the pages that seem to lack an anchor, test revived               |
//!     |        addresses, and check that the site is still healthy                      |
//!     v                                                                                 |
//!  REPORTING   withdraw placeholders, build the report, add the journeys <--------------+
//!              and health commands. If the site was not healthy, no link is called dead.
//! ```

mod address_parts;
mod analyzer;
mod build_report;
mod cache;
pub mod clock;
mod context;
mod cpu_pool;
mod crawl_loop;
mod crawl_state;
mod crawled_identities;
mod gone_pages;
mod journey;
mod known_defects;
mod link_moves;
mod link_search;
mod page_anchors;
pub mod page_result;
mod plan;
mod progress_watch;
mod record_log;
pub mod remote;
mod renderer;
mod requests;
mod result;
mod search_visibility;
mod services;
mod site;
mod site_health;
mod soft_404;
mod sources;
mod url_map;
mod visit;

pub use self::cache::PageCache;
pub use self::context::FOLDER_URL;
pub use self::gone_pages::is_notice_of_absence;
pub use self::known_defects::KnownDefects;
pub use self::link_search::LinkSearch;
pub use self::plan::{AuditPlan, UNVERIFIED_DAYS, WatchedPages};
pub use self::progress_watch::{ProgressFigures, ProgressWatch};
pub use self::record_log::RecordLog;
pub use self::remote::worker_side::WorkerPageReader;
pub use self::result::site_failure::{CrawlForbidden, SiteFailure, SiteFailureKind, SiteUnreachable};
pub use self::result::{AuditResult, FailingTarget, PageCoverage, TargetFailure};
pub use self::search_visibility::SearchVisibility;
pub use self::services::{Services, SiteHistory};
pub use self::site::Site;
pub use self::site::guess_check::GuessVerdict;
pub use self::site::spot_checks::{LinkVerdict, PageReadError};
