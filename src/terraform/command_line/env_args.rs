//! `TF_CLI_ARGS` and its relatives, split into words the way Terraform does it, which is not POSIX.

use std::ffi::OsString;

use anyhow::{Result, anyhow};

pub const PREFIX: &str = "TF_CLI_ARGS";

/// Returns the words that `TF_CLI_ARGS_<subcommand>` and then `TF_CLI_ARGS` insert after the subcommand.
pub fn words(subcommand: &str, variable: impl Fn(&str) -> Option<OsString>) -> Result<Vec<OsString>> {
    let mut found = Vec::new();
    for name in [format!("{PREFIX}_{}", subcommand.replace(' ', "_")), PREFIX.to_owned()] {
        let words = split(&variable(&name).unwrap_or_default().to_string_lossy());
        let words =
            words.ok_or_else(|| anyhow!("Error parsing extra CLI args from {name}: invalid command line string"))?;
        found.extend(words.into_iter().map(OsString::from));
    }
    Ok(found)
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Nothing,
    Single,
    Double,
}

fn split(line: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quotes = Within::Nothing;
    // Backticks and `$(` hold a word together, but stay in it as written.
    let (mut in_backticks, mut in_dollar) = (false, false);
    let mut chars = line.chars();
    while let Some(mut c) = chars.next() {
        let unquoted = quotes == Within::Nothing;
        let bare = unquoted && !in_backticks && !in_dollar;
        match c {
            '\\' if quotes != Within::Single => c = chars.next()?,
            ' ' | '\t' | '\r' | '\n' if bare => {
                words.extend(word.take());
                continue;
            }
            '"' | '\'' if !in_dollar => {
                let kind = if c == '"' { Within::Double } else { Within::Single };
                if unquoted || quotes == kind {
                    quotes = if unquoted { kind } else { Within::Nothing };
                    word.get_or_insert_default();
                    continue;
                }
            }
            '`' if unquoted && !in_dollar => in_backticks = !in_backticks,
            ')' if unquoted && !in_backticks => in_dollar = !in_dollar,
            '(' if unquoted && !in_backticks => {
                word.as_ref().filter(|word| !in_dollar && word.ends_with('$'))?;
                in_dollar = true;
            }
            ';' | '&' | '|' | '<' | '>' if bare => {
                // A shell operator ends the line. A file descriptor just before it, as in `2>`, is dropped too.
                word.take_if(|word| c == '>' && word.starts_with(|first: char| first.is_ascii_digit()));
                break;
            }
            _ => {}
        }
        word.get_or_insert_default().push(c);
    }
    words.extend(word);
    (quotes == Within::Nothing && !in_backticks && !in_dollar).then_some(words)
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn words_are_split_as_terraform_splits_them() {
        let cases: [(&str, &[&str]); 7] = [
            ("-a  'b c'\n-d", &["-a", "b c", "-d"]),
            (r#""a\nb" 'a\nb'"#, &["anb", r"a\nb"]),
            (r#"-a "" b"#, &["-a", "", "b"]),
            ("$X $(a b) `c d` #e", &["$X", "$(a b)", "`c d`", "#e"]),
            ("-a; -b", &["-a"]),
            ("-a 2>x -b", &["-a"]),
            ("'a;b' \"it's\"", &["a;b", "it's"]),
        ];
        for (line, expected) in cases {
            assert_eq!(split(line).unwrap(), expected, "{line}");
        }
        for line in ["a(b", "'a", "a\\", "a)"] {
            assert_eq!(split(line), None, "{line}");
        }
    }
}
