//! The `Console` trait prints messages and asks questions. `Terminal` is the real one, and tests use a fake.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};

use anyhow::{Context as _, Result};
use console::Term;
use dialoguer::FuzzySelect;
use itertools::Itertools;
use nix::unistd::{getpgrp, tcgetpgrp};

use crate::model::{printable, wrap_words};
use crate::platform::context::Context;
use crate::platform::interrupt;
use crate::platform::terminal::question::Question;

pub trait Console: Sync {
    /// Writes a message to stderr, where tfguard's messages go while it stands in for Terraform.
    fn say(&self, text: &str);

    /// Writes a command's result to stdout.
    fn print(&self, text: &str) -> Result<()>;

    /// Writes a result that people read. On a terminal, its lines are wrapped between words.
    fn print_prose(&self, text: &str) -> Result<()> {
        self.print(text)
    }

    fn person(&self) -> Option<Box<dyn Person + '_>>;

    /// Returns the size of the terminal that stderr goes to, or `None` if it goes elsewhere.
    fn screen(&self) -> Option<Screen>;

    /// Asks Terraform's own approval question, and returns true if the answer is `yes`.
    fn confirms(&self, question: &Question) -> Result<bool>;
}

#[derive(Clone, Copy, PartialEq)]
pub struct Screen {
    pub lines: usize,
    pub columns: usize,
}

pub trait Person {
    fn tell(&self, text: &str);

    /// Prompts for one line and trims it. The result is empty if the user only pressed Enter, or ended the input.
    fn ask(&self, prompt: &str) -> Result<String>;

    /// Lets the user pick from a searchable list. Returns the index of the chosen line, or `None` after Escape.
    fn choose(&self, prompt: &str, lines: &[String], start: usize) -> Result<Option<usize>>;

    /// False if stderr goes to a file or a pipe, where this person does not see it.
    fn sees_stderr(&self) -> bool;

    fn agrees(&self, question: &str) -> Result<bool> {
        Ok(matches!(
            self.ask(&format!("{question} [y/N]"))?.to_lowercase().as_str(),
            "y" | "yes"
        ))
    }
}

pub struct Terminal;

impl Console for Terminal {
    /// Ignores write errors, since a closed stderr must not decide whether the run goes on.
    fn say(&self, text: &str) {
        writeln!(io::stderr(), "{}", text.trim_end_matches('\n')).ok();
    }

    /// Ignores a broken pipe, since a reader such as `head` may stop early.
    fn print(&self, text: &str) -> Result<()> {
        match writeln!(io::stdout(), "{}", text.trim_end_matches('\n')) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        }
    }

    fn print_prose(&self, text: &str) -> Result<()> {
        self.print(&if io::stdout().is_terminal() {
            wrapped(text, &Term::stdout())
        } else {
            text.to_owned()
        })
    }

    /// Returns a person if stdin is a terminal and we run in its foreground. A background read would suspend us.
    fn person(&self) -> Option<Box<dyn Person + '_>> {
        tcgetpgrp(io::stdin())
            .ok()
            .filter(|&foreground| foreground == getpgrp())?;
        Some(Box::new(Tty(File::options()
            .read(true)
            .write(true)
            .open("/dev/tty")
            .ok()?)))
    }

    fn screen(&self) -> Option<Screen> {
        let (lines, columns) = io::stderr().is_terminal().then(|| Term::stderr().size())?;
        Some(Screen {
            lines: lines.into(),
            columns: columns.into(),
        })
    }

    fn confirms(&self, question: &Question) -> Result<bool> {
        question.ask()
    }
}

/// Questions go to the terminal itself, so they show even when the output is piped. It stays in its line mode, so
/// Ctrl-D, Ctrl-U, Ctrl-W and Ctrl-Z do what they do at Terraform's own prompt.
struct Tty(File);

impl Person for Tty {
    fn tell(&self, text: &str) {
        writeln!(&self.0, "{}", text.trim_end_matches('\n')).ok();
    }

    fn ask(&self, prompt: &str) -> Result<String> {
        let mut line = Vec::new();
        let ask = || {
            write!(
                &self.0,
                "{}: ",
                wrapped(prompt, &Term::read_write_pair(self.0.try_clone()?, self.0.try_clone()?))
            )?;
            // In line mode a read gives one line, so this `BufReader` cannot swallow lines typed for a later prompt.
            BufReader::new(&self.0).read_until(b'\n', &mut line)
        };
        interrupt::prompting(ask)?.context("cannot read the answer")?;
        if !line.ends_with(b"\n") {
            self.tell("");
            return Ok(String::new());
        }
        Ok(String::from_utf8_lossy(&line).trim().to_owned())
    }

    fn choose(&self, prompt: &str, lines: &[String], start: usize) -> Result<Option<usize>> {
        let term = Term::read_write_pair(self.0.try_clone()?, self.0.try_clone()?);
        let (height, width) = term.size();
        // A line that wraps would throw the paging off. The end of an address tells more than its middle.
        let room = usize::from(width).saturating_sub(4);
        let fitted = lines.iter().map(|line| without_its_middle(&printable(line), room));
        let list = FuzzySelect::new()
            .with_prompt(prompt)
            .items(fitted)
            .default(start)
            .max_length(usize::from(height).saturating_sub(4).max(1))
            .report(false);
        // Ctrl-C comes as an error here, once the terminal has its line mode back.
        let chosen = interrupt::reading_keys(|| list.interact_on_opt(&term));
        term.show_cursor()?;
        interrupt::check()?;
        Ok(chosen?)
    }

    fn sees_stderr(&self) -> bool {
        io::stderr().is_terminal()
    }
}

/// Wraps each line to the terminal's width. Continuation lines align with the text after the line's indent, or after a
/// label such as `WARNING`. A line that is indented by two spaces is a command, and stays whole.
fn wrapped(text: &str, terminal: &Term) -> String {
    let wrap = |line: &str| {
        let after_label = line
            .split_once("  ")
            .filter(|(label, _)| !label.contains(' '))
            .map_or(line, |(_, rest)| rest);
        let indent = " ".repeat(line.len() - after_label.trim_start().len());
        if indent.len() == 2 {
            line.to_owned()
        } else {
            wrap_words(line, "", &indent, terminal.size().1.into()).join("\n")
        }
    };
    text.lines().map(wrap).join("\n")
}

fn without_its_middle(line: &str, room: usize) -> String {
    let length = line.chars().count();
    if length <= room {
        return line.to_owned();
    }
    let (start, end) = (
        line.chars().take(room / 3),
        line.chars().skip(length + 1 + room / 3 - room),
    );
    start.chain(['…']).chain(end).collect()
}

pub fn wants_colour(context: &Context, stream: &impl IsTerminal) -> bool {
    let is_dumb = context.variable("TERM").is_some_and(|term| term == "dumb");
    stream.is_terminal() && context.set_variable("NO_COLOR").is_none() && !is_dumb
}
