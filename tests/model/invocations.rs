//! What a command line means.

use std::ffi::OsString;

use super::spellings::samples;
use crate::terraform::{Invocation, read};

#[test]
fn an_apply_is_never_forwarded_and_no_word_of_it_is_lost() {
    for spelling in samples(5000) {
        let arguments: Vec<OsString> = spelling.arguments.iter().map(OsString::from).collect();
        let variable = |name: &str| match name {
            "TF_CLI_ARGS" => Some(spelling.general.clone().into()),
            "TF_CLI_ARGS_apply" => Some(spelling.specific.clone().into()),
            _ => None,
        };
        let mut words: Vec<&str> = spelling.arguments.iter().map(String::as_str).collect();
        if words.contains(&"apply") {
            words.extend(spelling.specific.split_whitespace());
        }
        words.extend(spelling.general.split_whitespace());
        match read(&arguments, variable, |path| path.ends_with("saved")).unwrap() {
            Invocation::Forward(_) | Invocation::State(..) | Invocation::Plan(..) | Invocation::Read(..) => {
                assert!(words.contains(&"plan"), "{spelling:?}")
            }
            Invocation::Inert(replayed) | Invocation::Unreadable(replayed) => {
                let is_harmless =
                    |word: &OsString| word != "saved" && word != "-auto-approve" && word != "--auto-approve=1";
                assert!(replayed.as_slice().iter().all(is_harmless), "{spelling:?}");
            }
            Invocation::Apply(apply) => {
                let kept: Vec<OsString> = apply.flags.all_words().into_iter().chain(apply.positional).collect();
                let mut given = words
                    .iter()
                    .filter(|word| !["apply", "destroy", "", "''", "--", "-chdir=."].contains(word));
                assert!(given.all(|word| kept.contains(&word.into())), "{spelling:?}");
            }
        }
    }
}
