//! Every decision that tfguard makes, as pure functions: no files, no environment, no clock and no processes.
//!
//! A plan gives hazards, the policy turns those into a verdict, and `consent::decide` says whether a command may run. The
//! diagnosis and the repairs only explain and propose; they never bear on the verdict.

mod advice;
mod assessment;
mod consent;
pub mod diagnosis;
pub mod digest;
pub mod forgetting;
mod hazard;
pub mod links;
pub mod memory;
pub mod policy;
pub mod readers;
pub mod recovery;
pub mod repair;
mod root_pairs;
pub mod situation;
pub mod skipping;
pub mod snapshots;
pub mod transfers;

pub use advice::{AdoptionOffer, Advice, Offers};
pub use assessment::{Assessment, LostProtection, Rules};
pub use consent::{Answers, Consent, Covers, Decision, OpenWays, Request, decide, open_ways, phrase_for_approval};
#[cfg(test)]
pub use hazard::survey;
pub use hazard::{Difference, Displacement, Harm, Hazard, Keep, Origin, charts};
pub use root_pairs::RootId;
