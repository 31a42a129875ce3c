//! Works out what a command line means, together with `TF_CLI_ARGS*`. Nothing here has a side effect.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::terraform::command_line::env_args;
use crate::terraform::command_line::flags::{self, Flag, FlagName, Flags};
use crate::terraform::command_line::plan_command::PlanCommand;
use crate::terraform::command_line::read_command::ReadCommand;
use crate::terraform::command_line::state_command::{StateCommand, Verb};
use crate::terraform::release::Release;

/// A path that cannot exist, for replaying a mistake about plan files without naming a real one.
const NO_PLAN: &str = "/dev/null/no-plan";

/// OpenTofu 1.13 also accepts these flags before the subcommand. `-chdir` and `-deprecation` can stand there too, but
/// are not listed, because they take a value, which may be the next word.
const GLOBAL_SWITCHES: [FlagName; 5] = [
    FlagName::NoColor,
    FlagName::CompactWarnings,
    FlagName::Concise,
    FlagName::ConsolidateWarnings,
    FlagName::ConsolidateErrors,
];

#[derive(Debug)]
pub enum Invocation {
    /// A command that changes no state, and is passed on as typed.
    Forward(NotGuarded),
    /// An apply that only prints help, or that Terraform rejects. The words held here are run in place of the typed
    /// line. Terraform prints the same help or error for them, but they could not apply even if a later release
    /// accepted them.
    Inert(InertWords),
    /// No known release would apply on this line, but a release that parses it differently might. The words held here
    /// are run in its place, and cannot apply.
    Unreadable(InertWords),
    Apply(Apply),
    /// A command that changes a state without a plan. The second field holds the words to forward if the command needs
    /// no guard: `import`, `taint`, `untaint`, or an `init` without a flag that asks for migration.
    State(StateCommand, Option<NotGuarded>),
    /// A `plan`, with the words to forward if no report is wanted.
    Plan(PlanCommand, NotGuarded),
    Read(ReadCommand, NotGuarded),
}

/// A command line that has been parsed, and found safe to pass on to Terraform as typed. Only this file can make a
/// `NotGuarded`.
#[derive(Debug)]
pub struct NotGuarded(Vec<OsString>);

/// Words that cannot apply anything. Only this file makes them.
#[derive(Debug)]
pub struct InertWords(Vec<OsString>);

impl Invocation {
    /// Returns the verb if the command edits a state's objects without a plan. Returns `None` for `init`, which at most
    /// copies a whole state.
    pub fn state_edit(&self) -> Option<Verb> {
        match self {
            Self::State(command, _) => Some(command.verb).filter(|verb| *verb != Verb::Init),
            _ => None,
        }
    }
}

impl NotGuarded {
    pub fn as_slice(&self) -> &[OsString] {
        &self.0
    }
}

impl InertWords {
    pub fn as_slice(&self) -> &[OsString] {
        &self.0
    }
}

#[derive(Debug)]
pub struct Apply {
    pub subcommand: &'static str,
    pub chdir: Option<PathBuf>,
    pub flags: Flags,
    /// The argument after the flags: a plan file or, before 0.15, a directory. From 0.15 on, an empty string counts as
    /// no argument.
    pub positional: Option<OsString>,
    /// Set if a global flag is written as only OpenTofu 1.13 accepts it, such as `-chdir` after the subcommand. It
    /// holds the words to run on any other release, which get that release's error and cannot apply.
    new_spelling: Option<Vec<OsString>>,
}

/// The global flags that lead a command line.
#[derive(Default)]
struct Lead {
    chdir: Option<PathBuf>,
    display: Vec<OsString>,
    /// How many words the global flags take up.
    length: usize,
    is_classic: bool,
}

