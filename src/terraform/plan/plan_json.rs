//! Reads the output of `show -json`. Values stay unparsed text until they are known to matter.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use foldhash::HashSet;
use itertools::Itertools;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::core::{Change, Operation, Plan, Reading, Reason, Unchanged};
use crate::model::{Address, CALLER_IDENTITIES, Config, Failure, TypeKnowledge, address, value};
use crate::terraform::plan::archive;
use crate::terraform::plan::plan_entries::{ActionInvocation, EntryValues, PlanEntry, Raw, parsed};

const UID_KEYS: [&str; 2] = ["\"uid\":\"", "\"unique_id\":\""];

#[derive(Deserialize)]
struct PlanDocument<'a> {
    format_version: Option<String>,
    errored: Option<bool>,
    planned_values: Option<IgnoredAny>,
    #[serde(borrow)]
    resource_changes: Option<Vec<PlanEntry<'a>>>,
    resource_drift: Option<Vec<PlanEntry<'a>>>,
    action_invocations: Option<Vec<ActionInvocation<'a>>>,
    output_changes: Option<BTreeMap<String, EntryValues<'a>>>,
    prior_state: Option<PriorState<'a>>,
    variables: Raw<'a>,
    configuration: Raw<'a>,
}

#[derive(Deserialize)]
struct PriorState<'a> {
    #[serde(borrow)]
    values: Option<StateValues<'a>>,
}

#[derive(Deserialize)]
struct StateValues<'a> {
    #[serde(borrow)]
    outputs: Raw<'a>,
    root_module: Option<StateModule<'a>>,
}

#[derive(Deserialize)]
struct StateModule<'a> {
    #[serde(borrow, default)]
    resources: Vec<StateObject<'a>>,
    #[serde(default)]
    child_modules: Vec<StateModule<'a>>,
}

#[derive(Deserialize)]
struct StateObject<'a> {
    #[serde(borrow, default)]
    address: Cow<'a, str>,
    #[serde(borrow, default)]
    mode: Cow<'a, str>,
    #[serde(borrow, default, rename = "type")]
    resource_type: Cow<'a, str>,
    #[serde(default)]
    tainted: bool,
    deposed_key: Raw<'a>,
    depends_on: Raw<'a>,
    values: Raw<'a>,
    sensitive_values: Raw<'a>,
}

pub fn parse(json: &str) -> Result<Plan> {
    let mut document: PlanDocument = serde_json::from_str(json).map_err(|error| not_a_plan(json, Some(&error)))?;
    let Some(version) = document.format_version.take() else {
        return Err(not_a_plan(json, None));
    };
    // A plan with no changes has no `resource_changes`. A later format might have renamed that list, so its absence
    // only means "no changes" in the formats that we know.
    let may_omit_changes =
        document.planned_values.is_some() && (version.starts_with("0.") || version.starts_with("1."));
    if document.resource_changes.is_none() && !may_omit_changes {
        return Err(not_a_plan(json, None));
    }
    ensure!(document.errored != Some(true), archive::ERRORED);
    document.into_plan(if version == "0.1" {
        Reading::EarlyJson
    } else {
        Reading::Json
    })
}

/// Returns each object that the refresh found, with its id.
pub fn refreshed_objects(json: &str) -> Result<Vec<(Address, String)>> {
    let document: PlanDocument = serde_json::from_str(json)?;
    let mut modules = Vec::from_iter(document.prior_state.and_then(|state| state.values?.root_module));
    let mut found = Vec::new();
    while let Some(module) = modules.pop() {
        modules.extend(module.child_modules);
        for object in module.resources {
            let address = Address {
                resource_type: object.resource_type.into(),
                ..Address::parse(&object.address).unwrap_or_default()
            };
            let id = address.knowledge().id_of(&parsed(object.values)?).to_owned();
            found.push((address, id));
        }
    }
    Ok(found)
}

