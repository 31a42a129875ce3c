//! Imitates Terraform's approval prompt, which Terraform skips for a saved plan. Tools match on the prompt's words, so
//! they are copied exactly.

use std::io::{self, Write};

use anyhow::Result;

use crate::model::Purpose;
use crate::platform::interrupt;

pub struct Question {
    pub purpose: Purpose,
    pub product: &'static str,
    pub workspace: String,
    pub colour: bool,
}

impl Question {
    /// Reads stdin whether or not it is a terminal, as Terraform does.
    pub fn ask(&self) -> Result<bool> {
        let mut stdout = io::stdout();
        let mut line = Vec::new();
        interrupt::prompting(|| {
            stdout.write_all(self.text().as_bytes())?;
            stdout.flush()?;
            io::BufRead::read_until(&mut io::stdin().lock(), b'\n', &mut line)
        })??;
        if !line.ends_with(b"\n") {
            io::stderr().write_all(self.end_of_input().as_bytes())?;
            return Ok(false);
        }
        let approved = line.trim_ascii_end() == b"yes";
        let cancelled = if self.purpose == Purpose::Destroy {
            "Destroy cancelled.\n"
        } else {
            "Apply cancelled.\n"
        };
        write!(stdout, "\n{}", if approved { "" } else { cancelled })?;
        stdout.flush()?;
        Ok(approved)
    }

    fn text(&self) -> String {
        let Self { product, workspace, .. } = self;
        let named = |lead: &str| {
            if workspace == "default" {
                String::new()
            } else {
                format!(" {lead} \"{workspace}\"")
            }
        };
        let no_undo = "There is no undo. Only 'yes' will be accepted to confirm.";
        let (question, effect, rule) = match self.purpose {
            Purpose::Apply => (
                format!("Do you want to perform these actions{}?", named("in workspace")),
                "will perform the actions described above.",
                "Only 'yes' will be accepted to approve.",
            ),
            Purpose::Destroy => (
                format!("Do you really want to destroy all resources{}?", named("in workspace")),
                "will destroy all your managed infrastructure, as shown above.",
                no_undo,
            ),
            Purpose::Refresh => (
                format!(
                    "Would you like to update the {product} state{} to reflect these detected changes?",
                    named("for")
                ),
                "will write these changes to the state without modifying any real infrastructure.",
                no_undo,
            ),
            Purpose::Invoke => (
                "Would you like to invoke the specified actions?".to_owned(),
                "will invoke the actions described above, and any changes will be written to the state without modifying real infrastructure",
                no_undo,
            ),
        };
        let (bold, reset) = if self.colour { ("\x1b[1m", "\x1b[0m") } else { ("", "") };
        format!(
            "{reset}{bold}\n{question}{reset}\n  {product} {effect}\n  {rule}\n\n  {bold}Enter a value:{reset} {reset}"
        )
    }

    fn end_of_input(&self) -> String {
        let problem = "error asking for approval: EOF";
        if !self.colour {
            return format!("\nError: {problem}\n\n");
        }
        let (red, bold, reset) = ("\x1b[31m", "\x1b[1m", "\x1b[0m");
        let rule = format!("{red}│{reset} {reset}");
        format!(
            "{red}╷{reset}{reset}\n{rule}{bold}{red}Error: {reset}{reset}{bold}{problem}{reset}\n{rule}\n{rule}{reset}\n{red}╵{reset}{reset}\n"
        )
    }
}
