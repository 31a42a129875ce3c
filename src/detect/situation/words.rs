//! The report's text for each `Circumstance`: what is wrong with the run, how tfguard knows, and what to do instead.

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
        Circumstance::WrongVarFile { .. }
        | Circumstance::OthersVarFile { .. }
        | Circumstance::DeclaredVarFile { .. } => {
            let (used, meant) = circumstance.mixed_environments().unwrap_or_default();
            format!("this directory is connected to {meant}, but you passed {used}'s variables")
        }
        Circumstance::OtherObjects { .. } => "this plan may be looking in the wrong account or cluster".to_owned(),
        Circumstance::MostHasVanished { .. } => "most objects of this state are no longer found".to_owned(),
        Circumstance::Described(description) => description.headline.clone(),
        Circumstance::CopiedState { .. } => "init has just copied another state into this one".to_owned(),
        Circumstance::Behind(undone) => match some_of(branches(undone.values()), MOST_BRANCHES) {
            none if none.is_empty() => "this plan undoes newer work that this checkout lacks".to_owned(),
            branches => format!("this plan undoes newer work from {branches}"),
        },
        Circumstance::MayBeBehind(_) => "this checkout may be behind, and the newer work cannot be read".to_owned(),
        Circumstance::LostState(lost) => match lost.mishap {
            Mishap::Deleted => "the state is missing, and the plan builds everything anew",
            Mishap::Emptied => "the state is empty, and the plan builds everything anew",
            Mishap::OtherLineage => "the state was swapped for another, and the plan builds objects twice",
            Mishap::PartlyBack => "the state is back only in part, and the plan builds objects twice",
            Mishap::OlderVersion => "the state is an older version, and the plan builds objects twice",
        }
        .to_owned(),
    }
}

/// Returns the sentence that says how tfguard knows.
pub fn evidence(circumstance: &Circumstance) -> Option<String> {
    Some(match circumstance {
        Circumstance::DeclaredVarFile {
            used,
            owner,
            meant: None,
            ..
        } => format!("The policy lists {used} for {owner}."),
        Circumstance::WrongVarFile { used, meant }
        | Circumstance::DeclaredVarFile {
            used,
            meant: Some(meant),
            ..
        } => {
            format!("You passed {used}, but the var-file for this state is {meant}.")
        }
        Circumstance::OthersVarFile { used, owner, meant } => {
            format!("{used} belongs to another state: {owner}. The last apply here used {meant}.")
        }
        Circumstance::OtherObjects {
            count,
            example,
            difference,
        } => format!(
            "The refresh finds {} than the state knew, under the same names: {example} {difference}.",
            counted(*count, "other object")
        ),
        Circumstance::CopiedState { from } => format!("Its objects belong to {from}."),
        Circumstance::MostHasVanished { count } => format!(
            "A plan of everything misses {}, so this part of it may be looking in the wrong place too.",
            counted(*count, "object")
        ),
        Circumstance::Described(description) => description.evidence.clone(),
        Circumstance::Behind(_) => return None,
        Circumstance::MayBeBehind(why) => format!("{why}."),
        Circumstance::LostState(LostState {
            objects: Some(count),
            is_from_the_team,
            ..
        }) => format!(
            "{} shows {} that the state no longer holds. Those that still exist would be built twice.",
            if *is_from_the_team {
                "The team's record"
            } else {
                "tfguard's record of earlier applies"
            },
            counted(*count, "object")
        ),
        Circumstance::LostState(_) => {
            "It has been applied from this machine before, but the record of that cannot be read.".into()
        }
    })
}

/// Returns the circumstance on one line, for JSON.
pub fn reason(circumstance: &Circumstance) -> String {
    match circumstance {
        Circumstance::Behind(undone) => undone.values().map(reason_of).unique().join("; "),
        _ => format!(
            "{}. {}",
            headline(circumstance),
            evidence(circumstance).unwrap_or_default()
        ),
    }
}

/// Returns a reason such as:
/// `this checkout lacks 3fb611f "Add the payments table" (origin/main, 2 hours ago), which added it`.
pub fn reason_of(work: &UndoneWork) -> String {
    let Commit {
        short_id,
        subject,
        age,
        branch,
        applied,
        ..
    } = &work.commit;
    let verb = match work.attribute {
        Some(_) => "changed",
        None if work.is_a_removal => "removed",
        None => "added",
    };
    match applied {
        Some(applied) => format!(
            "this checkout lacks {short_id} ({}), which {verb} it",
            shorten(applied, 2 * LONGEST_SUBJECT)
        ),
        None => format!(
            "this checkout lacks {short_id} \"{}\" ({branch}, {age}), which {verb} it",
            shorten(subject, LONGEST_SUBJECT)
        ),
    }
}

