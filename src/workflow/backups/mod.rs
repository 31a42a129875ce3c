//! Everything about backups that has an order: taking one, listing them, writing a state and restoring one.

pub mod list;
pub mod on_request;
pub mod restore;
pub mod take;
pub mod transaction;
