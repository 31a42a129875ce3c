//! What a policy holds: its rules, watches, approvals and settings.

use anyhow::{Result, bail, ensure};
use foldhash::HashSet;
use serde::Deserialize;

use crate::core::effect::{Effect, Tier};
use crate::core::plan::Change;
use crate::core::policy::approval::Approval;
use crate::core::policy::environment::Environment;
use crate::core::policy::scope::Scope;
use crate::core::policy::selector::{Selector, Subject};
use crate::core::policy::watch::Watch;
use crate::core::state_name::StateName;
use crate::core::way::Way;
use crate::model::Address;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Enforce,
    Warn,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Strictness {
    Strict,
    /// Disposable objects count as routine, so they need no consent.
    Quiet,
}

/// All policy files that apply to a directory, merged.
#[derive(Debug, Clone)]
pub struct Policy {
    /// The names of the policy files, nearest first.
    pub files: Vec<String>,
    pub locked_files: Vec<String>,
    pub mode: Mode,
    /// The profile is `None` if no file states one, which means strict.
    pub profile: Option<Strictness>,
    pub watches: Vec<OwnWatch>,
    pub approved: Vec<Approval>,
    /// The `file:line` of the nearest `approved` key. A file can have only one, so a new approval is added to that
    /// list.
    pub approved_list: Option<String>,
    /// The rules of all the files, nearest file first.
    pub rules: Vec<Rule>,
    /// The rules of each file with `locked = true`. A plan has to satisfy each of these lists as well as `rules`.
    pub floors: Vec<Vec<Rule>>,
    /// The nearest `[environment.NAME]` table of each name, and then the tables of the locked files, which apply too.
    pub environments: Vec<Environment>,
    pub keep_backups: usize,
    pub automatic_backups: bool,
    /// Whether `terraform plan` ends with tfguard's report. If this is unset, it does so only at a terminal.
    pub reports_plans: Option<bool>,
    pub plan_parallelism: Option<std::num::NonZeroU16>,
    /// The name of the git remote that holds the team's record.
    pub team_remote: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Rule {
    pub selectors: Vec<Selector>,
    pub actions: Option<Vec<Effect>>,
    pub scope: Scope,
    pub tier: Option<Tier>,
    pub accept: Option<Vec<Way>>,
    pub override_env: Option<Assignment>,
    pub message: Option<String>,
    pub snapshot: Option<Snapshot>,
    /// The ids of the watches that this rule silences.
    pub ignore: Vec<String>,
    /// The rule's `file:line`.
    pub place: String,
}

/// What saves an object's data before an apply destroys it: a cloud snapshot by tfguard, or a team's own program.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Snapshot {
    BuiltIn,
    Program(Program),
}

/// A team's own snapshot program.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Program {
    pub program: String,
    pub arguments: Vec<String>,
    /// The policy file that names the program.
    pub file: String,
}

/// A `[[watch]]` table from a policy file. A watch names a harmful change to an attribute.
#[derive(Debug, Clone)]
pub struct OwnWatch {
    pub selectors: Vec<Selector>,
    pub watch: Watch,
    /// The watch's `file:line`.
    pub place: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Assignment {
    pub name: String,
    pub value: String,
}

impl OwnWatch {
    /// True if the watch applies to this address. A watch on `aws_instance.a` also applies to `aws_instance.a[0]`.
    pub fn matches(&self, address: &Address) -> bool {
        let subject = Subject::new(address, address.knowledge().default_tier(Effect::Delete));
        self.selectors
            .iter()
            .any(|selector| selector.matches_any_instance(&subject))
    }

    pub fn may_have_matched(&self, address: &Address) -> bool {
        let subject = Subject::new(address, Tier::Guarded);
        self.selectors
            .iter()
            .any(|selector| selector.may_have_matched(&subject))
    }
}

impl Policy {
    pub fn is_quiet(&self) -> bool {
        self.profile == Some(Strictness::Quiet)
    }

    /// True if any rule may apply to this effect on this state. Some detectors run only if there is such a rule.
    pub fn has_a_rule_on(&self, effect: Effect, state: &StateName) -> bool {
        self.all_rules()
            .any(|rule| rule.covers(effect) && rule.scope.may_hold(state))
    }

