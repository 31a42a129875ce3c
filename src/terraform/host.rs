//! Everything that a command reaches outside itself. The entry points make one `Host` and pass it down.

use std::fmt::Display;

use anyhow::Result;
use jiff::Timestamp;

use crate::model::printable_lines;
use crate::platform::{Console, Context, Store};
use crate::terraform::runner::Runner;

#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub context: &'a Context,
    pub store: &'a Store,
    pub runner: &'a dyn Runner,
    pub console: &'a dyn Console,
}

impl Host<'_> {
    pub fn now(self) -> Timestamp {
        self.context.clock.now()
    }
    /// Prints a message or an error with all its causes, on stderr.
    pub fn note(self, text: impl Display) {
        self.console
            .say(&format!("tfguard: {}", printable_lines(&format!("{text:#}"))));
    }

    /// Prints a message that is a command's result, on stdout.
    pub fn tell(self, text: impl Display) -> Result<()> {
        self.console.print_prose(&printable_lines(&text.to_string()))
    }

    /// Asks a yes-or-no question. Returns false if nobody can be asked.
    pub fn agrees(self, question: impl Display) -> Result<bool> {
        self.console.person().map_or(Ok(false), |person| {
            person.agrees(&printable_lines(&question.to_string()))
        })
    }
}
