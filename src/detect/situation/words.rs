//! The words for a plan's situation: what is wrong, what shows it, and the way out.

use itertools::Itertools;

use crate::detect::situation::circumstance::{Circumstance, LostState, UndoneWork};
use crate::model::{counted, shell_word, shorten, some_of};
use crate::record::{Commit, Mishap};
use crate::report::Line;
use crate::terraform::Versions;

const LONGEST_SUBJECT: usize = 50;
const MOST_BRANCHES: usize = 3;

pub fn headline(circumstance: &Circumstance) -> String {
    match circumstance {
        Circumstance::WrongVarFile { used, .. } => format!("{used} is named for another environment than this state"),
        Circumstance::OthersVarFile { used, owner, .. } => format!("{used} belongs to another state: {owner}"),
        Circumstance::Behind(undone) if branches(undone.values()).next().is_none() => {
            "Newer code has been applied to this state, and the plan undoes that work".to_owned()
        }
        Circumstance::OtherObjects { count, .. } => format!(
            "The refresh finds {} than the state knew, under the same names",
            counted(*count, "other object")
        ),
        Circumstance::MostHasVanished { .. } => "The refresh no longer finds most of this state".to_owned(),
        Circumstance::CopiedState { from } => format!("init has just copied this state from another: {from}"),
        Circumstance::Behind(undone) => format!(
            "This checkout is behind {}, and the plan undoes that work",
            some_of(branches(undone.values()), MOST_BRANCHES)
        ),
        Circumstance::MayBeBehind(_) => "This checkout may be behind, and the newer work cannot be read".to_owned(),
        Circumstance::LostState(lost) => match lost.mishap {
            Mishap::Deleted => "The state is missing, and the plan builds everything anew",
            Mishap::Emptied => "The state is empty, and the plan builds everything anew",
            Mishap::OtherLineage => "The state has another lineage, and the plan builds again what it has lost",
            Mishap::PartlyBack => "The state is back only in part, and the plan builds again what it has lost",
            Mishap::OlderVersion => "The state is an older version, and the plan builds again what it has lost",
        }
        .to_owned(),
    }
}

/// What shows it, where the rows of the objects do not.
pub fn evidence(circumstance: &Circumstance) -> Option<String> {
    match circumstance {
        Circumstance::WrongVarFile { meant, .. } => {
            Some(format!("{meant} lies beside it unused, and was probably meant."))
        }
        Circumstance::OthersVarFile { meant, .. } => {
            Some(format!("The last apply here used {meant}, which was probably meant."))
        }
        Circumstance::OtherObjects {
            example, difference, ..
        } => Some(format!("{example} {difference}.")),
        Circumstance::CopiedState { .. } => Some("The objects in it belong to that other root or environment.".into()),
        Circumstance::MostHasVanished { count } => Some(format!(
            "A plan of everything misses {}, so this part of it may be looking in the wrong place too.",
            counted(*count, "object")
        )),
        Circumstance::Behind(_) => None,
        Circumstance::MayBeBehind(why) => Some(format!("{why}.")),
        Circumstance::LostState(LostState {
            objects: Some(count),
            is_from_the_team,
            ..
        }) => Some(format!(
            "{} knows of {} that it no longer holds, which may still be running.",
            if *is_from_the_team {
                "The team's record"
            } else {
                "This machine"
            },
            counted(*count, "object")
        )),
        Circumstance::LostState(_) => {
            Some("It has been applied from this machine before, but the record of that cannot be read.".into())
        }
    }
}

/// On one line, for JSON.
pub fn reason(circumstance: &Circumstance) -> String {
    let Circumstance::Behind(undone) = circumstance else {
        return format!(
            "{}. {}",
            headline(circumstance),
            evidence(circumstance).unwrap_or_default()
        );
    };
    let sentence = |work: &UndoneWork| {
        if work.commit.applied.is_some() {
            return format!("it was {}, and this checkout lacks that", origin(work));
        }
        format!(
            "{} {} it in {}, which this checkout lacks",
            work.commit.branch,
            verb(work),
            work.commit.short_id
        )
    };
    undone.values().map(sentence).unique().join("; ")
}