pub fn read(
    arguments: &[OsString],
    variable: impl Fn(&str) -> Option<OsString>,
    exists: impl Fn(&Path) -> bool,
) -> Result<Invocation> {
    if variable("COMP_LINE").is_some_and(|line| !line.is_empty()) {
        return Ok(Invocation::Forward(NotGuarded(arguments.to_vec())));
    }
    let lead = Lead::of(arguments);
    let (lead_words, rest) = arguments.split_at(lead.length);
    let words = with_environment(rest, &variable)?;
    let Some((index, subcommand)) = guarded_subcommand(&words) else {
        return Ok(match unless_it_might_apply(lead_words, rest, &variable) {
            Invocation::Forward(words) => other_command(words, lead, variable),
            doubtful => doubtful,
        });
    };
    let inert = |words: &[OsString]| InertWords([lead_words, words].concat());
    let unapproved = inert(&[&words[..=index], &["-auto-approve=false".into()]].concat());
    if let Some(request) = flags::version_or_help(&words) {
        return Ok(Invocation::Inert(inert(&[subcommand.into(), request.clone()])));
    }
    if words[..index].iter().any(|word| !word.is_empty()) {
        return Ok(Invocation::Inert(unapproved));
    }

    let flag_words = [&lead.display, &words[index + 1..]].concat();
    let parsed = flags::parse(&flag_words, |word| {
        exists(&lead.chdir.clone().unwrap_or_default().join(word))
    });
    let mistake = mistake(subcommand, &parsed);
    let late_chdir = parsed.flags.value(FlagName::Chdir).map(PathBuf::from);
    let new_spelling = match &late_chdir {
        Some(_) => Some([unapproved.0, vec!["-chdir=.".into()]].concat()),
        None => (!lead.is_classic).then_some(unapproved.0),
    };
    let apply = Apply {
        subcommand,
        chdir: late_chdir.or(lead.chdir),
        flags: parsed.flags.without(FlagName::Chdir),
        positional: parsed.positionals.into_iter().next(),
        new_spelling,
    };
    Ok(match mistake {
        Some(mistake) => Invocation::Inert(inert(&apply.replay_words(mistake))),
        None => Invocation::Apply(apply),
    })
}

fn other_command(line: NotGuarded, lead: Lead, variable: impl Fn(&str) -> Option<OsString>) -> Invocation {
    let rest = &line.0[lead.length..];
    if let [subcommand, words @ ..] = rest
        && subcommand == "plan"
        && lead.is_classic
        && let Some(plan) = PlanCommand::read(lead.chdir.clone(), words, &variable)
    {
        return Invocation::Plan(plan, line);
    }
    if let Some(read) = ReadCommand::read(lead.chdir.clone(), rest, &variable).filter(|_| lead.is_classic) {
        return Invocation::Read(read, line);
    }
    let command =
        subcommand_index(rest).and_then(|index| StateCommand::read(&line.0, lead.chdir, &rest[index..], variable));
    match command {
        Some(command) if !command.is_guarded() => Invocation::State(command, Some(line)),
        Some(command) => Invocation::State(command, None),
        None => Invocation::Forward(line),
    }
}

impl Lead {
    fn of(arguments: &[OsString]) -> Self {
        let mut lead = Self::default();
        while let Some(word) = arguments.get(lead.length).filter(|word| flags::is_flag(word)) {
            let flag = Flag::read(word, flags::Role::Both);
            let has_next_word = flag.value.is_none() && matches!(flag.name, FlagName::Chdir | FlagName::Deprecation);
            let value = if has_next_word {
                arguments.get(lead.length + 1).cloned()
            } else {
                flag.value.clone()
            };
            match (flag.name, value) {
                (FlagName::Chdir, Some(directory)) if !directory.is_empty() => lead.chdir = Some(directory.into()),
                (FlagName::Deprecation, Some(level)) => {
                    lead.display.extend(Flag::new(FlagName::Deprecation, level).words)
                }
                (name, _) if GLOBAL_SWITCHES.contains(&name) => lead.display.push(word.clone()),
                _ => break,
            }
            lead.length += 1 + usize::from(has_next_word);
        }
        lead.is_classic = lead.length == 0 || lead.length == 1 && arguments[0].as_bytes().starts_with(b"-chdir=");
        lead
    }
}

/// Inserts `TF_CLI_ARGS*` where Terraform does, if the line could be an apply.
fn with_environment(typed: &[OsString], variable: impl Fn(&str) -> Option<OsString>) -> Result<Vec<OsString>> {
    let mut words = typed.to_vec();
    // Terraform sees no subcommand after `--`, nor in a word with a space; the environment may then supply one.
    let subcommand = subcommand_index(typed)
        .filter(|&index| !typed[..index].contains(&"--".into()) && !typed[index].as_bytes().contains(&b' '));
    let name = subcommand
        .map(|index| typed[index].to_string_lossy())
        .unwrap_or_default();
    if matches!(&*name, "" | "apply" | "destroy") {
        // Without a subcommand, Terraform inserts after the first empty word, or else at the start.
        let after = subcommand.or_else(|| typed.iter().position(|word| word.is_empty()));
        let at = after.map_or(0, |index| index + 1);
        words.splice(at..at, env_args::words(&name, variable)?);
    }
    Ok(words)
}

