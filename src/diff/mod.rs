//! Compares an object's old values with its new ones, and words the differences without showing a secret.

mod delta;
mod meaning;
mod texts;
mod tree;
mod wording;

pub use delta::{Delta, DeltaKind, DeltaPlace};
pub use meaning::{UNKNOWN, field, gist, holds_an_unknown, is_unknown};
pub use texts::{comparable, inside_text, json_document, opened, plain};
pub use tree::{Diff, Presence};
pub use wording::Wording;
