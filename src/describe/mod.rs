//! This module turns an assessment into a `Report`, and puts into words what the reader can do next.

mod advice_text;
mod describing;
mod details;
pub mod endings;
mod follow_ups;
pub mod losses;
pub mod remarks;
mod suggestions;

pub use advice_text::{AdviceText, input_line};
pub use describing::Describing;
pub use endings::{Ending, approval_id, assignments};
pub use remarks::{add_data_warning, add_messages, destroys};
pub use suggestions::{Call, Suggestions, for_its_reader};
