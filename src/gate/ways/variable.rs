//! In the `env` way, consent comes from `TFGUARD_ALLOW`, a rule's own variable, or `approved` in the policy.
//! The verdict already takes these into account.

use crate::describe::assignments;
use crate::gate::ways::contract::{GrantStanding, WayThrough};

pub const WAY: WayThrough = WayThrough {
    offer: "To go ahead with this one plan, run the same command again with this in front:",
    command: assignments,
    // This way stores no grants.
    check_grant: |_, _| GrantStanding::Irrelevant,
};
