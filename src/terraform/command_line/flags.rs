//! Parses flags by Go's rules, and says which step gets each one when an apply is split into `plan` and `apply`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use crate::platform::PrivateFile;

#[derive(Debug, Clone, Default)]
pub struct Flags(Vec<Flag>);

#[derive(Debug, Clone)]
pub struct Flag {
    pub name: FlagName,
    pub value: Option<OsString>,
    /// The flag's words, as the user wrote them.
    pub words: Vec<OsString>,
    pub role: Role,
    /// Set if the flag's value is the path of a private file that tfguard made. Holding the file here keeps it open for
    /// as long as the flag exists.
    pub file: Option<Arc<PrivateFile>>,
}

#[derive(Debug, Clone, PartialEq, Eq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum FlagName {
    Target,
    Replace,
    Exclude,
    TargetFile,
    ExcludeFile,
    Invoke,
    Refresh,
    RefreshOnly,
    Destroy,
    MinimalRefresh,
    AllowDeferral,
    Var,
    VarFile,
    AutoApprove,
    Force,
    StateOut,
    Backup,
    JsonInto,
    SuppressForgetErrors,
    Chdir,
    State,
    LockTimeout,
    Parallelism,
    Policies,
    Lock,
    Input,
    Json,
    ShowSensitive,
    Out,
    GenerateConfigOut,
    DetailedExitcode,
    NoColor,
    CompactWarnings,
    Concise,
    ConsolidateWarnings,
    ConsolidateErrors,
    Deprecation,
    DryRun,
    IgnoreRemoteVersion,
    BackupOut,
    MigrateState,
    ForceCopy,
    Reconfigure,
    #[strum(default)]
    Other(String),
}

/// Which step gets a flag when an apply is split into `plan` and `apply`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plan,
    Apply,
    Both,
    Variable,
    Approval,
    /// `plan` accepts the flag, but `apply` does not.
    PlanOnly,
}

#[derive(Debug, Default)]
pub struct Parsed {
    pub flags: Flags,
    pub positionals: Vec<OsString>,
    /// The first flag that Terraform would turn down.
    pub fault: Option<Flag>,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Switch,
    Value,
    Unknown,
}

fn lookup(name: &FlagName) -> (Role, Shape) {
    use FlagName::*;
    match name {
        Target | Replace | Exclude | TargetFile | ExcludeFile | Invoke => (Role::Plan, Shape::Value),
        Refresh | RefreshOnly | Destroy | MinimalRefresh | AllowDeferral => (Role::Plan, Shape::Switch),
        Var | VarFile => (Role::Variable, Shape::Value),
        AutoApprove | Force => (Role::Approval, Shape::Switch),
        // Only the apply gets `-json-into`, because it would truncate whatever the plan had written to that file.
        StateOut | Backup | JsonInto => (Role::Apply, Shape::Value),
        SuppressForgetErrors => (Role::Apply, Shape::Switch),
        Chdir | State | LockTimeout | Parallelism | Policies => (Role::Both, Shape::Value),
        Lock | Input | Json | ShowSensitive => (Role::Both, Shape::Switch),
        Out | GenerateConfigOut => (Role::PlanOnly, Shape::Value),
        DetailedExitcode => (Role::PlanOnly, Shape::Switch),
        // These flags belong to the state commands and to `init`, which are never split into two steps.
        DryRun | IgnoreRemoteVersion | MigrateState | ForceCopy | Reconfigure => (Role::Both, Shape::Switch),
        BackupOut => (Role::Both, Shape::Value),
        // In their usual spellings, these flags are taken out earlier, by `is_display_flag`.
        NoColor | CompactWarnings | Concise | ConsolidateWarnings | ConsolidateErrors | Deprecation => {
            (Role::Both, Shape::Unknown)
        }
        // An unknown flag is safest given to both steps, since `apply` accepts planning options even with a saved plan.
        Other(_) => (Role::Both, Shape::Unknown),
    }
}

