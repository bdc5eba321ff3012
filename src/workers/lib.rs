//! Pages read on other machines. A sweep puts them on a JetStream work queue; a worker takes one, asks the sweep for a
//! turn before each request, and acknowledges the job once the sweep has its result.

mod brief;
mod caller;
mod desk;
mod dispatcher;
mod link;
mod protocol;
mod queue;
mod secrets;
mod worker;

pub use self::dispatcher::NatsConnector;
pub use self::link::Link;
pub use self::secrets::Grant;
pub use self::worker::Worker;
