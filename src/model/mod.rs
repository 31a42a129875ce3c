//! What tfguard knows: addresses, plans, states, ids, secrets and resource types.
//!
//! These are plain values. Nothing here reads a file or knows how Terraform spells them on a command line.

mod account;
pub mod address;
mod change_id;
mod chart;
mod config;
mod definitions;
mod delta;
mod effect;
pub mod environment;
mod failure;
mod harm;
mod hazard;
mod knowledge;
mod marks;
mod meaning;
mod memory;
mod narrowed;
mod plan;
mod plan_id;
mod purpose;
mod refactoring;
mod reference;
mod release;
mod run_facts;
mod secrets;
mod situation;
mod state;
mod state_document;
mod state_name;
mod strings;
mod texts;
mod trail;
mod tree;
mod unread;
pub mod value;
mod way;

pub use address::{Address, Key, Segment, module_path, parse_module_path, read_escape, segments};
pub use change_id::ChangeId;
pub use chart::{Chart, ChartSigns};
pub use config::{Config, ConfigExpression, Module, ProviderBlock, Provisioner, ResourceBlock, UnreadFile, Variable};
pub use definitions::{Definition, Definitions, Edit, Name, words};
pub use delta::{Delta, DeltaKind, DeltaPlace};
pub use effect::{Effect, Tier};
pub use environment::{is_an_environment, is_short_lived};
pub use failure::Failure;
pub use harm::{Difference, Harm, Keep};
pub use hazard::{Displacement, Hazard, Origin, Reach};
pub use knowledge::{
    CALLER_IDENTITIES, Carry, Condition, Inlining, Maker, Meaning, Pattern, Recipe, Succession, SuccessionPart,
    TypeKnowledge, Watch, When, Whereabouts, all_hold, amount, capacity, elements_of, fill, filled, is_a_label,
    is_derived, is_schedule, successions, values_at,
};
pub use marks::Marks;
pub use meaning::{UNKNOWN, field, gist, holds_an_unknown, is_unknown};
pub use memory::{
    ABSENT, AppliedCode, ApplyOutcome, Attempt, COMMIT_DIGITS, CodeChange, Contents, Dated, Goal, Holdings, Intent,
    Mishap, PendingCode, RecordedApply, Start, StateRecord, Unfinished, UsedApproval, Version, digest, hash_lineage,
    hashed_name, object_mark, resource_mark,
};
pub use narrowed::{LeftOut, Narrowed};
pub use plan::{Change, Counts, Moves, Operation, Plan, Reading, Reason, Unchanged};
pub use plan_id::{PlanId, WholePlan};
pub use purpose::Purpose;
pub use refactoring::{Endpoint, Refactorings, carried};
pub use reference::{Pick, Reference, Referent};
pub use release::Release;
pub use run_facts::{Reader, RunFacts};
pub use secrets::Copies;
pub use situation::{Circumstance, LostState, UndoneWork};
pub use state::{State, StateStamp};
pub use state_document::{Instance, StateDocument, instance_key, resource_name};
pub use state_name::{BINDING_DIGITS, StateName};
pub use strings::{
    counted, hcl_string, hex, in_groups, printable, printable_lines, sha256_hex, shell_path, shell_word, shorten,
    shorten_both, some_of, wildcard_match,
};
pub use texts::{comparable, inside_text, json_document, opened, plain};
pub use trail::{Input, Setting, Trail, TrailLink, has_literal_keys};
pub use tree::{Diff, Presence};
pub use unread::{CHANGES, Outlined, OutlinedAction, UnreadPlan};
pub use value::{
    Step, ValuePath, attribute, attribute_of, attribute_path, children, is_marked, is_same, is_unset, is_within,
    path_text, scalar_text, scalars, to_hcl, without_unset,
};
pub use way::Way;