fn guarded_subcommand(words: &[OsString]) -> Option<(usize, &'static str)> {
    let index = subcommand_index(words)?;
    Some((
        index,
        ["apply", "destroy"].into_iter().find(|name| words[index] == *name)?,
    ))
}

/// Forwards the line unless it might be an apply after all. What looks like another subcommand may be the value of a
/// flag that we have never seen, or a plan file.
fn unless_it_might_apply(
    lead: &[OsString],
    rest: &[OsString],
    variable: impl Fn(&str) -> Option<OsString>,
) -> Invocation {
    let is_guarded = |word: &OsString| matches!(word.to_string_lossy().trim(), "apply" | "destroy");
    let is_certain = rest
        .first()
        .is_some_and(|first| !first.is_empty() && !flags::is_flag(first) && !is_guarded(first));
    match rest.iter().position(is_guarded) {
        Some(index) if !is_certain => Invocation::Unreadable(InertWords(
            [lead, &rest[..=index], &["-auto-approve=false".into()]].concat(),
        )),
        // `TF_CLI_ARGS` contains `apply` or `destroy`. The typed words cannot apply, because `InertWords` are run with
        // `TF_CLI_ARGS*` unset.
        _ if env_args::words("", variable).is_ok_and(|words| words.iter().any(is_guarded)) => {
            Invocation::Unreadable(InertWords([lead, rest].concat()))
        }
        _ => Invocation::Forward(NotGuarded([lead, rest].concat())),
    }
}

impl Apply {
    /// True if the line uses a spelling that only some releases accept.
    pub fn depends_on_release(&self) -> bool {
        self.new_spelling.is_some()
            || self.flags.switch(FlagName::Force).is_some()
            || self.subcommand == "apply" && self.flags.switch(FlagName::Destroy).is_some()
            || self.has_empty_positional()
    }

    /// If this release rejects the command, returns words that make it print the same error, and that cannot apply.
    pub fn rejected_by(&self, release: Release) -> Option<InertWords> {
        if self.new_spelling.is_some() && !release.has_global_flags() {
            return self.new_spelling.clone().map(InertWords);
        }
        let is_early = release.has_early_command_line();
        let misplaced = |name: FlagName| {
            self.flags
                .named(name)
                .next()
                .map(|flag| vec![Flag::new(flag.name.clone(), "false").words.remove(0)])
        };
        let mistake = (misplaced(FlagName::Force).filter(|_| !is_early || self.subcommand == "apply"))
            .or_else(|| misplaced(FlagName::Destroy).filter(|_| is_early))
            .or_else(|| (is_early && self.has_empty_positional()).then(|| vec![OsString::new()]));
        let chdir = self
            .chdir
            .iter()
            .map(|directory| Flag::new(FlagName::Chdir, directory).words.remove(0));
        mistake.map(|mistake| InertWords(chdir.chain(self.replay_words(mistake)).collect()))
    }

    /// Returns only the subcommand, its output flags and `mistake`, the words that Terraform will reject. The result
    /// has neither `-auto-approve` nor a plan file, so it cannot apply.
    fn replay_words(&self, mistake: Vec<OsString>) -> Vec<OsString> {
        let display = self
            .flags
            .only(|flag| matches!(flag.name, FlagName::NoColor | FlagName::Json))
            .all_words();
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
        Some(
            fault
                .words
                .iter()
                .cloned()
                .chain((!takes_no_more).then(|| "-auto-approve=false".into()))
                .collect(),
        )
    } else if parsed.positionals.len() > 1 {
        Some(vec![NO_PLAN.into(), NO_PLAN.into()])
    } else if subcommand == "destroy" && flags.is_on(FlagName::Destroy) {
        Some(vec!["-destroy".into()])
    } else {
        let lacks_approval = flags.is_on(FlagName::Json)
            && !flags.is_approved()
            && parsed.positionals.iter().all(|word| word.is_empty());
        lacks_approval.then(Vec::new)
    }
}

fn subcommand_index(words: &[OsString]) -> Option<usize> {
    words
        .iter()
        .position(|word| !word.is_empty() && !word.as_bytes().starts_with(b"-"))
}
