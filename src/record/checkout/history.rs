//! What the check for old code may ask of this checkout's history.

use std::rc::Rc;

use crate::config::Edit;

/// A commit that this checkout lacks.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Commit {
    pub short_id: String,
    pub subject: String,
    /// How old the commit is, such as "2 hours ago".
    pub age: String,
    /// The branch to merge, out of those that contain the commit.
    pub branch: String,
    /// True if the checkout pins a submodule to this commit, but the submodule has an older one checked out.
    pub is_of_a_submodule: bool,
    /// Who applied the commit and when. This is set if the commit is known from the team's record.
    pub applied: Option<String>,
}

/// This checkout's own history. It is slow to read, so it is only asked about what looks stale.
pub trait History {
    /// Returns how the commit relates to this checkout, or `None` if git cannot tell, as in a shallow clone.
    fn standing(&self, commit: &str) -> Option<Rc<Standing>>;

    /// Returns the uncommitted edits and those of the last `commits` commits, and true if that is the whole history.
    fn latest(&self, commits: usize) -> Option<(Rc<[Edit]>, bool)>;
}

#[derive(Debug, Default)]
pub struct Standing {
    pub commit: Commit,
    /// True if the commit is on the upstream or the main branch. Other branches often hold code that is never applied.
    pub is_merged: bool,
    /// The edits of this checkout that the commit does not contain.
    pub own_edits: Vec<Edit>,
}
