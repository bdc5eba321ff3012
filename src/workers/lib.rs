//! Pages read on other machines. A sweep puts them on a JetStream work queue; a worker takes one, asks the sweep for a
//! turn before each request, and acknowledges the job once the sweep has its result.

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
