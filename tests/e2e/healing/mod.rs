//! The ledger, the sweep and the healer, through the binary.

mod built_folder;
mod bulk_actions;
mod changes;
mod dead_links;
mod false_repairs;
mod filing_bugs;
mod former_hosts;
mod hugo;
mod kills_and_races;
mod lanes;
mod ledger_faults;
mod mixed_content;
mod moved_links;
mod moved_pages;
mod other_hosts;
mod post_lane;
mod public_page_check;
mod replace;
mod restored_links;
mod resumed_sweep;
mod silenced;
mod site_wide_output;
mod slips;
mod sweep_cache;
mod undo;
pub(crate) mod wordpress;
mod wordpress_moves;
