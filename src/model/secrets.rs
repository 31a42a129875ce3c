//! Sensitive values, remembered by content because Terraform does not mark their copies.
//!
//! Reports hide a secret in any of the encodings that a configuration commonly gives it. The plan id leaves out only
//! verbatim copies. Users keep plan ids to approve plans with, so the way that an id is computed can never change.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use foldhash::{HashMap, HashSet};
use serde_json::Value;

use crate::model::value::{self, Step};

/// Shorter secrets would be found inside almost any text, so only an equal value counts as their copy.
const SHORTEST_EMBEDDED: usize = 4;
/// A part of a secret is only searched for if it has at least this many bytes. A part is one line of the secret, or its
/// base64 without the first and last characters, which depend on the text around the secret.
const SHORTEST_PART: usize = 8;
/// Only so much of each secret is indexed, which bounds the memory for keys and certificates.
const INDEXED_BYTES: usize = 256;

#[derive(Debug, Default)]
pub struct Secrets {
    texts: HashSet<String>,
    /// The keys of sensitive maps. They can be as ordinary as `name`, so they are only hidden where they stand as keys.
    keys: HashSet<String>,
    verbatim: OnceLock<Index>,
    encoded: OnceLock<Index>,
}

/// Which copies of a secret count.
#[derive(Clone, Copy, PartialEq)]
pub enum Copies {
    Verbatim,
    Encoded,
}

/// Finds any of many texts in time that does not grow with their number.
#[derive(Debug)]
struct Index {
    heads: AhoCorasick,
    /// For each head, which is the first `INDEXED_BYTES` of a text, the lengths of the texts that start with it.
    lengths: Vec<BTreeSet<usize>>,
}

impl Secrets {
    pub fn add(&mut self, secret: &Value) {
        (self.verbatim, self.encoded) = Default::default();
        if let Some(text) = value::scalar_text(secret).filter(|text| !matches!(*text, "" | "true" | "false")) {
            self.texts.insert(text.to_owned());
        }
        for (step, part) in value::children(secret) {
            if let Step::Name(key) = step {
                self.keys.insert(key);
            }
            self.add(part);
        }
    }

    pub fn add_marked(&mut self, values: &Value, marks: &Value) {
        if *marks == Value::Bool(true) {
            self.add(values);
        }
        for (step, marks) in value::children(marks) {
            self.add_marked(value::child(values, &step), marks);
        }
    }

    pub fn include(&self, value: &Value) -> bool {
        value::scalar_text(value).is_some_and(|text| self.texts.contains(text))
    }

    pub fn hide_key(&self, key: &str) -> bool {
        self.keys.contains(key) || self.appear_in_text(key, Copies::Encoded)
    }

    pub fn appear_in_text(&self, text: &str, copies: Copies) -> bool {
        if self.texts.is_empty() || self.texts.contains(text) {
            return !self.texts.is_empty();
        }
        let embeddable = || self.texts.iter().filter(|secret| secret.len() >= SHORTEST_EMBEDDED);
        if copies == Copies::Encoded {
            let index = self
                .encoded
                .get_or_init(|| Index::new(embeddable().flat_map(|secret| encodings(secret)), true));
            return index.heads.is_match(text);
        }
        let index = self.verbatim.get_or_init(|| Index::new(embeddable().cloned(), false));
        index.heads.find_overlapping_iter(text).any(|head| {
            let mut wholes = index.lengths[head.pattern()]
                .iter()
                .filter_map(|length| text.get(head.start()..head.start() + length));
            wholes.any(|whole| self.texts.contains(whole))
        })
    }

    /// True if the old or the new value holds a secret. If only one of them does, the other is probably another version
    /// of that secret, which the plan does not mark.
    pub fn appear_in_either(&self, sides: [&Value; 2], copies: Copies) -> bool {
        sides.iter().any(|side| self.appear_in(side, copies))
    }

    pub fn appear_in(&self, value: &Value, copies: Copies) -> bool {
        match value {
            _ if self.texts.is_empty() => false,
            Value::Array(items) => items.iter().any(|item| self.appear_in(item, copies)),
            Value::Object(fields) => fields
                .iter()
                .any(|(name, field)| self.appear_in_text(name, copies) || self.appear_in(field, copies)),
            scalar => value::scalar_text(scalar).is_some_and(|text| self.appear_in_text(text, copies)),
        }
    }
}

impl Index {
    fn new(texts: impl Iterator<Item = String>, ignores_case: bool) -> Self {
        let mut by_head: HashMap<Vec<u8>, BTreeSet<usize>> = HashMap::default();
        for text in texts {
            by_head
                .entry(text.as_bytes()[..text.len().min(INDEXED_BYTES)].to_vec())
                .or_default()
                .insert(text.len());
        }
        let (heads, lengths): (Vec<_>, Vec<_>) = by_head.into_iter().unzip();
        let mut builder = AhoCorasick::builder();
        builder
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .ascii_case_insensitive(ignores_case);
        Self {
            heads: builder
                .build(heads)
                .expect("a plan of at most 1 GiB fits the automaton"),
            lengths,
        }
    }
}

/// The secret itself, and what `jsonencode`, `urlencode`, `base64encode`, `trimspace` and `indent` make of it.
fn encodings(secret: &str) -> Vec<String> {
    let url: String = form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    let url = url.replace('*', "%2A").replace("%7E", "~");
    let plain_json = Value::from(secret).to_string();
    let mut forms = vec![
        secret.to_owned(),
        plain_json[1..plain_json.len() - 1].to_owned(),
        as_in_json(secret),
        as_in_json(&as_in_json(secret)),
        url.replace('+', "%20"),
        url,
    ];
    let lines = secret
        .lines()
        .map(|line| line.trim().to_owned())
        .filter(|line| line.len() >= 2 * SHORTEST_PART || *line == secret.trim());
    // Base64 takes three bytes at a time, so a secret has three forms, depending on where in a text it starts.
    let base64 = (0..3).map(|skipped| {
        STANDARD_NO_PAD.encode(&secret.as_bytes()[skipped..secret.len() - (secret.len() - skipped) % 3])
    });
    forms.push(STANDARD_NO_PAD.encode(secret));
    forms.extend(lines.chain(base64).filter(|part| part.len() >= SHORTEST_PART));
    forms
}

/// Escapes a text as `jsonencode` does, which also escapes what would be special in HTML.
fn as_in_json(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    let special = ['<', '>', '&', '\u{2028}', '\u{2029}'];
    special
        .into_iter()
        .fold(quoted[1..quoted.len() - 1].to_owned(), |text, c| {
            text.replace(c, &format!("\\u{:04x}", u32::from(c)))
        })
}