/// Returns an error that says what was given instead of a plan.
fn not_a_plan(json: &str, error: Option<&serde_json::Error>) -> anyhow::Error {
    let first = serde_json::Deserializer::from_str(json)
        .into_iter::<BTreeMap<String, IgnoredAny>>()
        .next();
    let has = |key: &str| matches!(&first, Some(Ok(keys)) if keys.contains_key(key));
    let given = match error {
        _ if json.trim().is_empty() => "the input is empty".to_owned(),
        _ if has("@level") => "this is the log stream of `plan -json`".to_owned(),
        _ if has("lineage") => "this is a state file".to_owned(),
        // The parser's recursion limit does not apply to values, which stay unparsed. So it is the prior state's
        // `child_modules` that nest too deeply.
        Some(error) if error.to_string().starts_with("recursion limit") => return address::too_deep(),
        Some(error) if error.is_eof() => format!("this JSON is truncated ({error})"),
        Some(error) if error.is_data() => format!("this JSON does not have the shape of a plan ({error})"),
        Some(error) => format!("this is not valid JSON ({error})"),
        None if has("values") => "this is `show -json` of a state".to_owned(),
        None if has("planned_values") && has("format_version") => {
            "this plan's format_version is newer than tfguard".to_owned()
        }
        None => "this JSON has no format_version, or no planned changes".to_owned(),
    };
    anyhow!(
        Failure::new(format!("not a plan: {given}"))
            .hint("Expected a saved plan, or the output of `terraform show -json PLAN`")
    )
}

