//! What the check for old code may ask of this checkout's history.

use std::rc::Rc;

use crate::config::Edit;

/// A commit that this checkout lacks.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Commit {
    pub short_id: String,
    pub subject: String,
    /// Such as "2 hours ago".
    pub age: String,
    /// The one to merge, of those that hold it.
    pub branch: String,
    /// The checkout's own commit names it for a submodule, in which an older one is checked out.
    pub is_of_a_submodule: bool,
    /// Set where it is the team's record that knows it: who applied it, and when.
    pub applied: Option<String>,
}

/// This checkout's own history. It is slow to read, so it is only asked about what looks stale.
pub trait History {
    /// `None` if git cannot tell how the commit is related to this checkout, as in a shallow clone.
    fn standing(&self, commit: &str) -> Option<Rc<Standing>>;

    /// The edits that are not committed, and those of so many commits before them. With whether there are no others.
    fn latest(&self, commits: usize) -> Option<(Rc<[Edit]>, bool)>;
}

#[derive(Debug, Default)]
pub struct Standing {
    pub commit: Commit,
    /// It is on the branch that this one follows, or on the main one. Others often hold what is never applied.
    pub is_merged: bool,
    /// What this checkout has done that the commit does not build on.
    pub own_edits: Vec<Edit>,
}