/// Returns what the user should do instead. For a wrong var-file, it offers a command to switch the state, but no
/// command that would apply to the current state, which the user may not have meant.
///
/// `switch` is the command that connects this directory to the state whose var-file was passed.
pub fn way_out(circumstance: &Circumstance, switch: Option<&str>, is_in_ci: bool) -> Vec<Line> {
    let prose = |text: &str| Line::Prose(text.to_owned());
    match circumstance {
        Circumstance::WrongVarFile { .. }
        | Circumstance::OthersVarFile { .. }
        | Circumstance::DeclaredVarFile { .. } => {
            let (used, meant) = circumstance.mixed_environments().unwrap_or_default();
            let lines = match switch {
                Some(command) => vec![prose(&format!("To work on {used}:")), Line::Code(command.to_owned())],
                None => vec![prose(&format!(
                    "To work on {used}, first run `init -reconfigure` with {used}'s backend settings."
                ))],
            };
            [
                lines,
                vec![prose(&format!(
                    "If you meant {meant}, use its variables and read that plan."
                ))],
            ]
            .concat()
        }
        Circumstance::OtherObjects { .. } | Circumstance::MostHasVanished { .. } => vec![prose(
            "Check the credentials, the account and the cluster's context, and plan again.",
        )],
        Circumstance::CopiedState { .. } => vec![prose(
            "Give this root its own state back, from its backend's earlier versions, or start it empty. Then use `init -reconfigure`, which copies nothing.",
        )],
        Circumstance::MayBeBehind(_) => vec![prose(
            "Bring this checkout up to date. In a shallow clone, `git fetch --unshallow` gets the history.",
        )],
        Circumstance::Described(description) => vec![prose(&description.remedy)],
        Circumstance::Behind(undone) => catch_up(undone.values().map(|work| &work.commit).collect(), is_in_ci),
        Circumstance::LostState(LostState { backup, versions, .. }) => {
            match (versions, backup.as_ref().filter(|_| !is_in_ci)) {
                (Versions::File(path), _) if !is_in_ci => vec![
                    prose("Put back Terraform's own copy from before its last write, which is this file:"),
                    Line::Code(shell_word(path)),
                ],
                (Versions::Command(command), _) => vec![
                    prose("If the backend keeps versions, bring the last one back. To list them:"),
                    Line::Code(command.clone()),
                ],
                (Versions::Workspace, _) => {
                    vec![prose("Bring an earlier version back from the workspace's States page.")]
                }
                (_, Some(id)) => vec![
                    prose("To restore the last backup, which may lack later changes:"),
                    Line::Code(format!("tfguard restore {id}")),
                ],
                (Versions::Unknown, _) => vec![prose(
                    "Check the backend's settings, and whether it keeps earlier versions.",
                )],
                _ => vec![prose(
                    "Look for a newer copy of the state in another checkout or on another machine. If there is none, import the objects with `import` blocks.",
                )],
            }
        }
    }
}

fn catch_up(commits: Vec<&Commit>, is_in_ci: bool) -> Vec<Line> {
    let command = |commit: &&Commit| match &commit.applied {
        _ if commit.is_of_a_submodule => Some("git submodule update --recursive".to_owned()),
        _ if commit.branch.is_empty() => None,
        Some(_) => Some(format!("git pull --no-rebase origin {}", shell_word(&commit.branch))),
        None => Some(format!("git merge {}", shell_word(&commit.branch))),
    };
    let commands = commits
        .iter()
        .filter_map(command)
        .unique()
        .take(MOST_BRANCHES)
        .map(Line::Code)
        .collect_vec();
    let branches = some_of(
        commits
            .iter()
            .map(|commit| &commit.branch)
            .filter(|branch| !branch.is_empty())
            .unique(),
        MOST_BRANCHES,
    );
    match &commands[..] {
        [] => vec![Line::Prose(
            "Merge that work first. If it is not on the remote, ask whoever applied it to push it.".to_owned(),
        )],
        _ if is_in_ci => vec![Line::Prose(format!(
            "Run the job on a commit that has the work of {branches}."
        ))],
        _ => [vec![Line::Prose("To bring that work in first:".to_owned())], commands].concat(),
    }
}

fn branches<'a>(undone: impl Iterator<Item = &'a UndoneWork>) -> impl Iterator<Item = &'a String> {
    undone
        .map(|work| &work.commit.branch)
        .filter(|branch| !branch.is_empty())
        .unique()
}
