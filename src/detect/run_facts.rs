//! What tfguard has found out about a run, beside what Terraform said in its plan.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::core::{ChangeId, Plan};
use crate::detect::helm::Chart;
use crate::detect::narrowed::Narrowed;
use crate::detect::situation::Circumstance;
use crate::record::{PendingCode, Usage};

#[derive(Debug, Default)]
pub struct RunFacts {
    /// The signs that the run as a whole is wrong, such as the wrong account or an outdated
    /// checkout. Plan JSON alone shows none of them.
    pub situation: Vec<Circumstance>,
    /// One sentence for each check that could not run, with the cause.
    pub unchecked: Vec<String>,
    /// Set if a skip has left some changes out of the plan.
    pub narrowed: Option<Narrowed>,
    /// The addresses in the user's own `-target` flags, as opposed to the targets that tfguard passes to skip changes.
    pub targets: Vec<String>,
    /// True if the user asked to destroy everything in the state, and this plan is what a skip has left of that.
    pub is_part_of_a_whole_destroy: bool,
    /// How many objects the refresh is known to have found, not counting disposable ones.
    pub found: usize,
    /// The directory, var-files and accounts of this run. An apply stores them as the usual ones for its state.
    pub usage: Option<Usage>,
    /// True if the plan has `-target`, and tfguard's own plan without targets has failed.
    /// The targeted objects are then judged as if they were all that the state holds.
    pub is_the_rest_unread: bool,
    /// The other roots that read an output which the plan takes away.
    pub readers: Vec<Reader>,
    /// The chart of each Helm upgrade, by the release's address.
    pub charts: BTreeMap<String, Chart>,
    /// The deletions whose block no commit of this checkout has ever had.
    pub never_declared: BTreeSet<ChangeId>,
    /// The arguments that this checkout's pending edits remove, each as `TYPE.NAME.ATTRIBUTE`.
    pub removed_arguments: BTreeSet<String>,
    /// With `check --base REF`, one sentence for each way in which the policy is looser than it was at `REF`.
    pub looser: Vec<String>,
    /// The versions of the configuration blocks that this plan applies. They are stored once a
    /// later run sees that the apply has worked.
    pub pending_code: Option<PendingCode>,
}

/// Another root, and the outputs of this one that it reads.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Reader {
    /// The directory of that root, from the repository's top.
    pub root: String,
    pub outputs: BTreeSet<String>,
    /// False if a variable decides which state that root reads.
    pub certain: bool,
}

impl RunFacts {
    /// Returns the facts that the plan gives by itself.
    pub fn of(plan: &Plan) -> Self {
        Self {
            targets: plan.targets.clone(),
            found: plan.found,
            ..Self::default()
        }
    }

    /// Returns true for a destroy that leaves nothing in the state, with or without targets.
    pub fn is_a_whole_destroy(&self, plan: &Plan) -> bool {
        self.is_part_of_a_whole_destroy
            || plan.is_destroy_requested && (self.targets.is_empty() || plan.losses().count() >= plan.held.len())
    }
}
