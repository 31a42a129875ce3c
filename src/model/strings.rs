//! Helpers for text. Several of them escape what a user wrote, so that it cannot act on a terminal, a shell or HCL.

use std::ffi::OsStr;
use std::hash::Hash;
use std::path::Path;

use sha2::{Digest, Sha256};

/// Escapes whatever could move a terminal's cursor or reorder a line.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// Shortens a text by cutting out its middle, since the ends of a name or an ARN tell the most.
pub fn shorten(text: &str, limit: usize) -> String {
    let length = text.chars().count();
    if length <= limit {
        return text.to_owned();
    }
    let head = text.chars().take(limit / 2);
    let tail = text.chars().skip(length - (limit - limit / 2 - 1));
    head.chain(['…']).chain(tail).collect()
}

/// Shortens both texts to `width`. If they only differ past that width, their common start is cut off.
pub fn shorten_both(one: &str, other: &str, width: usize) -> [String; 2] {
    let shared = one
        .chars()
        .zip(other.chars())
        .take_while(|(one, other)| one == other)
        .count();
    let skipped = if shared + 2 < width || one == other {
        0
    } else {
        shared - width / 4
    };
    [one, other].map(|text| {
        shorten(
            &format!(
                "{}{}",
                if skipped > 0 { "…" } else { "" },
                text.chars().skip(skipped).collect::<String>()
            ),
            width,
        )
    })
}

/// Quotes a word for a shell, in printable characters only, so that a terminal shows it and
/// pasting gives the same bytes.
pub fn shell_word(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./=:,+@".contains(c);
    match word.to_str() {
        // zsh expands a leading `=`.
        Some(text) if !text.is_empty() && !text.starts_with('=') && text.chars().all(is_plain) => text.to_owned(),
        Some(text) if text.chars().all(is_visible) => format!("'{}'", text.replace('\'', r"'\''")),
        _ => format!("$'{}'", word.as_encoded_bytes().escape_ascii()),
    }
}

/// Quotes a path for a shell, so that no program will take it for a flag.
pub fn shell_path(path: &Path) -> String {
    if path.as_os_str().as_encoded_bytes().starts_with(b"-") {
        shell_word(Path::new(".").join(path))
    } else {
        shell_word(path)
    }
}

/// A quoted HCL string that starts no template, escaped as Terraform escapes the keys in an address.
pub fn hcl_string(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.replace("${", "$${").replace("%{", "%%{").chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(c.escape_default()),
            c if is_visible(c) => quoted.push(c),
            '\0'..='\u{ffff}' => quoted.push_str(&format!("\\u{:04x}", u32::from(c))),
            c => quoted.push_str(&format!("\\U{:08x}", u32::from(c))),
        }
    }
    quoted + "\""
}

fn is_visible(c: char) -> bool {
    // The standard library only tells whether a character is printable through `escape_debug`. That escapes a combining
    // mark at the start of a string, so a letter is put in front.
    if c.is_ascii() {
        !c.is_ascii_control()
    } else {
        format!("a{c}").escape_debug().count() == 2
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Lists the first `limit` items, and counts the rest: "a, b and 3 more".
pub fn some_of(items: impl IntoIterator<Item = impl AsRef<str>>, limit: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items
        .by_ref()
        .take(limit)
        .map(|item| item.as_ref().to_owned())
        .collect();
    match items.count() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}

/// Matches with `*` as the only wildcard, because addresses are full of brackets.
pub fn wildcard_match(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, last) = tail.rsplit_once('*').unwrap_or(("", tail));
    let between = text.strip_prefix(head).and_then(|rest| rest.strip_suffix(last));
    between
        .and_then(|rest| {
            middle
                .split('*')
                .try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))
        })
        .is_some()
}

pub fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(bytes))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Groups the items by a key, with the groups in the order of their first members.
pub fn in_groups<T, K: Hash + Eq>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let (mut groups, mut places) = (Vec::<Vec<T>>::new(), foldhash::HashMap::default());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push(item);
    }
    groups
}

/// Breaks a text between words into lines of at most `width` columns. A longer word, such as an address, stays whole.
pub fn wrap_words(text: &str, first_indent: &str, other_indent: &str, width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width)
        .initial_indent(first_indent)
        .subsequent_indent(other_indent)
        .break_words(false)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit);
    textwrap::wrap(text, options).into_iter().map(String::from).collect()
}
