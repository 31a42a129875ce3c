//! One run of `fix`: what the user has asked for, and how it talks to them.

use std::fmt::Display;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;

use crate::diagnosis::{StatedImport, StatedMove};
use crate::platform::Person;
use crate::terraform::Host;

#[derive(Default)]
pub struct Choices {
    pub dry_run: bool,
    pub yes: bool,
    pub adopt_triggers: bool,
    pub decrypt: bool,
    pub edit_state: bool,
    pub moves: Vec<StatedMove>,
    pub imports: Vec<StatedImport>,
    pub vars_from: Option<PathBuf>,
}

pub struct Session<'a> {
    pub host: Host<'a>,
    pub choices: Choices,
    /// True if the user typed `fix` at the prompt of a refused apply. `fix` then prints to stderr, and leaves it to the
    /// apply that follows to report what is still destroyed.
    pub at_gate: bool,
    pub jobs: NonZeroUsize,
}

/// What the user has agreed to.
#[derive(Clone, Copy)]
pub struct Agreement {
    pub moves: bool,
    pub adoptions: bool,
}

/// A root's name, and the result of the latest step for that root.
pub type Named<T> = (String, Result<T>);

impl Session<'_> {
    pub fn show(&self, text: impl Display) {
        if self.at_gate {
            self.host.console.say(&text.to_string())
        } else {
            drop(self.host.console.print(&text.to_string()))
        }
    }

    pub fn show_all(&self, texts: Vec<String>) {
        texts.into_iter().for_each(|text| self.show(text));
    }

    /// Asks a yes-or-no question. If nobody can be asked, says which flag would agree, and returns false.
    pub fn agrees(&self, question: &str, flag: &str) -> Result<bool> {
        if let Some(person) = self.person() {
            return person.agrees(question);
        }
        self.show(if self.choices.dry_run {
            format!("\n{question} To agree, run this again with {flag}.")
        } else {
            format!("\n{question} To agree, run this again with {flag}, or in a terminal.")
        });
        Ok(false)
    }

    pub fn person(&self) -> Option<Box<dyn Person + '_>> {
        self.host.console.person().filter(|_| !self.choices.dry_run)
    }
}
