//! Reads a sweep's pages on other machines. This is the only crate that speaks NATS.
//!
//! The sweep is the coordinator: it puts pages on a JetStream work queue. A worker takes one, asks the coordinator for
//! a permit before each request, so that all machines together keep to a host's limits, and acknowledges the job once
//! the coordinator has the result. Start at [`NatsConnector`] for the sweep's side, and at [`Worker`] for the other.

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