/// True for a display flag such as `-no-color`. Terraform takes these out from anywhere before it parses the rest, and
/// only in these spellings.
fn is_display_flag(word: &OsStr) -> bool {
    let word = word.to_string_lossy();
    let switch = word.trim_end_matches("=true").trim_end_matches("=false");
    matches!(&*word, "-no-color" | "-compact-warnings" | "-concise")
        || matches!(switch, "-consolidate-warnings" | "-consolidate-errors")
        || word.starts_with("-deprecation=")
}

/// Parses the words after `apply`. `exists` settles whether the last word is a plan file or an unknown flag's value.
pub fn parse(words: &[OsString], exists: impl Fn(&OsStr) -> bool) -> Parsed {
    parse_rejecting(words, exists, Role::PlanOnly)
}

pub fn parse_for_plan(words: &[OsString]) -> Parsed {
    parse_rejecting(words, |_| false, Role::Approval)
}

fn parse_rejecting(words: &[OsString], exists: impl Fn(&OsStr) -> bool, rejected: Role) -> Parsed {
    let (display, words): (Vec<&OsString>, Vec<&OsString>) = words.iter().partition(|word| is_display_flag(word));
    let display = display.into_iter().map(|word| Flag::read(word, Role::Both));
    let mut parsed = Parsed {
        flags: Flags(display.collect()),
        ..Parsed::default()
    };
    let mut rest = &words[..];
    while let [word, following @ ..] = rest {
        if !is_flag(word) {
            break;
        }
        rest = following;
        if *word == "--" {
            break;
        }
        let mut flag = Flag::read(word, Role::Both);
        let shape;
        (flag.role, shape) = lookup(&flag.name);
        let takes_next = |next: &OsStr| match shape {
            Shape::Value => true,
            Shape::Switch => false,
            Shape::Unknown => !is_flag(next) && (rest.len() > 1 || !next.is_empty() && !exists(next)),
        };
        if let Some(next) = rest.first().filter(|next| flag.value.is_none() && takes_next(next)) {
            flag.value = Some((*next).clone());
            flag.words.push((*next).clone());
            rest = &rest[1..];
        }
        let is_malformed = match shape {
            Shape::Value => flag.value.is_none(),
            Shape::Switch => flag.switch().is_none(),
            Shape::Unknown => matches!(&flag.name, FlagName::Other(name) if name.is_empty() || name.starts_with('-')),
        };
        if is_malformed || flag.role == rejected {
            parsed.fault.get_or_insert(flag);
        } else {
            parsed.flags.0.push(flag);
        }
    }
    parsed.positionals = rest.iter().map(|&word| word.clone()).collect();
    parsed
}

pub fn is_flag(word: &OsStr) -> bool {
    word.len() > 1 && word.as_bytes()[0] == b'-'
}

pub fn version_or_help(words: &[OsString]) -> Option<&OsString> {
    let is_any = |word: &OsString, spellings: [&str; 3]| spellings.iter().any(|spelling| word == spelling);
    let help = || {
        words
            .iter()
            .take_while(|word| *word != "--")
            .find(|word| is_any(word, ["-h", "-help", "--help"]))
    };
    words
        .iter()
        .find(|word| is_any(word, ["-v", "-version", "--version"]))
        .or_else(help)
}

pub fn go_bool(text: &OsStr) -> Option<bool> {
    match text.to_str()? {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(false),
        _ => None,
    }
}

impl Flag {
    pub fn new(name: FlagName, value: impl AsRef<OsStr>) -> Self {
        let mut word = OsString::from(format!("-{name}="));
        word.push(value);
        Self::read(&word, lookup(&name).0)
    }

    pub fn read(word: &OsStr, role: Role) -> Self {
        let body = &word.as_bytes()[1..];
        let mut halves = body.strip_prefix(b"-").unwrap_or(body).splitn(2, |&byte| byte == b'=');
        let name = FlagName::from(&*String::from_utf8_lossy(halves.next().unwrap_or_default()));
        Self {
            name,
            value: halves.next().map(|value| OsStr::from_bytes(value).to_owned()),
            words: vec![word.to_owned()],
            role,
            file: None,
        }
    }

