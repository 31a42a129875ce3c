//! What can happen in the simulated team, and how a seed picks it. Every step can follow every other, so any may be left out.

use fastrand::Rng;
use serde::{Deserialize, Serialize};

/// The resources that a configuration may declare. The policy makes the first one critical.
pub const NAMES: [&str; 6] = ["db", "a", "b", "c", "d", "e"];
/// The machines before this one stay. This one is a CI runner, which is made anew for each run.
pub const RUNNER: usize = 2;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Story {
    pub setting: Setup,
    pub steps: Vec<StoryStep>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    pub has_git: bool,
    pub has_a_team_record: bool,
    pub has_a_remote_backend: bool,
    /// The states start with four objects each, which the first machine has applied.
    pub is_deployed: bool,
    /// The policy declares dev and prod. Prod takes no coding agent, and with git only a clean, pushed `main`.
    pub has_environments: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum StoryStep {
    Edit(usize, Alteration, usize),
    Git(usize, Git),
    Run(Launch),
    /// Runs one of the commands that the last refusal has printed.
    Follow(usize),
    /// Runs the first of those commands that holds this text. A kept story uses it, since their order may change.
    FollowThe(String),
    RaiseRetentionByHand(usize),
    DeleteByHand(usize),
    LoseTheState(Environment),
    WaitTwoHours,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Alteration {
    Add,
    Remove,
    Rename,
    Update,
    ForceReplacement,
    ShortenRetention,
    Revert,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Git {
    Commit,
    Branch,
    BackToMain,
    Merge,
    Squash,
    Push,
    Fetch,
    Pull,
    Clone(Depth),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Depth {
    #[default]
    Full,
    Shallow,
    Partial,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Environment {
    #[default]
    Prod,
    Dev,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Launch {
    pub machine: usize,
    pub is_by_an_agent: bool,
    pub environment: Environment,
    pub action: Action,
    pub skip: Option<Skip>,
    pub permission: Permission,
    pub mistake: Option<Mistake>,
    pub fault: Option<Trouble>,
    /// The verdict is also asked for before and after the run, and the log is read.
    pub is_audited: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Action {
    #[default]
    Apply,
    Destroy,
    Target(usize),
    DestroyTargets(usize),
    Plan,
    SavePlan,
    ApplySavedPlan,
    Refresh,
    StateRm(usize),
    Import(usize),
    Fix,
    Check,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Skip {
    Named(usize),
    Misspelt(usize),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Permission {
    #[default]
    None,
    Phrase,
    Allow(usize),
    AllowAll,
    /// The plan id that a refusal printed last, whichever plan that was for.
    LastId,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Mistake {
    VarFile,
    Account,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Trouble {
    ApplyFailsAfter(usize),
    ApplyIsKilledAfter(usize),
    /// One call of Terraform's fails, counted from 0.
    CallFails(usize),
    KilledAtCall(usize),
    StoreCannotBeUsed,
    /// One file of the store is cut short, counted in the order of their paths.
    StoredFileIsDamaged(usize),
    RemoteIsDown,
    GitIsBroken,
}

impl Environment {
    pub fn other(self) -> Self {
        if self == Self::Prod { Self::Dev } else { Self::Prod }
    }
}

impl Story {
    /// Git makes a story several times slower, so two in three go without it.
    pub fn of(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let has_git = rng.u8(..3) == 0;
        let setting = Setup {
            has_git,
            has_a_team_record: has_git && rng.bool(),
            has_a_remote_backend: rng.bool(),
            is_deployed: rng.u8(..5) > 0,
            has_environments: seed % 4 == 3,
        };
        let mut steps = Vec::new();
        for _ in 0..rng.usize(2..7) {
            add_an_episode(rng, setting, &mut steps);
        }
        Self { setting, steps }
    }
}

fn pick<T: Copy>(rng: &mut Rng, weighted: &[(usize, T)]) -> T {
    let all: Vec<T> = weighted
        .iter()
        .flat_map(|&(weight, choice)| vec![choice; weight])
        .collect();
    all[rng.usize(..all.len())]
}

/// An episode is what one person does in one go: some edits, some git, perhaps a mishap, and then a run or two.
fn add_an_episode(rng: &mut Rng, setting: Setup, steps: &mut Vec<StoryStep>) {
    let machine = rng.usize(..RUNNER);
    let name = |rng: &mut Rng| pick(rng, &[(3, 0), (3, 1), (2, 2), (1, 3), (1, 4), (1, 5)]);
    if setting.has_git {
        let depth = pick(rng, &[(1, Depth::Full), (1, Depth::Shallow), (1, Depth::Partial)]);
        let before = pick(
            rng,
            &[
                (3, None),
                (3, Some(Git::Fetch)),
                (3, Some(Git::Pull)),
                (2, Some(Git::Branch)),
                (1, Some(Git::BackToMain)),
                (1, Some(Git::Clone(depth))),
            ],
        );
        steps.extend(before.map(|git| StoryStep::Git(machine, git)));
    }
    for _ in 0..rng.usize(..3) {
        let edit = pick(
            rng,
            &[
                (3, Alteration::Add),
                (2, Alteration::Remove),
                (1, Alteration::Rename),
                (3, Alteration::Update),
                (2, Alteration::ForceReplacement),
                (2, Alteration::ShortenRetention),
                (1, Alteration::Revert),
            ],
        );
        steps.push(StoryStep::Edit(machine, edit, name(rng)));
    }
    if setting.has_git {
        let after: &[Git] = pick(
            rng,
            &[
                (2, &[][..]),
                (2, &[Git::Commit]),
                (5, &[Git::Commit, Git::Push]),
                (1, &[Git::Merge, Git::Push]),
                (1, &[Git::Squash, Git::Push]),
            ],
        );
        steps.extend(after.iter().map(|git| StoryStep::Git(machine, *git)));
    }
    match rng.u8(..16) {
        0 => steps.push(StoryStep::RaiseRetentionByHand(name(rng))),
        1 => steps.push(StoryStep::DeleteByHand(name(rng))),
        2 | 3 => steps.push(StoryStep::LoseTheState(Environment::Prod)),
        4 => steps.push(StoryStep::WaitTwoHours),
        _ => {}
    }
    for _ in 0..rng.usize(1..3) {
        let (one, count) = (name(rng), rng.usize(..4));
        let action = pick(
            rng,
            &[
                (20, Action::Apply),
                (3, Action::Destroy),
                (4, Action::Target(one)),
                (1, Action::DestroyTargets(count + 3)),
                (1, Action::Plan),
                (3, Action::SavePlan),
                (3, Action::ApplySavedPlan),
                (1, Action::Refresh),
                (1, Action::StateRm(one)),
                (2, Action::Import(one)),
                (1, Action::Fix),
                (2, Action::Check),
            ],
        );
        let (skipped, file) = (name(rng), rng.usize(..16));
        let fault = pick(
            rng,
            &[
                (26, None),
                (6, Some(Trouble::ApplyFailsAfter(count / 2))),
                (2, Some(Trouble::ApplyIsKilledAfter(count))),
                (2, Some(Trouble::CallFails(count))),
                (1, Some(Trouble::KilledAtCall(count))),
                (1, Some(Trouble::StoreCannotBeUsed)),
                (1, Some(Trouble::StoredFileIsDamaged(file))),
                (1, Some(Trouble::RemoteIsDown)),
                (1, Some(Trouble::GitIsBroken)),
            ],
        );
        steps.push(StoryStep::Run(Launch {
            machine: pick(rng, &[(8, machine), (1, 1 - machine), (1, RUNNER)]),
            is_by_an_agent: rng.u8(..8) == 0,
            environment: pick(rng, &[(9, Environment::Prod), (1, Environment::Dev)]),
            action,
            skip: pick(
                rng,
                &[
                    (20, None),
                    (4, Some(Skip::Named(skipped))),
                    (1, Some(Skip::Misspelt(skipped))),
                ],
            ),
            permission: pick(
                rng,
                &[
                    (8, Permission::None),
                    (5, Permission::Phrase),
                    (2, Permission::Allow(one)),
                    (2, Permission::AllowAll),
                    (3, Permission::LastId),
                ],
            ),
            mistake: pick(
                rng,
                &[(18, None), (1, Some(Mistake::VarFile)), (2, Some(Mistake::Account))],
            ),
            fault,
            is_audited: rng.u8(..4) < if fault.is_some() { 3 } else { 1 },
        }));
        steps.extend(rng.bool().then(|| StoryStep::Follow(rng.usize(..6))));
    }
}
