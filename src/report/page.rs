//! Lines for an 80-column terminal. Everything is escaped on the way in, so colour is only ever ours.

use console::Style;
use textwrap::{Options, WordSeparator, WordSplitter, WrapAlgorithm};

use crate::core::Tier;
use crate::model::printable;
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

    pub fn hanging(&mut self, first: &str, rest: &str, text: &str) {
        self.lines.extend(wrapped(first, rest, text));
    }

    /// Never wrapped, so that it can be copied.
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

    /// Adds an object's tier to the last line, and whether an override covers it.
    pub fn mark(&mut self, tier: Tier, is_allowed: bool) {
        match tier {
            Tier::Critical => self.flag("CRITICAL", true),
            Tier::Routine => self.flag("routine", false),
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

    pub fn gap(&mut self) {
        if self.lines.last().is_some_and(|line| !line.is_empty()) {
            self.lines.push(String::new());
        }
    }

    pub fn height(&self) -> usize {
        self.lines.len()
    }

    pub fn finish(self) -> String {
        self.lines.join("\n").trim_end().to_owned()
    }
}

fn wrapped(first: &str, rest: &str, text: &str) -> Vec<String> {
    let options = Options::new(WIDTH)
        .initial_indent(first)
        .subsequent_indent(rest)
        .break_words(false);
    let options = options
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation)
        .wrap_algorithm(WrapAlgorithm::FirstFit);
    textwrap::wrap(&printable(text), options)
        .into_iter()
        .map(String::from)
        .collect()
}
