//! Reads HCL sources, and follows what their values are made from.

mod config_json;
mod definitions;
mod file_roles;
pub mod hcl;
mod inputs;
pub mod sources;

pub use definitions::{Definition, Definitions, Edit, Name, leaves, literals_in};
pub use file_roles::{FileRole, add_file, place};
pub use hcl::{Argument, Block, Body, Expression};
pub use inputs::{CheckedOutCode, Inputs};
#[cfg(test)]
pub use sources::variable_file_values;
pub use sources::{ModuleRecord, SourceFile, is_source_file, parse_file};
