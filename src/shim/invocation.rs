//! What a command line means, together with `TF_CLI_ARGS*`. A pure function.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::terraform::flags::{self, Flag, Flags};
use crate::terraform::{Release, env_args};

/// A path that cannot exist, for replaying a mistake about plan files without naming a real one.
const NO_PLAN: &str = "/dev/null/no-plan";

#[derive(Debug)]
pub enum Invocation {
    /// Not an apply.
    Forward,
    /// An apply that only prints help, or that Terraform turns down. These words get the same answer from it,
    /// but could not apply even if a later release accepted them.
    Inert(Vec<OsString>),
    Apply(Apply),
}

#[derive(Debug)]
pub struct Apply {
    pub subcommand: &'static str,
    pub chdir: Option<PathBuf>,
    pub flags: Flags,
    /// A plan file or, before 0.15, a directory. An empty one counts as none from 0.15 on.
    pub positional: Option<OsString>,
}

pub fn read(
    arguments: &[OsString],
    variable: impl Fn(&str) -> Option<OsString>,
    exists: impl Fn(&Path) -> bool,
) -> Result<Invocation> {
    if variable("COMP_LINE").is_some_and(|line| !line.is_empty()) {
        return Ok(Invocation::Forward);
    }
    let (chdir, mut words) = without_chdir(arguments);
    // Terraform sees no subcommand after `--`, nor in a word with a space; the environment may then supply one.
    let typed = subcommand_place(&words)
        .filter(|&place| !words[..place].contains(&"--".into()) && !words[place].as_bytes().contains(&b' '));
    let typed_name = typed.map(|place| words[place].to_string_lossy().into_owned()).unwrap_or_default();
    if !matches!(&*typed_name, "" | "apply" | "destroy") {
        return Ok(Invocation::Forward);
    }
    // Without a subcommand, Terraform inserts after the first empty word, or else at the start.
    let insert_at = typed.or_else(|| words.iter().position(|word| word.is_empty())).map_or(0, |place| place + 1);
    words.splice(insert_at..insert_at, env_args::words(&typed_name, variable)?);

    let found = subcommand_place(&words)
        .and_then(|place| Some((place, ["apply", "destroy"].into_iter().find(|name| words[place] == *name)?)));
    let Some((place, subcommand)) = found else { return Ok(Invocation::Forward) };
    let inert = |words: Vec<OsString>| {
        let chdir = chdir.iter().map(|directory| ["-chdir=".as_ref(), directory.as_os_str()].join("".as_ref()));
        Ok(Invocation::Inert(chdir.chain(words).collect()))
    };
    if asks_for_version_or_help(&words) {
        return inert(words);
    }
    if words[..place].iter().any(|word| !word.is_empty()) {
        return inert([&words[..=place], &["-auto-approve=false".into()]].concat());
    }
    let parsed = flags::parse(&words[place + 1..], |word| exists(&chdir.clone().unwrap_or_default().join(word)));
    let mistake = mistake(subcommand, &parsed);
    let apply = Apply {
        subcommand,
        chdir: chdir.clone(),
        flags: parsed.flags,
        positional: parsed.positionals.into_iter().next(),
    };
    match mistake {
        Some(mistake) => inert(apply.replay_words(mistake)),
        None => Ok(Invocation::Apply(apply)),
    }
}

impl Apply {
    /// Spellings that only some releases accept.
    pub fn depends_on_release(&self) -> bool {
        self.flags.switch("force").is_some()
            || self.subcommand == "apply" && self.flags.switch("destroy").is_some()
            || self.has_empty_positional()
    }

    /// The inert words to replay, if this release turns the command down.
    pub fn rejected_by(&self, release: Release) -> Option<Vec<OsString>> {
        let is_early = release.has_early_command_line();
        let misplaced =
            |name: &str| self.flags.named(name).next().map(|flag| vec![Flag::new(&flag.name, "false").words.remove(0)]);
        let mistake = (misplaced("force").filter(|_| !is_early || self.subcommand == "apply"))
            .or_else(|| misplaced("destroy").filter(|_| is_early))
            .or_else(|| (is_early && self.has_empty_positional()).then(|| vec![OsString::new()]));
        mistake.map(|mistake| self.replay_words(mistake))
    }

    /// The subcommand and the mistake alone: without approval or a plan, it cannot apply.
    pub fn replay_words(&self, mistake: Vec<OsString>) -> Vec<OsString> {
        let display = self.flags.only(|flag| matches!(&*flag.name, "no-color" | "json")).all_words();
        [vec![self.subcommand.into()], display, mistake].concat()
    }

    fn has_empty_positional(&self) -> bool {
        self.positional.as_ref().is_some_and(|word| word.is_empty())
    }
}

fn mistake(subcommand: &str, parsed: &flags::Parsed) -> Option<Vec<OsString>> {
    let flags = &parsed.flags;
    if let Some(fault) = &parsed.fault {
        let takes_no_more = fault.value.is_none();
        Some(fault.words.iter().cloned().chain((!takes_no_more).then(|| "-auto-approve=false".into())).collect())
    } else if parsed.positionals.len() > 1 {
        Some(vec![NO_PLAN.into(), NO_PLAN.into()])
    } else if subcommand == "destroy" && flags.is_on("destroy") {
        Some(vec!["-destroy".into()])
    } else {
        let lacks_approval =
            flags.is_on("json") && !flags.is_approved() && parsed.positionals.iter().all(|word| word.is_empty());
        lacks_approval.then(Vec::new)
    }
}

/// Terraform looks for it among the leading flags, and takes the last one out.
fn without_chdir(arguments: &[OsString]) -> (Option<PathBuf>, Vec<OsString>) {
    let leading = arguments.iter().take_while(|word| word.as_bytes().starts_with(b"-")).enumerate();
    let found = leading
        .filter_map(|(place, word)| {
            Some((place, word.as_bytes().strip_prefix(b"-chdir=").filter(|path| !path.is_empty())?))
        })
        .last();
    let mut words = arguments.to_vec();
    let chdir = found.map(|(place, path)| {
        words.remove(place);
        PathBuf::from(OsStr::from_bytes(path))
    });
    (chdir, words)
}

fn subcommand_place(words: &[OsString]) -> Option<usize> {
    words.iter().position(|word| !word.is_empty() && !word.as_bytes().starts_with(b"-"))
}

fn asks_for_version_or_help(words: &[OsString]) -> bool {
    let is_any = |word: &OsString, spellings: [&str; 3]| spellings.iter().any(|spelling| word == spelling);
    words.iter().any(|word| is_any(word, ["-v", "-version", "--version"]))
        || words.iter().take_while(|word| *word != "--").any(|word| is_any(word, ["-h", "-help", "--help"]))
}
