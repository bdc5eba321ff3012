//! Reads a sweep's pages on other machines. This is the only crate that speaks NATS.
//!
//! The sweep is the coordinator: it puts pages on a JetStream work queue. A worker takes one, asks the coordinator for
//! a permit before each request, so that all machines together keep to a host's limits, and acknowledges the job once
//! the coordinator has the result. Start at [`NatsConnector`] for the sweep's side, and at [`Worker`] for the other.
//!
//! Faults are met in these ways:
//!
//! | fault | what happens |
//! | --- | --- |
//! | a worker gets SIGTERM | it finishes its pages and exits with 0 |
//! | a worker dies | JetStream gives its jobs to another after 15 seconds; its turns at the gates run out after 10 |
//! | NATS restarts, with or without its store | both sides reconnect. Pages that were loading are read again from the start |
//! | no worker answers for `wait`, none returns a page for 10 minutes, or one refuses the sweep | the sweep exits with 2 and files nothing, unless `fallback` is on |
//! | only the sweep loses NATS, for less than `wait` | it queues its open jobs again when it is back |
//! | a worker has no Chrome, cannot reach the site, or is shown another start page | the sweep reads those pages, and the report says why |
//! | a page fails 5 deliveries, or has no result in 10 minutes | the sweep reads it |
//! | the sweep dies | workers drop its jobs, and close its Chrome after 30 idle seconds |
//!
//! A result larger than the server's `max_payload` travels in parts.
//!
//! A job is one page's address. The worker gets the rules and their settings from the sweep, your own rule files
//! included, and sends back the page's findings, links and anchors.

mod connection;
mod coordinator_client;
mod coordinator_service;
mod dispatcher;
mod job_queue;
mod protocol;
mod secret_grants;
mod worker;
mod worker_config;

pub use self::connection::NatsConnection;
pub use self::dispatcher::NatsConnector;
pub use self::secret_grants::SecretGrant;
pub use self::worker::Worker;
