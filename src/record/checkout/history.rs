//! The questions about this checkout's git history that tfguard asks to find out whether the checked-out code is older
//! than the code that was last applied.

use std::rc::Rc;

use crate::config::Edit;

/// A commit that this checkout lacks.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Commit {
    pub short_id: String,
    pub subject: String,
    /// How old the commit is, such as "2 hours ago".
    pub age: String,
    /// The branch to merge.
    pub branch: String,
    /// True if the checkout pins a submodule to this commit, but the submodule has an older one checked out.
    pub is_of_a_submodule: bool,
    /// Who applied the commit and when. This is set if the commit is known from the team's record.
    pub applied: Option<String>,
}

/// This checkout's own git history. Reading it is slow, so it is only consulted for changes that look like stale code.
/// Each method returns `None` if git cannot tell, as in a shallow clone.
pub trait History {
    /// Describes a commit that this checkout lacks, and that lies on this branch.
    fn describe(&self, commit: &str, branch: &str) -> Option<Commit>;

    /// Returns this checkout's edits that may still be waiting for their apply.
    fn pending(&self) -> Option<Rc<[Edit]>>;

    /// Returns the uncommitted edits and those of the last `commits` commits. The flag is true if those commits are the
    /// whole history.
    fn latest(&self, commits: usize) -> Option<(Rc<[Edit]>, bool)>;
}
