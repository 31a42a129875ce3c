//! Turns an assessment into a `Report`, and words what the reader can do next.

mod advice_text;
pub mod blocks;
mod describing;
mod details;
pub mod endings;
mod follow_ups;
pub mod remarks;
mod suggestions;

pub use advice_text::{AdviceText, input_line};
pub use describing::Describing;
pub use endings::assignments;
pub use remarks::{add_data_warning, add_messages, add_quiet_profile, adoption_offer, destroys, move_offer, names};
pub use suggestions::{Call, Suggestions};
