//! Detects that a plan comes from old code, and so undoes newer work.
//!
//! For example, a colleague has added a table and applied it, and a checkout without that commit plans to delete it.

mod checkout;
mod newer;
mod pending;
mod recorded;
mod stale;
mod values;

pub use checkout::Checkout;
