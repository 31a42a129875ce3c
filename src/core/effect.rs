//! The table of effects: each thing that a plan can do to an object, as rules, reports and JSON name it.

use serde::{Deserialize, Serialize};

use crate::model::TypeKnowledge;

/// What a plan does to an object. A rule's `actions` and the `effect` key in JSON use these names.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display, strum::EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Effect {
    Delete,
    Replace,
    Forget,
    /// Terraform plans an action that tfguard does not know, so the object may be destroyed.
    #[serde(rename = "unknown")]
    #[strum(to_string = "unknown")]
    UnknownAction,
    /// A value cannot be compared, so the change may or may not lose data. Rules and JSON call this `unknown` too.
    #[serde(rename = "unknown", skip_deserializing)]
    #[strum(to_string = "unknown")]
    PossibleLoss,
    /// An update or a create destroys data, and applying the old configuration again does not bring it back.
    Lose,
    /// The refresh no longer finds the object, so the apply would stop tracking it.
    Orphan,
    /// The object stops working, until the old configuration is applied again.
    Stop,
    /// A protection of the object is switched off.
    Disarm,
    /// A value that was changed elsewhere is set back.
    Revert,
    /// An update is caused by a data source's new result or a provider's new default, and not by an edit.
    Unasked,
    /// The plan runs against the wrong state or account, or with another state's variables.
    Misplaced,
    /// The plan comes from old code, and undoes newer work.
    Stale,
    /// The state has lost the object, so the plan builds it a second time.
    StateLost,
    /// The apply bypasses an environment's `branch` or `appliers`.
    Unreviewed,
}

/// How much the loss of an object matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    Routine,
    Guarded,
    Critical,
}

#[derive(PartialEq)]
enum EffectGroup {
    Destruction,
    LossOfData,
    /// The effect is about where and when the whole plan runs.
    Situation,
    Other,
}

impl Effect {
    /// Returns the effect's verb (as in "this plan destroys"), its group, and its default tier. The tier is `None` if
    /// it depends on the resource type.
    fn row(self) -> (&'static str, EffectGroup, Option<Tier>) {
        use EffectGroup::{Destruction, LossOfData, Other, Situation};
        match self {
            Self::Delete | Self::Replace | Self::UnknownAction => ("destroys", Destruction, None),
            Self::Forget => ("forgets", Other, Some(Tier::Routine)),
            Self::PossibleLoss => ("may lose data in", LossOfData, Some(Tier::Guarded)),
            Self::Lose => ("loses data in", LossOfData, Some(Tier::Critical)),
            Self::Orphan => ("loses track of", Other, None),
            Self::Stop => ("stops", Other, Some(Tier::Routine)),
            Self::Disarm => ("removes a protection from", Other, Some(Tier::Routine)),
            Self::Revert => ("sets back", Other, Some(Tier::Routine)),
            Self::Unasked => ("makes a change that no edit asked for in", Other, Some(Tier::Routine)),
            Self::Unreviewed => (
                "has not been reviewed, and would change",
                Situation,
                Some(Tier::Guarded),
            ),
            Self::Misplaced => ("may be in the wrong place to change", Situation, Some(Tier::Guarded)),
            Self::Stale => ("undoes newer work on", Situation, Some(Tier::Guarded)),
            Self::StateLost => ("has lost its state, and would create", Situation, Some(Tier::Guarded)),
        }
    }

    pub fn verb(self) -> &'static str {
        self.row().0
    }

    pub fn destroys(self) -> bool {
        self.row().1 == EffectGroup::Destruction
    }

    pub fn loses_data(self) -> bool {
        self.destroys() || self.row().1 == EffectGroup::LossOfData
    }

    pub fn is_of_the_situation(self) -> bool {
        self.row().1 == EffectGroup::Situation
    }
}

impl TypeKnowledge<'_> {
    /// Returns the tier of an effect on such an object, where no rule says otherwise.
    pub fn default_tier(self, effect: Effect) -> Tier {
        match effect.row().2 {
            Some(tier) => tier,
            None if self.is_critical() => Tier::Critical,
            None if effect == Effect::Replace && self.is_revised_by_replacing() => Tier::Routine,
            None => Tier::Guarded,
        }
    }
}
