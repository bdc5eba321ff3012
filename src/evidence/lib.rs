//! What is known of a site's pages, and what that says about an address. It does no I/O: the audit, `lint` and the
//! healer bring it their facts.
//!
//! Start at [`moves`] for where a dead address's content went. That searches the [`site_memory`], which has an
//! [`identity`] for each address. To tell a healthy site from an outage, a page is recognised by its [`PageSignature`],
//! and to compare what two machines were shown, by its [`PageSketch`].

mod address_key;
pub mod identity;
pub mod known_pages;
mod language;
pub mod moves;
mod page_signature;
mod page_sketch;
pub mod site_memory;
pub mod slips;
mod text_sketch;
pub mod typos;

pub use self::page_signature::PageSignature;
pub use self::page_sketch::PageSketch;
pub use self::text_sketch::TextSketch;
