//! Compares an object's old values with its new ones, and words the differences without showing a secret.

mod delta;
mod edit;
mod edits;
mod lookups;
mod meaning;
mod spelling;
mod texts;
mod tree;
mod wording;

pub use delta::{Delta, DeltaKind, DeltaPlace};
pub use edit::{Unasked, ValueEdit};
pub use edits::edits_of;
pub use meaning::{UNKNOWN, field, gist, holds_an_unknown, is_unknown};
pub use texts::{comparable, json_document, opened, plain};
pub use tree::{Diff, Presence};
pub use wording::Wording;
