//! Turns an audit's findings into bugs, and repairs them. This is the only crate that decides to change a site.
//!
//! - [`sweep`] audits the site and files bugs in the ledger. It never writes content.
//! - [`heal`] sends each bug to a lane, which proposes a repair. Start in `healer/mod.rs`.
//! - `write_gate` decides what may be written, writes it, checks it and rolls it back. Its docs have the state diagram.
//! - [`undo`], [`replace`] and [`manual_actions`] carry out what a person asks for, and [`agent`] what an agent may.
//! - [`candidates`] puts a link's possible addresses to a person, and [`redirects`] turns known moves into a server's.
//! - [`lint`] checks drafts before they are published, and [`prevention`] proposes such checks.
//!
//! Imports run one way: `healer` uses `lanes`, and both use `write_gate`, which knows no lane.

mod addresses;
pub mod agent;
mod anchored_edit;
mod archive;
mod bug_page;
pub mod candidates;
pub mod configured_moves;
mod confinement;
mod document_change;
mod error;
mod generator_links;
pub mod generator_redirects;
mod healer;
mod lanes;
mod link_orders;
mod linked_fragments;
pub mod lint;
pub mod manual_actions;
mod moves;
mod places;
pub mod prevention;
mod public_text;
mod recorded_moves;
pub mod redirects;
mod removed_links;
pub mod replace;
pub mod results;
mod site_health;
pub mod source_lines;
mod source_parsing;
mod store_leads;
pub mod sweep;
mod target_order;
pub mod undo;
mod user_hooks;
pub mod visible_edits;
mod write_gate;

pub use self::healer::{AbortedRun, HealRequest, LinkTasksByPage, has_due_restorations, heal, heal_with_store};
pub use self::link_orders::LinkOrders;
