//! This module assesses a plan. It puts the verdict together with the causes, and has the words and the advice for each
//! cause.

pub mod adoption;
mod advice;
mod assessment;
pub mod causes;
mod deletion_notes;
mod harms;
mod links;
pub mod objects;

pub use adoption::Adoption;
pub use advice::{AdoptionOffer, Advice};
pub use assessment::{Assessment, ReadPlan};
pub use causes::input_name;
pub use harms::{consequence, hazard_lines, ways_to_keep};
pub use links::{Link, Links};