/// `added in 3fb611f "Add the payments table", 2 hours ago`.
pub fn origin(work: &UndoneWork) -> String {
    let Commit {
        short_id,
        subject,
        age,
        applied,
        ..
    } = &work.commit;
    if let Some(applied) = applied {
        return format!(
            "{} in {short_id}, which {}",
            verb(work),
            shorten(applied, 2 * LONGEST_SUBJECT)
        );
    }
    format!(
        "{} in {short_id} \"{}\", {age}",
        verb(work),
        shorten(subject, LONGEST_SUBJECT)
    )
}

pub fn way_out(circumstance: &Circumstance) -> Vec<Line> {
    let prose = |text: &str| Line::Prose(text.to_owned());
    match circumstance {
        Circumstance::WrongVarFile { meant, .. } | Circumstance::OthersVarFile { meant, .. } => vec![
            prose("If the file is the right one, switch the workspace or the backend. Otherwise plan again with:"),
            Line::Code(shell_word(format!("-var-file={meant}"))),
        ],
        Circumstance::OtherObjects { .. } | Circumstance::MostHasVanished { .. } => vec![prose(
            "Are the credentials, the account and the cluster's context the right ones?",
        )],
        Circumstance::CopiedState { .. } => vec![prose(
            "Give this root its own state back, from its backend's earlier versions, or start it empty. Then use `init -reconfigure`, which copies nothing.",
        )],
        Circumstance::Behind(undone) if branches(undone.values()).next().is_none() => vec![
            prose(
                "In CI, run the newest pipeline. If the work is not pushed, ask for it. Bring this checkout up to date:",
            ),
            Line::Code("git pull".to_owned()),
        ],
        Circumstance::MayBeBehind(_) => vec![prose(
            "Bring this checkout up to date. In a shallow clone, `git fetch --unshallow` gets the history.",
        )],
        Circumstance::Behind(undone) => {
            let commits = undone
                .values()
                .map(|work| &work.commit)
                .filter(|commit| commit.applied.is_none());
            let command = |commit: &Commit| match commit.is_of_a_submodule {
                true => "git submodule update --recursive".to_owned(),
                false => format!("git merge {}", shell_word(&commit.branch)),
            };
            let commands = commits.map(command).unique().take(MOST_BRANCHES).map(Line::Code);
            [prose("Bring it up to date:")].into_iter().chain(commands).collect()
        }
        Circumstance::LostState(LostState { backup, versions, .. }) => {
            let mut lines = match versions {
                Versions::File(path) => vec![
                    prose("Terraform's own copy, from before its last write:"),
                    Line::Code(shell_word(path)),
                ],
                Versions::Command(command) => vec![
                    prose("If the backend keeps versions, bring the last one back. To list them:"),
                    Line::Code(command.clone()),
                ],
                Versions::Workspace => vec![prose("The workspace's States page has its earlier versions.")],
                Versions::None => vec![prose(
                    "Look for the file in another checkout or on another machine, or import the objects.",
                )],
                Versions::Unknown => vec![prose(
                    "Check the backend's settings, and whether it keeps earlier versions.",
                )],
            };
            if let Some(id) = backup {
                lines.extend([
                    prose("Or restore tfguard's backup, which may be older:"),
                    Line::Code(format!("tfguard restore {id}")),
                ]);
            }
            lines
        }
    }
}

fn verb(work: &UndoneWork) -> &'static str {
    match work.attribute {
        Some(_) => "changed",
        None if work.is_a_removal => "removed",
        None => "added",
    }
}

fn branches<'a>(undone: impl Iterator<Item = &'a UndoneWork>) -> impl Iterator<Item = &'a String> {
    undone
        .filter(|work| work.commit.applied.is_none())
        .map(|work| &work.commit.branch)
        .unique()
}
