//! Tells why a value is unknown until the apply: because of the configuration, or because the provider fills it in.
//!
//! `retention = aws_ssm_parameter.new.value` may turn out to be anything. An argument that is left out, or set to a
//! variable that is null, can be unknown too. Then the provider fills it in, and nobody has asked for a change.

use std::cell::OnceCell;

use foldhash::HashSet;

use crate::core::{Change, Plan};
use crate::model::{ConfigExpression, ResourceBlock, Trail, attribute};

pub struct Unknowns<'a> {
    plan: &'a Plan,
    /// The resources that the plan changes or has yet to read. Only their values can be unknown.
    changing: OnceCell<HashSet<String>>,
}

impl<'a> Unknowns<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self {
            plan,
            changing: OnceCell::new(),
        }
    }

    /// True if the configuration may be why the value at `path` is unknown. Also true if the resource's block cannot be
    /// found. `path` is dotted and has no indexes, as in `rule.expiration.days`.
    pub fn is_configured(&self, change: &Change, path: &str) -> bool {
        let Some(block) = self.plan.config.block(&change.address) else {
            return true;
        };
        let mut arguments = block
            .arguments_along(path)
            .filter(|argument| argument.constant.is_none());
        if block.place.is_some() {
            return arguments.any(|argument| self.can_be_unknown(change, block, argument));
        }
        // The source file was not read, and plan JSON shows no functions, locals or dynamic blocks. So any expression
        // that is not a constant may be the cause.
        let name = attribute(path);
        let may_be_in_a_dynamic_block = !block.arguments.contains_key(name) && change.after[name].is_array();
        may_be_in_a_dynamic_block || arguments.next().is_some()
    }

    fn can_be_unknown(&self, change: &Change, block: &ResourceBlock, argument: &ConfigExpression) -> bool {
        let trail = Trail::of(
            &self.plan.config,
            &change.address.module_block(),
            block,
            &argument.references,
        );
        let changing = self.changing.get_or_init(|| {
            self.plan
                .changes
                .iter()
                .map(|change| change.address.resource())
                .collect()
        });
        argument.is_unpredictable
            || trail.is_unpredictable
            || trail.is_opaque
            || trail.links.iter().any(|link| changing.contains(&link.resource))
    }
}
