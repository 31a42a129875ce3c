//! Starts git, and condenses its error output into one line.

use std::process::{Command, ExitStatus};

use anyhow::{Context as _, Result, ensure};
use itertools::Itertools;

use crate::model::{printable, shorten};
use crate::platform::context::Context;
use crate::platform::private_file::PrivateFile;
use crate::platform::text::decode;
use crate::platform::{detached, limit, spawning};

const LONGEST_COMPLAINT: usize = 200;
/// Variables that git must not inherit: a hook may have set them for another repository, or they change git's answers.
const FOREIGN_VARIABLES: [&str; 12] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_NAMESPACE",
    "GIT_SHALLOW_FILE",
    "GIT_GRAFT_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
];
pub const NO_PROMPTS: [(&str, &str); 4] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("GCM_INTERACTIVE", "never"),
];

/// One of git's settings, with its value.
pub type GitSetting = (String, String);

pub struct Ran {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

pub fn git(context: &Context) -> Command {
    let mut git = Command::new("git");
    git.env_clear().envs(context.variables()).env("LC_ALL", "C");
    for name in FOREIGN_VARIABLES {
        git.env_remove(name);
    }
    git
}

/// Passes settings to git in the environment, since other users can read a command line.
pub fn configure<'a>(git: &mut Command, settings: impl IntoIterator<Item = &'a GitSetting>) {
    let mut count = 0;
    for (key, value) in settings {
        git.env(format!("GIT_CONFIG_KEY_{count}"), key)
            .env(format!("GIT_CONFIG_VALUE_{count}"), value);
        count += 1;
    }
    git.env("GIT_CONFIG_COUNT", count.to_string())
        .env_remove("GIT_CONFIG_PARAMETERS");
}

/// Runs a git command that reaches no remote, without a time limit.
pub fn run_here(mut git: Command, input: &[u8]) -> Result<Ran> {
    let output = spawning::output(git.stdin(PrivateFile::holding(input)?.rewound()?)).context("cannot run git")?;
    Ok(Ran {
        status: output.status,
        stdout: output.stdout,
        stderr: output.stderr,
    })
}

/// Runs a git command that may reach a remote and hang, and kills it once `is_time_up` returns true.
pub fn run_until(mut git: Command, input: &[u8], is_time_up: &dyn Fn() -> bool) -> Result<Ran> {
    // Use files, since a shared ssh connection or a credential cache would hold pipes open.
    let (input, stdout, stderr) = (
        PrivateFile::holding(input)?,
        PrivateFile::empty()?,
        PrivateFile::empty()?,
    );
    git.stdin(input.rewound()?)
        .stdout(stdout.rewound()?)
        .stderr(stderr.rewound()?);
    let status = detached::run(git, is_time_up).context("cannot run git")?;
    Ok(Ran {
        status: status.context("it did not answer in time")?,
        stdout: limit::DOCUMENT.read("git's answer", stdout.rewound()?)?,
        stderr: stderr.read()?,
    })
}

impl Ran {
    /// Returns git's stdout if it succeeded, and its complaint as an error otherwise.
    pub fn answer(self) -> Result<Vec<u8>> {
        ensure!(self.status.success(), self.complaint());
        Ok(self.stdout)
    }

    pub fn complaint(&self) -> String {
        let text = decode(&self.stderr);
        let mut cause = None;
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            // Git prints this line after ssh has given the real reason, so keep the earlier line.
            if line.contains("Could not read from remote repository") && cause.is_some() {
                break;
            }
            cause = Some(line);
            if is_an_error(line) {
                break;
            }
        }
        one_line(cause.unwrap_or("git failed").trim_start_matches("fatal: "))
    }
}

pub fn is_an_error(line: &str) -> bool {
    line.starts_with("fatal:") || line.starts_with("error:")
}

/// Turns the text into one short line, and removes the credentials from any URL in it.
pub fn one_line(text: &str) -> String {
    let without_login = |word: &str| match word.split_once("://").zip(word.rsplit_once('@')) {
        Some(((scheme, _), (_, rest))) => format!("{scheme}://{rest}"),
        None => word.to_owned(),
    };
    shorten(
        &printable(&text.split_whitespace().map(without_login).join(" ")),
        LONGEST_COMPLAINT,
    )
}