impl PlanDocument<'_> {
    fn into_plan(self, reading: Reading) -> Result<Plan> {
        let mut plan = Plan {
            reading,
            ..Plan::default()
        };
        let entries = self.resource_changes.as_deref().unwrap_or_default();
        let destroys = entries.iter().any(|entry| entry.outline_effect().is_some());
        let mut unchanged = Vec::new();
        for entry in entries {
            [entry.change.before, entry.change.after]
                .iter()
                .flatten()
                .try_for_each(|raw| value::check_depth(raw.get()))?;
            address::check_depth(&entry.address)?;
            let mut change = entry.outline();
            plan.stored += usize::from(
                !change.address.is_data && !matches!(change.operation, Operation::Create | Operation::Read),
            );
            if let Some(previous) = entry.previous_address.as_deref().and_then(Address::parse) {
                plan.pending_moves.push((previous, change.address.clone()));
            }
            if change.operation == Operation::NoOp {
                plan.imports.extend(change.importing.then(|| change.address.clone()));
                unchanged.push((entry, change.address));
                continue;
            }
            entry.change.fill(&mut change)?;
            plan.changes.push(change);
        }
        for invocation in self.action_invocations.iter().flatten() {
            let trigger = invocation
                .lifecycle_action_trigger
                .as_ref()
                .and_then(|trigger| Address::parse(&trigger.triggering_resource_address));
            plan.dependencies
                .entry(invocation.address.clone())
                .or_default()
                .extend(trigger.map(|address| address.resource()));
        }
        // One action can be triggered by many objects.
        for invocation in self
            .action_invocations
            .iter()
            .flatten()
            .unique_by(|one| (&one.address, one.config_values.map(RawValue::get)))
        {
            let change = invocation.as_change()?;
            plan.secrets.add_marked(&change.after, &change.after_sensitive);
            plan.changes.push(change);
        }
        for (name, output) in self.output_changes.iter().flatten() {
            plan.stored_outputs.insert(name.clone(), parsed(output.before)?);
            match output.actions.iter().flatten().next().map(String::as_str) {
                Some("delete") => plan.removed_outputs.push(name.clone()),
                Some("create" | "update") => drop(plan.changed_outputs.insert(name.clone(), parsed(output.after)?)),
                _ => {}
            }
        }
        let prior_outputs = parsed(
            self.prior_state
                .as_ref()
                .and_then(|state| state.values.as_ref()?.outputs),
        )?;
        for (name, output) in prior_outputs.as_object().into_iter().flatten() {
            plan.stored_outputs
                .entry(name.clone())
                .or_insert_with(|| output["value"].clone());
            plan.secrets.add_marked(&output["value"], &output["sensitive"]);
        }
        plan.variables = value::children(&parsed(self.variables)?)
            .into_iter()
            .map(|(name, variable)| (value::path_text(&[name]), variable["value"].clone()))
            .collect();
        if destroys {
            plan.neighbours = neighbours(&plan, &unchanged)?;
        }
        self.add_context(&mut plan)?;
        if self.prior_state.is_none() {
            let kept = plan
                .changes
                .iter()
                .filter(|change| !change.before.is_null())
                .map(|change| &change.address);
            plan.found = kept
                .chain(unchanged.iter().map(|(_, address)| address))
                .filter(|address| counts_as_found(address))
                .count();
        }
        if !plan.changes.is_empty() || !plan.vanished.is_empty() || !plan.imports.is_empty() {
            let with_values = |(entry, address): (&PlanEntry, Address)| {
                Some(Unchanged {
                    address,
                    json: entry.change.before?.get().into(),
                })
            };
            plan.unchanged = unchanged.into_iter().filter_map(with_values).collect();
        }
        Ok(plan)
    }

    /// Adds what lies around the changes: the configuration, the drift and the secrets.
    fn add_context(&self, plan: &mut Plan) -> Result<()> {
        plan.config = Config::from_json(&parsed(self.configuration)?);
        for entry in self.resource_drift.iter().flatten() {
            plan.drift.push(entry.whole()?);
        }
        // Drift entries without an address are left out. The releases that write them (Terraform 0.15) also report an
        // object as deleted when it has only gained an instance key.
        plan.vanished = plan
            .drift
            .iter()
            .filter(|drift| drift.operation == Operation::Delete && !drift.name.is_empty())
            .cloned()
            .collect();
        let entries = self.resource_changes.iter().chain(&self.resource_drift).flatten();
        for values in entries
            .map(|entry| &entry.change)
            .chain(self.output_changes.iter().flat_map(BTreeMap::values))
        {
            for marks in [values.before_sensitive, values.after_sensitive] {
                add_secrets(plan, values.before, marks)?;
                add_secrets(plan, values.after, marks)?;
            }
        }
        for (name, given) in &plan.variables {
            if plan
                .config
                .variable("", name)
                .is_some_and(|variable| variable.sensitive)
            {
                plan.secrets.add(given);
            }
        }
        plan.config
            .sensitive_constants()
            .for_each(|constant| plan.secrets.add(constant));
        self.add_prior_state(plan)
    }

    fn add_prior_state(&self, plan: &mut Plan) -> Result<()> {
        let Some(state) = self.prior_state.as_ref().and_then(|state| state.values.as_ref()) else {
            return Ok(());
        };
        let changing: HashSet<String> = plan.changes.iter().map(|change| change.name.clone()).collect();
        let mut tainted = HashSet::default();
        let mut modules: Vec<&StateModule> = state.root_module.iter().collect();
        while let Some(module) = modules.pop() {
            modules.extend(&module.child_modules);
            for object in &module.resources {
                add_secrets(plan, object.values, object.sensitive_values)?;
                if object.mode == "managed" {
                    plan.held.push(object.address.as_ref().into());
                    plan.found_with_a_uid += usize::from(
                        object
                            .values
                            .is_some_and(|values| UID_KEYS.iter().any(|key| values.get().contains(key))),
                    );
                    plan.found += usize::from(!TypeKnowledge::of(&object.resource_type).is_disposable());
                } else if CALLER_IDENTITIES.contains(&&*object.resource_type) {
                    plan.caller_identities.push(Change {
                        address: Address::parse(&object.address).unwrap_or_default(),
                        before: parsed(object.values)?,
                        before_sensitive: parsed(object.sensitive_values)?,
                        ..Change::default()
                    });
                }
                if object.mode == "data"
                    && let Some((address, values)) = Address::parse(&object.address).zip(object.values)
                {
                    plan.lookups.push(Unchanged {
                        address,
                        json: values.get().into(),
                    });
                }
                if object.deposed_key.is_some() || !changing.contains(&*object.address) {
                    continue;
                }
                if object.tainted {
                    tainted.insert(&*object.address);
                }
                if let Some(names) = object.depends_on.and_then(|raw| serde_json::from_str(raw.get()).ok()) {
                    plan.dependencies.insert(object.address.to_string(), names);
                }
            }
        }
        for change in plan
            .changes
            .iter_mut()
            .filter(|change| change.is_replaced() && change.reason == Reason::Unstated)
        {
            if tainted.contains(&*change.name) {
                change.reason = Reason::Tainted;
            }
        }
        Ok(())
    }
}

fn neighbours(plan: &Plan, unchanged: &[(&PlanEntry, Address)]) -> Result<Vec<Change>> {
    let resources: HashSet<String> = plan.changes.iter().map(|change| change.address.resource()).collect();
    let repeated_modules: HashSet<_> = (plan.destroyed().map(|change| &change.address.modules))
        .filter_map(|modules| Some(&modules[..=modules.iter().position(|module| module.key.is_some())?]))
        .collect();
    let is_near = |address: &Address| {
        resources.contains(&address.resource())
            || (1..=address.modules.len()).any(|depth| repeated_modules.contains(&address.modules[..depth]))
    };
    unchanged
        .iter()
        .filter(|(_, address)| !address.is_data && is_near(address))
        .map(|(entry, _)| entry.whole())
        .collect()
}

fn counts_as_found(address: &Address) -> bool {
    !address.is_data && !address.knowledge().is_disposable()
}

fn add_secrets(plan: &mut Plan, values: Raw, marks: Raw) -> Result<()> {
    if marks.is_some_and(|marks| marks.get().contains("true")) {
        plan.secrets.add_marked(&parsed(values)?, &parsed(marks)?);
    }
    Ok(())
}
