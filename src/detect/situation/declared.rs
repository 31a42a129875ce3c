//! Detects a run that is in another place than the policy's `[environment.NAME]` tables say.
//!
//! For example, prod lists `envs/prod.tfvars` and dev lists `envs/dev.tfvars`. A run that passes dev's file on one of
//! prod's states is `misplaced`, and so is a run that passes neither.

use std::path::Path;

use itertools::Itertools;

use crate::core::{Environment, Level, Plan, Policy, StateName};
use crate::detect::situation::circumstance::{Circumstance, Description};
use crate::model::{some_of, wildcard_match};

/// A run, as far as the declared environments care about it.
pub struct DeclaredPlace<'a> {
    pub policy: &'a Policy,
    pub state: &'a StateName,
    pub plan: &'a Plan,
    /// Says whether the run uses the var-file at this path. It gives `None` if the root has no such file.
    pub uses: &'a dyn Fn(&Path) -> Option<bool>,
    /// True for a saved plan. Its var-files are inferred from its values, so an unused file with the same values may
    /// seem used.
    pub is_inferred: bool,
    /// The accounts and clusters that the run works in, such as `account 111122223333` and `cluster prod-eu`.
    pub reached: &'a [String],
}

const CHECK_THE_CREDENTIALS: &str = "Check the credentials and the cluster's context, and plan again.";

impl DeclaredPlace<'_> {
    pub fn check(&self) -> Option<Circumstance> {
        let own = self.policy.environments_of(self.state).collect_vec();
        if own.is_empty() {
            return self.built_anew().or_else(|| self.others_account(None));
        }
        own.into_iter().find_map(|own| {
            self.wrong_var_files(own)
                .or_else(|| self.others_account(Some(own)))
                .or_else(|| self.unlisted_account(own))
        })
    }

    fn wrong_var_files(&self, own: &Environment) -> Option<Circumstance> {
        let left_out = own
            .var_files
            .iter()
            .find(|file| (self.uses)(file.as_ref()) == Some(false));
        let has_its_own = own.var_files.iter().any(|file| (self.uses)(file.as_ref()).is_some());
        let foreign = self
            .used_files()
            .find(|(other, file)| {
                let is_its_own = own.var_files.iter().any(|own| Path::new(own) == Path::new(file));
                !other.holds(self.state) && !is_its_own && !may_borrow(own, other)
            })
            .filter(|_| !self.is_inferred || left_out.is_some() || !has_its_own);
        match (foreign, left_out) {
            (Some((other, used)), meant) => Some(Circumstance::DeclaredVarFile {
                used: used.clone(),
                owner: other.name.clone(),
                own: own.name.clone(),
                meant: meant.cloned(),
            }),
            (None, Some(meant)) => Some(Description::misplaced(
                format!("this plan was made without {meant}"),
                format!("The policy lists that file for {}, at {}.", own.name, own.place),
                &format!("Plan again with -var-file={meant}."),
            )),
            (None, None) => None,
        }
    }

    fn built_anew(&self) -> Option<Circumstance> {
        let is_new = self.plan.stored == 0 && self.plan.vanished.is_empty();
        let (owner, file) = self.used_files().next().filter(|_| is_new)?;
        Some(Description::misplaced(
            format!(
                "this plan builds a second {}, under a state that is in no environment",
                owner.name
            ),
            format!(
                "{file} belongs to {}, whose states are {}.",
                owner.name,
                some_of(&owner.states, 2)
            ),
            &format!(
                "Check the backend's key and the workspace. If this state is meant to be new, add it at {}.",
                owner.place
            ),
        ))
    }

    fn others_account(&self, own: Option<&Environment>) -> Option<Circumstance> {
        let mut foreign = self
            .reached
            .iter()
            .filter(|reached| !own.is_some_and(|own| lists(own, reached)));
        let (reached, owner) = foreign.find_map(|reached| {
            Some((
                reached,
                self.policy
                    .environments
                    .iter()
                    .find(|other| !other.holds(self.state) && lists(other, reached))?,
            ))
        })?;
        let state = own.map_or("no environment", |own| &own.name);
        Some(Description::misplaced(
            format!("this plan reaches {}'s {reached}", owner.name),
            format!(
                "The policy gives that to {} at {}, and this state is in {state}.",
                owner.name, owner.place
            ),
            CHECK_THE_CREDENTIALS,
        ))
    }

    /// Detects an account or a cluster that the environment's `account` key does not list. Only the kinds that the key
    /// lists are checked: if it has only an AWS account, any cluster passes.
    fn unlisted_account(&self, own: &Environment) -> Option<Circumstance> {
        let is_taken_by_another_kind = |listed: &str, kind: &str| {
            let mut parts = self.reached.iter().filter_map(|reached| reached.split_once(' '));
            parts.any(|(other, id)| other != kind && wildcard_match(listed, id))
        };
        let reached = self.reached.iter().find(|reached| {
            let kind = reached.split(' ').next().unwrap_or_default();
            let is_meant = |listed: &String| may_name(listed, kind) && !is_taken_by_another_kind(listed, kind);
            !lists(own, reached) && own.accounts.iter().any(is_meant)
        })?;
        Some(Description::misplaced(
            format!("this plan reaches {reached}, which is not {}'s", own.name),
            format!(
                "The policy gives {} {}, at {}.",
                own.name,
                some_of(&own.accounts, 3),
                own.place
            ),
            CHECK_THE_CREDENTIALS,
        ))
    }

    fn used_files(&self) -> impl Iterator<Item = (&Environment, &String)> {
        let all = self.policy.environments.iter();
        all.flat_map(|environment| environment.var_files.iter().map(move |file| (environment, file)))
            .filter(|(_, file)| (self.uses)(file.as_ref()) == Some(true))
    }
}

/// True if `own` may use a var-file of `lender`. A disposable environment without var-files of its own has to borrow
/// one, which is harmless unless the lender is guarded, as prod is.
fn may_borrow(own: &Environment, lender: &Environment) -> bool {
    own.level == Some(Level::Disposable) && own.var_files.is_empty() && !lender.is_guarded()
}

fn lists(environment: &Environment, reached: &str) -> bool {
    let id = reached.split_once(' ').map_or(reached, |(_, id)| id);
    environment.accounts.iter().any(|listed| wildcard_match(listed, id))
}

/// True if the policy's `listed` text can name something of this kind. An AWS account's id is all digits, and an Azure
/// subscription's is a UUID. Any other text may name a project or a cluster.
fn may_name(listed: &str, kind: &str) -> bool {
    let is_a_uuid = listed.len() == 36 && listed.chars().all(|c| c == '-' || c.is_ascii_hexdigit());
    match kind {
        _ if listed.chars().all(|c| c.is_ascii_digit()) => kind == "account",
        "subscription" => is_a_uuid,
        _ => !is_a_uuid && kind != "account",
    }
}
