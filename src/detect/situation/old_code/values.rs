//! Tells whether a definition's words appear in a value. That needs no evaluation, so it works for
//! any version of a file.

use itertools::Itertools;
use serde_json::Value;

use crate::config::Definition;
use crate::core::Change;
use crate::model::{elements_of, scalars};

/// An attribute or a part of one, as text in lower case, as it is stored and as it is planned.
pub struct Values {
    pub path: Vec<String>,
    before: String,
    pub after: String,
    is_unknown: bool,
}

impl Values {
    pub fn of(change: &Change, path: Vec<String>) -> Self {
        let [before, after] =
            [&change.before, &change.after].map(|side| at(side, &path).into_iter().map(text_of).join("\n"));
        Self {
            before,
            after,
            is_unknown: at(&change.after_unknown, &path).contains(&&Value::Bool(true)),
            path,
        }
    }

    /// True if the value goes from one version to the other: the words of `from` leave it, and those of `to` appear.
    pub fn go(&self, from: Option<&Definition>, to: Option<&Definition>) -> bool {
        let (leaving, coming) = (
            only_in(from, to),
            if self.is_unknown { Vec::new() } else { only_in(to, from) },
        );
        leaving.len() + coming.len() > 0
            && are_more_in(&leaving, &self.before, &self.after)
            && are_more_in(&coming, &self.after, &self.before)
    }

    pub fn held(&self, words: &[&str]) -> bool {
        are_more_in(words, &self.before, "")
    }
}

/// Returns the values at a path, through every element of each list on the way.
/// The path is a list of names, because a map's key may have dots in it.
pub fn at<'a>(object: &'a Value, path: &[String]) -> Vec<&'a Value> {
    path.iter().fold(vec![object], |found, name| {
        found.into_iter().flat_map(|value| elements_of(&value[name])).collect()
    })
}

pub fn text_of(value: &Value) -> String {
    scalars(value).join("\n").to_lowercase()
}

/// Returns the words that `one` has more often than `other`.
pub fn only_in<'a>(one: Option<&'a Definition>, other: Option<&Definition>) -> Vec<&'a str> {
    let others = other.iter().flat_map(|other| &other.words).counts();
    let own = one.iter().flat_map(|one| &one.words).counts();
    own.into_iter()
        .filter(|(word, count)| count > others.get(word).unwrap_or(&0))
        .map(|(word, _)| word.as_str())
        .collect()
}

/// Counts how often `word` occurs in `text` as a whole word, or as a number before its unit (`10` in `10gb`).
pub fn occurrences(word: &str, text: &str) -> usize {
    let is_a_number = word.ends_with(|c: char| c.is_ascii_digit());
    let stands_alone = |&(start, _): &(usize, &str)| {
        !text[..start].ends_with(char::is_alphanumeric)
            && !text[start + word.len()..]
                .starts_with(|c: char| c.is_ascii_digit() || !is_a_number && c.is_alphabetic())
    };
    text.match_indices(word).filter(stands_alone).count()
}

/// True if at least half of the words occur more often in `text` than in `other`.
/// Half is enough, because one definition can feed several objects.
fn are_more_in(words: &[&str], text: &str, other: &str) -> bool {
    2 * words
        .iter()
        .filter(|word| occurrences(word, text) > occurrences(word, other))
        .count()
        >= words.len()
}
