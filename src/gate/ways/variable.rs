//! The `env` way: `TFGUARD_ALLOW`, a rule's own variable, or `approved` in the policy. The verdict already counts these.

use crate::describe::assignments;
use crate::gate::ways::contract::{GrantStanding, WayThrough};

pub const WAY: WayThrough = WayThrough {
    command: |verdict, commands| {
        format!(
            "{} {}",
            assignments(verdict),
            commands.apply.as_deref().unwrap_or("terraform apply")
        )
    },
    // This way stores no grants.
    check_grant: |_, _| GrantStanding::Irrelevant,
};
