//! All that tfguard says and asks: reports, suggested commands, prompts and progress.
//!
//! It decides nothing. What to advise and which ways are open come from the engine as data, and are only worded here.

mod approval;
pub mod closing_note;
mod console;
pub mod dialogue;
mod progress;
mod report;
mod review;

pub use approval::Question;
#[cfg(test)]
pub use console::Screen;
pub use console::{Console, Person, Terminal, wants_colour};
pub use dialogue::Reply;
pub use progress::{in_parallel, while_showing};
pub use report::{
    CheckedTarget, Commands, Describing, Detail, Menu, Report, SinceBackup, Style, assignments, blocked_by_rules,
    candidate_question, causes, disagreement, endings, events, failure_text, fleet, fleet_summary, grouped, history,
    joined, json, markdown, menu, paragraph, remarks, repair, staging, summary, text, transfers,
};
#[cfg(test)]
pub use report::{evidence_text, objects, render};
