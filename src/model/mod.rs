//! The words that every other folder uses: addresses, values, the configuration, and what is known of each resource type.
//!
//! These are plain values. Nothing here reads a file or imports another folder.

pub mod address;
mod config;
pub mod environment;
mod failure;
mod purpose;
mod refactoring;
mod reference;
mod secrets;
mod strings;
mod trail;
mod types;
pub mod value;

pub use address::{Address, Key, Segment, module_path, parse_module_path, read_escape, segments};
pub use config::{
    Config, ConfigExpression, Module, ModuleRename, ProviderBlock, Provisioner, ResourceBlock, UnreadFile, Variable,
};
pub use environment::{is_an_environment, is_short_lived};
pub use failure::Failure;
pub use purpose::Purpose;
pub use refactoring::{Endpoint, Refactorings, carried};
pub use reference::{Pick, Reference, Referent};
pub use secrets::{Copies, Secrets};
pub use strings::{
    counted, hcl_string, hex, in_groups, printable, printable_lines, sha256_hex, shell_path, shell_word, shorten,
    shorten_both, some_of, wildcard_match, wrap_words,
};
pub use trail::{Input, Setting, Trail, TrailLink, has_literal_keys};
pub use types::{
    CALLER_IDENTITIES, Carry, Condition, Inlining, Meaning, Pattern, Succession, SuccessionPart, TypeKnowledge,
    Whereabouts, all_hold, amount, conditions, elements_of, fill, is_a_label, is_derived, is_path, is_schedule, rows,
    successions, values_at,
};
pub use value::{
    Step, ValuePath, attribute, attribute_of, attribute_path, children, is_marked, is_same, is_unset, is_within,
    path_text, scalar_text, scalars, to_hcl, without_unset, yaml_document,
};
