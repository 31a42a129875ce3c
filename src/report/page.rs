//! A `Page` collects lines for an 80-column terminal.
//! It escapes all text on the way in, so the only colour codes in the output are its own.

use console::Style;

use crate::core::Tier;
use crate::model::{printable, wrap_words};
use crate::report::contents::Line;

const WIDTH: usize = 80;

#[derive(Default)]
pub struct Page {
    lines: Vec<String>,
    colour: bool,
}

impl Page {
    pub fn new(colour: bool) -> Self {
        Self {
            lines: Vec::new(),
            colour,
        }
    }

    pub fn heading(&mut self, text: &str) {
        let bold = Style::new().bold().force_styling(self.colour);
        self.lines.extend(
            wrapped("", "", text)
                .into_iter()
                .map(|line| bold.apply_to(line).to_string()),
        );
    }

    pub fn prose(&mut self, text: &str) {
        self.indented("", text);
    }

    pub fn indented(&mut self, indent: &str, text: &str) {
        self.hanging(indent, indent, text);
    }

    /// Adds wrapped text, whose first line starts with `first` and whose other lines start with `rest`.
    pub fn hanging(&mut self, first: &str, rest: &str, text: &str) {
        self.lines.extend(wrapped(first, rest, text));
    }

    /// Adds a line that is never wrapped, so that it can be copied.
    pub fn verbatim(&mut self, indent: &str, text: &str) {
        self.lines.push(format!("{indent}{}", printable(text)));
    }

    pub fn lines(&mut self, indent: &str, lines: &[Line]) {
        for line in lines {
            match line {
                Line::Prose(text) => self.indented(indent, text),
                Line::Code(code) => self.verbatim("    ", code),
            }
        }
    }

    /// Adds a line such as "aws_ebs_volume.search  CRITICAL  is deleted, with all data on it".
    pub fn loss(&mut self, names: &str, tier: Tier, is_allowed: bool, fate: &str) {
        let mark = if tier == Tier::Critical { "  CRITICAL " } else { "" };
        let pass = match (tier, is_allowed) {
            (Tier::Routine, _) => " (needs no consent)",
            (_, true) => " (allowed)",
            _ => "",
        };
        let red = Style::new().red().bold().force_styling(self.colour);
        let lines = wrapped("", "    ", &format!("{names}{mark} {fate}{pass}"));
        let coloured = |line: String| {
            if mark.is_empty() {
                line
            } else {
                line.replace("CRITICAL", &red.apply_to("CRITICAL").to_string())
            }
        };
        self.lines.extend(lines.into_iter().map(coloured));
    }

    /// Appends to the last line the object's tier, unless that is `Guarded`, and "allowed" if an
    /// override covers the object.
    pub fn mark(&mut self, tier: Tier, is_allowed: bool) {
        match tier {
            Tier::Critical => self.flag("CRITICAL", true),
            Tier::Routine => self.flag("needs no consent", false),
            Tier::Guarded => {}
        }
        if is_allowed {
            self.flag("allowed", false);
        }
    }

    fn flag(&mut self, word: &str, is_alarming: bool) {
        let style = if is_alarming {
            Style::new().red().bold()
        } else {
            Style::new().dim()
        };
        if let Some(line) = self.lines.last_mut() {
            *line += &format!("  {}", style.force_styling(self.colour).apply_to(word));
        }
    }

    /// Adds an empty line, unless the page is empty or already ends with one.
    pub fn gap(&mut self) {
        if self.lines.last().is_some_and(|line| !line.is_empty()) {
            self.lines.push(String::new());
        }
    }

    pub fn finish(self) -> String {
        self.lines.join("\n").trim_end().to_owned()
    }
}

fn wrapped(first: &str, rest: &str, text: &str) -> Vec<String> {
    wrap_words(&printable(text), first, rest, WIDTH)
}
