//! What is known of each resource type.

pub mod attributes;
pub mod catalog;
