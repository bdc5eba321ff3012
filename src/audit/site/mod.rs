pub mod health_commands;
pub mod journey_results;
pub mod shared_limits;
pub mod spot_checks;
pub mod start;
