//! Questions to a person. They go to the terminal itself, so they show even when the output is piped.

use std::fs::File;
use std::io::{self, Write};

use anyhow::{Context, Result};
use console::Term;
use dialoguer::Input;
use nix::sys::termios::{SetArg, tcgetattr, tcsetattr};
use nix::unistd::{getpgrp, tcgetpgrp};

use crate::interrupt;

pub struct Person(Term);

impl Person {
    /// Someone is there if stdin is a terminal with us in its foreground; in the background, a read would stop us.
    pub fn at_terminal() -> Option<Self> {
        tcgetpgrp(io::stdin()).ok().filter(|&foreground| foreground == getpgrp())?;
        let terminal = File::options().read(true).write(true).open("/dev/tty").ok()?;
        Some(Self(Term::read_write_pair(terminal.try_clone().ok()?, terminal)))
    }

    pub fn tell(&self, text: &str) {
        writeln!(&self.0, "{}", text.trim_end_matches('\n')).ok();
    }

    /// One line, trimmed; empty if the user only pressed Enter.
    pub fn ask(&self, prompt: &str) -> Result<String> {
        let settings = tcgetattr(io::stdin())?;
        let restore = move || {
            tcsetattr(io::stdin(), SetArg::TCSANOW, &settings).ok();
        };
        let ask = || Input::<String>::new().with_prompt(prompt).allow_empty(true).report(true).interact_on(&self.0);
        Ok(interrupt::prompting(restore, ask)?.context("cannot read the answer")?.trim().to_owned())
    }

    pub fn agrees(&self, question: &str) -> Result<bool> {
        Ok(matches!(self.ask(&format!("{question} [y/N]"))?.to_lowercase().as_str(), "y" | "yes"))
    }
}
