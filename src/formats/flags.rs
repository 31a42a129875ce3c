//! The flags of `apply` and `destroy`, read by Go's rules, and which step of the split gets which.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use crate::sys::private_file::PrivateFile;

#[derive(Debug, Clone, Default)]
pub struct Flags(pub Vec<Flag>);

#[derive(Debug, Clone)]
pub struct Flag {
    pub name: String,
    pub value: Option<OsString>,
    /// As the user wrote it.
    pub words: Vec<OsString>,
    pub role: Role,
    /// The private file that the value names, kept open for as long as the flag is around.
    pub file: Option<Arc<PrivateFile>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plan,
    Apply,
    Both,
    Variable,
    Approval,
    /// `plan` would take it, but `apply` does not.
    Rejected,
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

fn lookup(name: &str) -> (Role, Shape) {
    match name {
        "target" | "replace" | "exclude" | "target-file" | "exclude-file" | "invoke" => (Role::Plan, Shape::Value),
        "refresh" | "refresh-only" | "destroy" | "minimal-refresh" | "allow-deferral" => (Role::Plan, Shape::Switch),
        "var" | "var-file" => (Role::Variable, Shape::Value),
        "auto-approve" | "force" => (Role::Approval, Shape::Switch),
        // The apply would truncate whatever the plan had written to `-json-into`.
        "state-out" | "backup" | "json-into" => (Role::Apply, Shape::Value),
        "suppress-forget-errors" => (Role::Apply, Shape::Switch),
        "chdir" | "state" | "lock-timeout" | "parallelism" | "policies" => (Role::Both, Shape::Value),
        "lock" | "input" | "json" | "show-sensitive" => (Role::Both, Shape::Switch),
        "out" | "generate-config-out" => (Role::Rejected, Shape::Value),
        "detailed-exitcode" => (Role::Rejected, Shape::Switch),
        // `apply` accepts every planning option beside a saved plan, so a new flag is safest given to both.
        _ => (Role::Both, Shape::Unknown),
    }
}

/// Display flags are taken out from anywhere before the rest is parsed, and only in these spellings.
fn is_display_flag(word: &OsStr) -> bool {
    let word = word.to_string_lossy();
    let switch = word.trim_end_matches("=true").trim_end_matches("=false");
    matches!(&*word, "-no-color" | "-compact-warnings" | "-concise")
        || matches!(switch, "-consolidate-warnings" | "-consolidate-errors")
        || word.starts_with("-deprecation=")
}

/// `exists` settles whether the last word is a plan file, or the value of a flag that we have never seen.
pub fn parse(words: &[OsString], exists: impl Fn(&OsStr) -> bool) -> Parsed {
    let (display, words): (Vec<&OsString>, Vec<&OsString>) = words.iter().partition(|word| is_display_flag(word));
    let display = display.into_iter().map(|word| Flag::read(word, Role::Both));
    let mut parsed = Parsed { flags: Flags(display.collect()), ..Parsed::default() };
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
            Shape::Unknown => flag.name.is_empty() || flag.name.starts_with('-'),
        };
        if is_malformed || flag.role == Role::Rejected {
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

pub fn go_bool(text: &OsStr) -> Option<bool> {
    match text.to_str()? {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(false),
        _ => None,
    }
}

impl Flag {
    pub fn new(name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut word = OsString::from(format!("-{name}="));
        word.push(value);
        Self::read(&word, lookup(name).0)
    }

    pub fn read(word: &OsStr, role: Role) -> Self {
        let body = &word.as_bytes()[1..];
        let mut halves = body.strip_prefix(b"-").unwrap_or(body).splitn(2, |&byte| byte == b'=');
        let name = String::from_utf8_lossy(halves.next().unwrap_or_default()).into_owned();
        Self {
            name,
            value: halves.next().map(|value| OsStr::from_bytes(value).to_owned()),
            words: vec![word.to_owned()],
            role,
            file: None,
        }
    }

    fn is_targeting(&self) -> bool {
        matches!(&*self.name, "target" | "exclude" | "target-file" | "exclude-file")
    }

    fn switch(&self) -> Option<bool> {
        self.value.as_deref().map_or(Some(true), go_bool)
    }
}

impl Flags {
    pub fn named<'a>(&'a self, name: &'a str) -> impl DoubleEndedIterator<Item = &'a Flag> {
        self.0.iter().filter(move |flag| flag.name == name)
    }

    /// The last one wins.
    pub fn switch(&self, name: &str) -> Option<bool> {
        self.named(name).next_back()?.switch()
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.switch(name) == Some(true)
    }

    pub fn value<'a>(&'a self, name: &'a str) -> Option<&'a OsStr> {
        self.named(name).next_back()?.value.as_deref().filter(|value| !value.is_empty())
    }

    /// Whether the plan leaves out some resources.
    pub fn has_targets(&self) -> bool {
        self.0.iter().any(Flag::is_targeting)
    }

    /// Without the flags that keep a plan from seeing everything; `None` if there are none.
    pub fn widened(&self) -> Option<Self> {
        let is_narrow = self.has_targets() || self.switch("refresh") == Some(false) || self.is_on("minimal-refresh");
        is_narrow
            .then(|| self.only(|flag| !flag.is_targeting() && !matches!(&*flag.name, "refresh" | "minimal-refresh")))
    }

    pub fn is_approved(&self) -> bool {
        self.is_on("auto-approve") || self.is_on("force")
    }

    pub fn words(&self, roles: &[Role]) -> Vec<OsString> {
        self.0.iter().filter(|flag| roles.contains(&flag.role)).flat_map(|flag| flag.words.clone()).collect()
    }

    pub fn all_words(&self) -> Vec<OsString> {
        self.0.iter().flat_map(|flag| flag.words.clone()).collect()
    }

    /// These flags with others before them, which they override.
    pub fn after(&self, earlier: impl IntoIterator<Item = Flag>) -> Self {
        Self(earlier.into_iter().chain(self.0.iter().cloned()).collect())
    }

    /// These flags with others behind them, which override them.
    pub fn then(&self, later: impl IntoIterator<Item = Flag>) -> Self {
        Self(self.0.iter().cloned().chain(later).collect())
    }

    pub fn only(&self, keep: impl Fn(&Flag) -> bool) -> Self {
        Self(self.0.iter().filter(|flag| keep(flag)).cloned().collect())
    }
}