    fn is_targeting(&self) -> bool {
        matches!(
            self.name,
            FlagName::Target | FlagName::Exclude | FlagName::TargetFile | FlagName::ExcludeFile
        )
    }

    fn switch(&self) -> Option<bool> {
        self.value.as_deref().map_or(Some(true), go_bool)
    }
}

impl Flags {
    pub fn iter(&self) -> std::slice::Iter<'_, Flag> {
        self.0.iter()
    }

    pub fn named(&self, name: FlagName) -> impl DoubleEndedIterator<Item = &Flag> {
        self.0.iter().filter(move |flag| flag.name == name)
    }

    /// Returns the value of a boolean flag. If it is given more than once, the last one wins.
    pub fn switch(&self, name: FlagName) -> Option<bool> {
        self.named(name).next_back()?.switch()
    }

    pub fn is_on(&self, name: FlagName) -> bool {
        self.switch(name) == Some(true)
    }

    pub fn value(&self, name: FlagName) -> Option<&OsStr> {
        self.named(name)
            .next_back()?
            .value
            .as_deref()
            .filter(|value| !value.is_empty())
    }

    /// True if a flag such as `-target` or `-exclude` leaves some resources out of the plan.
    pub fn has_targets(&self) -> bool {
        self.0.iter().any(Flag::is_targeting)
    }

    pub fn with_only_these_targets(&self, targets: &[String]) -> Self {
        let targets = targets.iter().map(|target| Flag::new(FlagName::Target, target));
        self.only(|flag| !flag.is_targeting()).then(targets)
    }

    /// Keeps only `-var`, `-var-file` and `-state`, which is all that another plan needs to run against the same state.
    pub fn for_a_side_run(&self) -> Self {
        self.only(|flag| flag.role == Role::Variable || flag.name == FlagName::State)
    }

    /// Drops the flags that keep a plan from seeing everything, such as `-target`. Returns `None` if there are none.
    pub fn widened(&self) -> Option<Self> {
        let is_narrow =
            self.has_targets() || self.switch(FlagName::Refresh) == Some(false) || self.is_on(FlagName::MinimalRefresh);
        is_narrow.then(|| {
            self.only(|flag| !flag.is_targeting() && !matches!(flag.name, FlagName::Refresh | FlagName::MinimalRefresh))
        })
    }

    pub fn is_approved(&self) -> bool {
        self.is_on(FlagName::AutoApprove) || self.is_on(FlagName::Force)
    }

    pub fn words(&self, roles: &[Role]) -> Vec<OsString> {
        self.0
            .iter()
            .filter(|flag| roles.contains(&flag.role))
            .flat_map(|flag| flag.words.clone())
            .collect()
    }

    pub fn all_words(&self) -> Vec<OsString> {
        self.0.iter().flat_map(|flag| flag.words.clone()).collect()
    }

    /// Returns `earlier` followed by these flags, so that these flags win.
    pub fn after(&self, earlier: impl IntoIterator<Item = Flag>) -> Self {
        Self(earlier.into_iter().chain(self.0.iter().cloned()).collect())
    }

    /// Returns these flags followed by `later`, so that `later` wins.
    pub fn then(&self, later: impl IntoIterator<Item = Flag>) -> Self {
        Self(self.0.iter().cloned().chain(later).collect())
    }

    pub fn without(&self, name: FlagName) -> Self {
        self.only(|flag| flag.name != name)
    }

    pub fn only(&self, keep: impl Fn(&Flag) -> bool) -> Self {
        Self(self.0.iter().filter(|flag| keep(flag)).cloned().collect())
    }
}

impl FromIterator<Flag> for Flags {
    fn from_iter<I: IntoIterator<Item = Flag>>(flags: I) -> Self {
        Self(flags.into_iter().collect())
    }
}
