//! What an agent may read of the store, and may have written to it.
//!
//! An agent proposes as a fixer does, and has none of a person's authority. It cannot approve, remove a link on its own
//! say, overrule an "ignore" or an undo, or establish that a page has moved.

mod documents;
mod writes;

pub use self::documents::{document_of_page, documents_of_bug};
pub use self::writes::{AddressChoice, AgentRun};
pub use crate::anchored_edit::{AnchoredEdit, DocumentText};
pub use crate::confinement::Confinement;
pub use crate::lanes::{AgentEdit, FixerSession, FixerToolServer};