    fn all_rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().chain(self.floors.iter().flatten())
    }

    /// True if a rule's `ignore` silences the watch `id` for this object. That loosens the policy, so each locked file
    /// has to agree.
    pub fn ignores(&self, id: Option<&str>, effect: Effect, change: &Change, state: &StateName) -> bool {
        let tier = change.knowledge().default_tier(Effect::Delete);
        let silences = |rule: &Rule| {
            id.is_some_and(|id| rule.ignore.iter().any(|ignored| ignored == id))
                && rule.actions.as_ref().is_none_or(|actions| actions.contains(&effect))
                && rule.scope.surely_holds(state)
                && rule
                    .selectors
                    .iter()
                    .any(|selector| selector.matches(&Subject::new(&change.address, tier)))
        };
        self.floors
            .iter()
            .chain([&self.rules])
            .all(|rules| rules.iter().any(silences))
    }

    /// Rejects duplicate and unknown watch ids. A misspelt id would leave a team wondering why it is still stopped.
    pub fn check_ids(&self, is_built_in: fn(&str) -> bool) -> Result<()> {
        let mut own = HashSet::default();
        for OwnWatch { watch, place, .. } in &self.watches {
            if let Some(id) = &watch.id {
                ensure!(
                    own.insert(id) && !is_built_in(id),
                    "{place}: another watch has the id `{id}`"
                );
            }
        }
        for Rule { ignore, place, .. } in &self.rules {
            if let Some(id) = ignore.iter().find(|id| !own.contains(id) && !is_built_in(id)) {
                bail!("{place}: no watch has the id `{id}`. A report gives each id in square brackets");
            }
        }
        Ok(())
    }

    /// Returns a rule with `accept = []` that may apply to this state. Such a rule holds even with `mode = "warn"`.
    pub fn prohibition(&self, state: &StateName) -> Option<&Rule> {
        self.all_rules()
            .find(|rule| rule.forbids() && rule.scope.may_hold(state))
    }
}

impl Rule {
    pub fn forbids(&self) -> bool {
        self.accept.as_ref().is_some_and(Vec::is_empty)
    }

    /// True if the rule limits the ways through, raises the tier above `default`, or makes it critical.
    pub fn protects(&self, default: Tier) -> bool {
        self.limits_ways() || self.tier.is_some_and(|tier| tier > default || tier == Tier::Critical)
    }

    /// True if the rule only sets `snapshot` or `ignore`. Such a rule is skipped in the search for the first matching
    /// rule, or it would hide a later, protective rule.
    pub fn sets_no_terms(&self) -> bool {
        (self.snapshot.is_some() || !self.ignore.is_empty())
            && self.tier.is_none()
            && !self.limits_ways()
            && self.message.is_none()
    }

    /// Returns the rule's tier, or else `default`. With `accept` or `override_env`, the tier is at least guarded.
    pub fn tier_over(&self, default: Tier) -> Tier {
        let tier = self.tier.unwrap_or(default);
        if self.limits_ways() {
            tier.max(Tier::Guarded)
        } else {
            tier
        }
    }

    pub fn limits_ways(&self) -> bool {
        self.accept.is_some() || self.override_env.is_some()
    }

    /// True if the rule applies to this effect. Without `actions`, a rule applies only to effects that may lose data,
    /// and to `orphan`.
    pub fn covers(&self, effect: Effect) -> bool {
        match &self.actions {
            Some(actions) if effect == Effect::PossibleLoss => {
                actions.contains(&Effect::UnknownAction) || actions.contains(&Effect::Lose)
            }
            Some(actions) => actions.contains(&effect),
            None => effect.loses_data() || effect == Effect::Orphan,
        }
    }
}

impl TryFrom<String> for Assignment {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        match text.split_once('=') {
            Some((name, value)) if is_name(name) && !value.is_empty() => Ok(Self {
                name: name.into(),
                value: value.into(),
            }),
            _ => Err("override_env must have the form NAME=value"),
        }
    }
}
