//! Noting an attempt before the hand-over, and settling it by a later reading of the state.

mod noting;
mod settling;

pub use noting::{Applying, PlannedState, add_attempt, describe_attempt};
pub use settling::{ReadingRun, settle, settle_at_once, settle_unread, spend_unconfirmed};
