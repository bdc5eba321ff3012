//! A person's decisions on the addresses that a link may have been meant for.
//!
//! [`CandidateOffer::group`] gives the questions, and [`OfferPreview::read`] the words by which to answer one.
//! [`accept_first`] and [`carry_out`] turn the answers into orders for one run, which the write gate judges as ever.

mod accept;
mod offers;
mod preview;
mod skipped;

pub use self::accept::{AcceptReport, LinkChoice, OfferDecision, accept_first, carry_out, open_offers};
pub(crate) use self::offers::candidate_shown_as;
pub use self::offers::{CandidateOffer, OfferedLink, has_offer, is_removable};
pub use self::preview::OfferPreview;
pub use self::skipped::{SkipReason, SkippedLink};
