//! Values in, strings out. Whatever came from a user passes through `page` or a JSON encoder on its way.

mod advice;
mod causes;
pub mod fleet;
pub mod json;
pub mod markdown;
pub mod objects;
mod page;
pub mod repair;
pub mod text;
pub mod ways;

/// The commands that a report suggests, ready to paste. `None` where there is no directory to run them in.
#[derive(Debug, Default)]
pub struct Commands {
    /// `terraform`, with its `-chdir`.
    pub program: Option<String>,
    pub apply: Option<String>,
    pub fix: Option<String>,
    pub full_list: Option<String>,
}
