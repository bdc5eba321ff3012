//! What is known of a site's pages, and what that says about an address. It does no I/O: the audit, `lint` and the
//! healer bring it their facts.
//!
//! Start at [`near_match`] for what a dead address may have been meant for. A page is recognised by its
//! [`PageSignature`] when it must be the same, and by its [`PageSketch`] when it need only be alike.

pub mod known_pages;
pub mod near_match;
mod page_signature;
mod page_sketch;
pub mod slips;
mod text_sketch;

pub use self::page_signature::PageSignature;
pub use self::page_sketch::PageSketch;
pub use self::text_sketch::TextSketch;
