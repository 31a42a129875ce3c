//! This module lays out the rows of a plan's summary, within a given number of lines and a given width.

use crate::diff::Unasked;

const WIDEST_SUBJECT: usize = 34;

#[derive(Clone)]
pub struct Row {
    pub subject: String,
    pub text: String,
    pub why: Option<Unasked>,
    pub objects: usize,
}

/// Returns the lines of the table. The `unasked` rows, for changes that no edit of the configuration asked for, come
/// first. Rows that do not fit in `room` lines are only counted.
pub fn table(unasked: &[Row], rest: &[Row], room: usize, width: usize) -> Vec<String> {
    let (mut lines, mut used) = (Vec::new(), 0);
    let mut left = unasked.len() + rest.len();
    let rest_heading = if unasked.is_empty() { None } else { Some("The rest") };
    for (mut heading, rows) in [(Some("Not from the configuration"), unasked), (rest_heading, rest)] {
        let widths = rows.iter().map(|row| row.subject.chars().count());
        let column = widths.filter(|width| *width <= WIDEST_SUBJECT).max().unwrap_or(0);
        for row in rows {
            let mut own = Vec::from_iter(heading.take().map(str::to_owned));
            own.extend(row.lines(column, width));
            // While more rows follow, one line of `room` is reserved for "… and N more".
            used += height(&own, width);
            if used + usize::from(left > 1) > room {
                lines.push(format!("… and {left} more; `tfguard check --full` lists everything"));
                return lines;
            }
            lines.extend(own);
            left -= 1;
        }
    }
    lines
}

impl Row {
    /// Returns the lines of this row. If its text or its reason does not fit in `width`, that part starts a new line
    /// instead of being split.
    fn lines(&self, column: usize, width: usize) -> Vec<String> {
        let why = self.why.as_ref().map(|why| match why {
            Unasked::SetBack => "sets back a change made elsewhere".to_owned(),
            Unasked::NewResult(source) => format!("follows a new result of {source}"),
            Unasked::Lookup(source) => format!("follows the result of {source}"),
            Unasked::ProvidersDefault => "not set, so this is the provider's default".to_owned(),
        });
        let (mut lines, mut line) = (Vec::new(), format!("  {:column$}", self.subject));
        for part in [Some(&self.text), why.as_ref()].into_iter().flatten() {
            if line.chars().count() + 3 + part.chars().count() > width {
                lines.push(std::mem::replace(&mut line, "  ".to_owned()).trim_end().to_owned());
            }
            line += &format!("   {part}");
        }
        lines.push(line);
        lines
    }
}

/// Returns how many lines these take on a screen of this width, where a long line wraps.
pub fn height(lines: &[String], width: usize) -> usize {
    lines
        .iter()
        .map(|line| line.chars().count().div_ceil(width).max(1))
        .sum()
}
