//! Whether a definition's words show in a value. That needs no evaluation, and so works for any version of a file.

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

    /// Whether the words of one version leave the value, and those of the other come.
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

/// Through every element of each list on the way. A map's key may have dots in it.
pub fn at<'a>(object: &'a Value, path: &[String]) -> Vec<&'a Value> {
    path.iter().fold(vec![object], |found, name| {
        found.into_iter().flat_map(|value| elements_of(&value[name])).collect()
    })
}

pub fn text_of(value: &Value) -> String {
    scalars(value).join("\n").to_lowercase()
}

/// The words that one version has more often than the other.
pub fn only_in<'a>(one: Option<&'a Definition>, other: Option<&Definition>) -> Vec<&'a str> {
    let others = other.iter().flat_map(|other| &other.words).counts();
    let own = one.iter().flat_map(|one| &one.words).counts();
    own.into_iter()
        .filter(|(word, count)| count > others.get(word).unwrap_or(&0))
        .map(|(word, _)| word.as_str())
        .collect()
}

/// As a word of its own, or as a number before its unit.
pub fn occurrences(word: &str, text: &str) -> usize {
    let is_a_number = word.ends_with(|c: char| c.is_ascii_digit());
    let stands_alone = |&(start, _): &(usize, &str)| {
        !text[..start].ends_with(char::is_alphanumeric)
            && !text[start + word.len()..]
                .starts_with(|c: char| c.is_ascii_digit() || !is_a_number && c.is_alphabetic())
    };
    text.match_indices(word).filter(stands_alone).count()
}

/// One definition can feed several objects, so half of its words are enough.
fn are_more_in(words: &[&str], text: &str, other: &str) -> bool {
    2 * words
        .iter()
        .filter(|word| occurrences(word, text) > occurrences(word, other))
        .count()
        >= words.len()
}
