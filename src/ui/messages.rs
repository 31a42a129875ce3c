//! The single sentences that workflows say. Reports are in `report`, and an error is worded where it arises.

use std::fmt::Display;

type Text<'a> = &'a dyn Display;

#[derive(strum::Display)]
pub enum Gate<'a> {
    #[strum(
        to_string = "this command line might apply, but cannot be read for certain, so it runs without any approval. Put the subcommand first, on the command line."
    )]
    UnreadableLine,
    #[strum(to_string = "TFGUARD_OFF=1, so this apply is not guarded.")]
    SwitchedOff,
    #[strum(
        to_string = "a policy holds this run, so nothing was applied. Have the policy overridden at\n  {0}\nand then apply that same run, here and not in the browser, so that it is judged:\n  {1}"
    )]
    HeldRun(Text<'a>, Text<'a>),
    #[strum(to_string = "this backend cannot save a plan, so this apply is not judged (mode = \"warn\").")]
    NotJudged,
    #[strum(to_string = "the snapshot at {0} is therefore not taken.")]
    NoSnapshot(Text<'a>),
    #[strum(to_string = "{0}: this backend cannot save a plan, so the apply cannot be judged and was refused.\n{1}")]
    RefusedUnjudged(Text<'a>, Text<'a>),
    #[strum(to_string = "The rule at {0} has accept = [], which holds in every mode and cannot be checked here.")]
    Forbidden(Text<'a>),
    #[strum(to_string = "To apply unjudged, put mode = \"warn\" in {0}.")]
    HowToWarn(Text<'a>),
    #[strum(to_string = "tfguard refused: {0}")]
    RefusedInStream(Text<'a>),
    #[strum(to_string = "tfguard refused this apply")]
    RefusedUnjudgedInStream,
    #[strum(to_string = "tfguard stopped this apply")]
    StoppedInStream,
    #[strum(to_string = "the state is backed up as {0}.")]
    BackedUp(Text<'a>),
    #[strum(to_string = "{0} is backed up as {1}.")]
    OtherBackedUp(Text<'a>, Text<'a>),
    #[strum(to_string = "saving {0} with {1}.")]
    Saving(Text<'a>, Text<'a>),
    #[strum(
        to_string = "taking a snapshot of {0}. That can take long, and the snapshot costs money until you delete it."
    )]
    TakingSnapshots(Text<'a>),
    #[strum(to_string = "{0} is saved as {1}.")]
    SavedAs(Text<'a>, Text<'a>),
    #[strum(to_string = "{0}. Nothing is left, so nothing was applied.")]
    NothingLeft(Text<'a>),
    #[strum(to_string = "{0} is saved.")]
    Saved(Text<'a>),
    #[strum(to_string = "{0} is saved in {1}.")]
    SavedIn(Text<'a>, Text<'a>),
    #[strum(
        to_string = "nothing was approved. This takes a person at a terminal, who reads the refusal and types its phrase."
    )]
    NobodyToApprove,
    #[strum(to_string = "that is not the confirmation, so nothing was approved.")]
    NotApproved,
    #[strum(to_string = "Plan {0} may now be applied: once, within an hour.")]
    Approved(Text<'a>),
    #[strum(to_string = "{0} is planned with mock outputs of a dependency, so its apply may differ.")]
    MockInputs(Text<'a>),
    #[strum(to_string = "left out, as not initialised: {0}")]
    NotInitialised(Text<'a>),
}

/// Why a grant for the plan opens nothing.
#[derive(Clone, Copy, strum::Display)]
pub enum Lapsed {
    #[strum(to_string = "The backup for this plan is missing or damaged, so it opens nothing.")]
    DamagedBackup,
    #[strum(to_string = "The backup for this plan is more than an hour old, so it opens nothing.")]
    OldBackup,
    #[strum(to_string = "The backup for this plan was taken before the state last changed, so it opens nothing.")]
    StateChanged,
    #[strum(to_string = "The approval of this plan is more than an hour old, so it opens nothing.")]
    OldApproval,
}

#[derive(strum::Display)]
pub enum Backups<'a> {
    #[strum(to_string = "Backed up {0} (serial {1}) as {2}.")]
    Taken(Text<'a>, u64, Text<'a>),
    #[strum(
        to_string = "Plan {0} may now be applied: once, within an hour, while the state is\nunchanged. The backup holds the state, not the data."
    )]
    Granted(Text<'a>),
    #[strum(to_string = "Plan {0} may now be applied: once, within an hour, while the state is unchanged.")]
    GrantedWithData(Text<'a>),
    #[strum(to_string = "Restore it?")]
    AskToRestore,
    #[strum(to_string = "nothing was changed. To restore it, agree in a terminal or pass --yes.")]
    NotRestored,
    #[strum(
        to_string = "The state is restored. That brings back nothing that was deleted outside it, such as a volume or its data."
    )]
    Restored,
    #[strum(to_string = "The damaged file is kept as {0}. It holds secrets, as the state does.")]
    DamagedKept(Text<'a>),
    #[strum(to_string = "To take this back: tfguard restore {0}")]
    HowToUndo(Text<'a>),
    #[strum(to_string = "Nothing older than {0} is left to prune.")]
    NothingToPrune(Text<'a>),
    #[strum(to_string = "Delete them?")]
    AskToPrune,
    #[strum(to_string = "nothing was deleted. To delete them, agree in a terminal or pass --yes.")]
    NotPruned,
    #[strum(to_string = "They are deleted.")]
    Pruned,
    #[strum(
        to_string = "old events and backups have piled up. `tfguard prune` lists them, and asks before it deletes any."
    )]
    PruneIsDue,
    #[strum(to_string = "The log is empty.")]
    EmptyLog,
    #[strum(to_string = "The log has no event of this directory.")]
    NoEventHere,
}

#[derive(strum::Display)]
pub enum Fix<'a> {
    #[strum(to_string = "The state is {0}.")]
    OnState(Text<'a>),
    #[strum(to_string = "Make these moves?")]
    AskToMove,
    #[strum(to_string = "Make the moves in {0} roots?")]
    AskToMoveInRoots(usize),
    #[strum(to_string = "Adopt the new values?")]
    AskToAdopt,
    #[strum(to_string = "Is it the same object?")]
    AskIfSame,
    #[strum(to_string = "Are they the same objects?")]
    AskIfAllSame,
    #[strum(to_string = "Make this transfer?")]
    AskToTransfer,
    #[strum(to_string = "Store them in plain text?")]
    AskToDecrypt,
    #[strum(to_string = "Undo the repair of {0} now?")]
    AskToUndo(Text<'a>),
    #[strum(to_string = "\n{0} To agree, run this again with {1}.")]
    AgreeByFlag(Text<'a>, Text<'a>),
    #[strum(to_string = "\n{0} To agree, run this again with {1}, or in a terminal.")]
    AgreeByFlagOrTerminal(Text<'a>, Text<'a>),
    #[strum(to_string = "Dry run: nothing was changed.")]
    DryRun,
    #[strum(to_string = "Nothing was changed")]
    Unchanged,
    #[strum(to_string = "Nothing to repair")]
    NothingToRepair,
    #[strum(to_string = "Planned again, as rehearsed")]
    AsRehearsed,
    #[strum(to_string = "The repair was made, but could not be confirmed.\n{0}")]
    Unconfirmed(Text<'a>),
    #[strum(to_string = "Edited the state. Its backup is {0}.")]
    Edited(Text<'a>),
    #[strum(to_string = "Wrote {0}; commit it with your change.")]
    Wrote(Text<'a>),
    #[strum(to_string = "To undo the repair:{0}")]
    HowToUndo(Text<'a>),
    #[strum(to_string = "The repair is undone.")]
    Undone,
    #[strum(to_string = "\nDry run: nothing was transferred.")]
    TransferDryRun,
    #[strum(to_string = "\nNothing was transferred.")]
    NotTransferred,
    #[strum(
        to_string = "An interrupted transfer was to give {0} to {1}. That state does not hold the same objects now, so they stay in {2}."
    )]
    NeverArrived(Text<'a>, Text<'a>, Text<'a>),
    #[strum(to_string = "Finished an interrupted transfer: {0} left {1}.")]
    Finished(Text<'a>, Text<'a>),
}

#[derive(strum::Display)]
pub enum Setup<'a> {
    #[strum(to_string = "Write {0}, which lets disposable objects pass without consent?")]
    AskToWritePolicy(Text<'a>),
    #[strum(to_string = "{0} was not written. To write it, agree in a terminal or pass --yes.")]
    PolicyNotWritten(Text<'a>),
    #[strum(to_string = "Wrote {0}. Its comments show more rules. Commit it for your team.")]
    PolicyWritten(Text<'a>),
    #[strum(to_string = "Installed tfguard, {0} in {1}")]
    Installed(Text<'a>, Text<'a>),
    #[strum(to_string = "{0} is guarded; the real binary is {1}")]
    Wrapped(Text<'a>, Text<'a>),
    #[strum(to_string = "Put it first on PATH:\n  {0}")]
    SetPath(Text<'a>),
    #[strum(to_string = "Add it to PATH in {0}?")]
    AskToEditProfiles(Text<'a>),
    #[strum(
        to_string = "No profile was changed. Pass --yes, or add this to the end of {0} and of your login profile:\n  {1}"
    )]
    ProfilesUnchanged(Text<'a>, Text<'a>),
    #[strum(to_string = "{0} puts it on PATH.")]
    ProfileEdited(Text<'a>),
    #[strum(to_string = "{0:#}. Add this to its end yourself:\n  {1}")]
    ProfileFailed(Text<'a>, Text<'a>),
    #[strum(to_string = "Your own shell may read none of these. {0}")]
    UnknownShell(Text<'a>),
    #[strum(to_string = "Open a new shell, then run: tfguard doctor")]
    RunDoctor,
    #[strum(to_string = "To give a repository a policy for your team, run this in it: tfguard init")]
    RunInit,
    #[strum(to_string = "Put back {0}")]
    PutBack(Text<'a>),
    #[strum(to_string = "A newer binary has taken its place, so this one is left where it is: {0}")]
    Superseded(Text<'a>),
    #[strum(to_string = "Removed {0}")]
    Removed(Text<'a>),
    #[strum(to_string = "Took the PATH line out of {0}")]
    ProfileCleaned(Text<'a>),
    #[strum(to_string = "Nothing was installed.")]
    NotInstalled,
    #[strum(to_string = "Deleted the backups and the log in {0}. Data that a snapshot saved is kept.")]
    Purged(Text<'a>),
    #[strum(to_string = "The log and the backups, which hold secrets, are yours to keep or delete in {0}")]
    StoreKept(Text<'a>),
}

#[derive(strum::Display)]
pub enum Doctor<'a> {
    #[strum(to_string = "the state here is called `{0}`")]
    State(Text<'a>),
    #[strum(to_string = "{0} has {1} = \"{2}\", which matches no state that tfguard knows of. It knows {3}")]
    IdleScope(Text<'a>, Text<'a>, Text<'a>, Text<'a>),
    #[strum(to_string = "{0} is guarded by {1}, and runs {2} at {3}")]
    Guarded(Text<'a>, Text<'a>, Text<'a>, Text<'a>),
    #[strum(to_string = "{0} is guarded in place")]
    Wrapped(Text<'a>),
    #[strum(to_string = "backups and the log go to {0}")]
    Store(Text<'a>),
    #[strum(to_string = "the provider relay and its schema cache are in use here, for {0}")]
    Relay(Text<'a>),
    #[strum(to_string = "the provider relay and its schema cache are not in use here: {0:#}")]
    NoRelay(Text<'a>),
    #[strum(to_string = "nothing goes round the guard in {0}")]
    ShellsGuarded(Text<'a>),
    #[strum(to_string = "{0} could not be tried: {1:#}")]
    ShellFailed(Text<'a>, Text<'a>),
    #[strum(
        to_string = "{0} would run {1} unguarded. To put tfguard last in each profile, run:\n  tfguard install --yes"
    )]
    ShellGoesRound(Text<'a>, Text<'a>),
    #[strum(to_string = "cron, an IDE and whatever else reads no profile stay unguarded. To cover them too:{0}")]
    Unwrapped(Text<'a>),
    #[strum(to_string = "the rule at {0} protects `{1}`, which matches nothing in {2}")]
    IdleRule(Text<'a>, Text<'a>, Text<'a>),
    #[strum(
        to_string = "the rule at {0} protects `{1}`, which has moved. The rule only holds while the moved block stays, so add the new address to it"
    )]
    MovedRule(Text<'a>, Text<'a>),
}

#[derive(strum::Display)]
pub enum Sharing<'a> {
    #[strum(to_string = "going on without the team's record on {0} ({1}). What is to be added is sent next time.")]
    OutOfReach(Text<'a>, Text<'a>),
    #[strum(to_string = "the team's log could not be fetched ({0}), so its newest events are missing.")]
    LogIsOld(Text<'a>),
    #[strum(to_string = "{0} of the team's events cannot be read. They are damaged, or need a newer tfguard.")]
    UnreadEvents(Text<'a>),
    #[strum(to_string = "No event matches.")]
    NoMatch,
    #[strum(to_string = "the team's record on {0} can be read and written")]
    Works(Text<'a>),
    #[strum(
        to_string = "the team's record on {0} can be read, but not written ({1}), so no approval by id counts from here"
    )]
    ReadOnly(Text<'a>, Text<'a>),
    #[strum(to_string = "the team's record on {0} cannot be read: {1}")]
    Unreadable(Text<'a>, Text<'a>),
    #[strum(
        to_string = "tfguard can keep one record for your team, under refs/tfguard/ on {0}. Each apply then pushes who ran it, on which machine and why, the names of the state, its var-files and what was destroyed, counts, commit and plan ids, and short hashes of the code. It never pushes a value, a backup or a report."
    )]
    Offer(Text<'a>),
    #[strum(to_string = "Keep the record on {0}?")]
    Ask(Text<'a>),
    #[strum(to_string = "To keep it, take the # off the two lines of [team] in that file.")]
    HowToSwitchOn,
}
