//! Detects what a Helm upgrade deletes, though the plan shows only one update.
//!
//! For example, with `persistence.enabled = false` the chart no longer renders its volume claim, so
//! Helm deletes the claim.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::core::{Change, Difference, Effect, Harm, Operation, Tier};
use crate::detect::found::{Found, Scene};
use crate::detect::helm::signs::Chart;
use crate::model::{TypeKnowledge, value};

pub const ID: &str = "helm-removal";
const MANIFEST: &str = "manifest";
const RESOURCE_POLICY: &str = "helm.sh/resource-policy";

pub fn look(scene: &Scene) -> Found {
    let mut found = Found::default();
    for (id, change) in scene.updates().filter(|(_, change)| is_an_upgrade(change)) {
        found
            .harms
            .extend(removals(change).into_iter().map(|harm| (id, Effect::Lose, harm)));
        match unjudged(change, scene.run.charts.get(&change.name)) {
            Some(Unjudged {
                why,
                may_delete_a_claim: true,
            }) => {
                let message = format!("Helm deletes a volume claim, because {why}");
                found.harms.push((
                    id,
                    Effect::PossibleLoss,
                    Harm::new(Some(ID), MANIFEST, Difference::Unknown, Some(&message)),
                ));
            }
            Some(Unjudged { why, .. }) => found
                .unchecked
                .push(format!("{}: the upgrade was not judged, because {why}", change.name)),
            None => {}
        }
    }
    found
}

pub fn is_an_upgrade(change: &Change) -> bool {
    change.address.resource_type == "helm_release" && change.operation == Operation::Update
}

/// True if an upgrade lacks its old or new manifest. A plan only holds them if the provider was asked for them.
pub fn lacks_its_manifests(change: &Change) -> bool {
    is_an_upgrade(change) && (objects(&change.before).is_none() || objects(&change.after).is_none())
}

/// Copies the manifests from another plan of the same upgrade. It keeps only what identifies each object, and its
/// resource policy, since the rest may hold secrets.
pub fn adopt_manifests(upgrade: &mut Change, rendered: &Change) {
    for (values, rendered) in [
        (&mut upgrade.before, &rendered.before),
        (&mut upgrade.after, &rendered.after),
    ] {
        if let Some(objects) = objects(rendered) {
            values[MANIFEST] = json!(objects).to_string().into();
        }
    }
}

/// An upgrade whose manifests do not show all that it deletes.
struct Unjudged {
    /// These words follow "the upgrade was not judged, because".
    why: String,
    may_delete_a_claim: bool,
}

fn unjudged(change: &Change, chart: Option<&Chart>) -> Option<Unjudged> {
    let signs = chart.map(|chart| chart.signs.clone()).unwrap_or_default();
    let is_a_claim = |object: &Value| object["kind"] == "PersistentVolumeClaim" && !is_kept(object);
    let holds_a_claim = objects(&change.before).map_or(signs.has_a_claim, |objects| objects.values().any(is_a_claim));
    let (why, may_delete_a_claim) = match chart {
        _ if signs.claim_is_an_upgrade_hook => (
            "its volume claim is a hook, which Helm deletes and makes again on each upgrade".to_owned(),
            true,
        ),
        _ if signs.claim_depends_on_lookup => (
            "its volume claim depends on `lookup`, which only the real upgrade can answer".to_owned(),
            true,
        ),
        None if lacks_its_manifests(change) => ("the plan holds no manifest".to_owned(), holds_a_claim),
        Some(chart) if lacks_its_manifests(change) => match &chart.render_failure {
            Some(why) => (format!("its chart could not be rendered: {why}"), holds_a_claim),
            None => ("its manifest is not known until the apply".to_owned(), holds_a_claim),
        },
        _ if signs.other_object_depends_on_lookup => (
            "an object depends on `lookup`, which only the real upgrade can answer".to_owned(),
            false,
        ),
        _ => (
            format!("its chart could not be read: {}", chart?.read_failure.as_ref()?),
            holds_a_claim,
        ),
    };
    Some(Unjudged {
        why,
        may_delete_a_claim,
    })
}

/// True if Helm is told to keep the object. In an upgrade, Helm only honours the exact value `keep`, though an
/// uninstall accepts other spellings.
fn is_kept(object: &Value) -> bool {
    object["metadata"]["annotations"][RESOURCE_POLICY] == "keep"
}

/// Returns one harm for each kind of object that goes, with the tier that a `kubernetes_manifest` of that kind would have.
fn removals(change: &Change) -> Vec<Harm> {
    let Some((before, after)) = objects(&change.before).zip(objects(&change.after)) else {
        return Vec::new();
    };
    let mut by_kind: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
    for (_, object) in before.iter().filter(|(id, _)| !after.contains_key(*id)) {
        if !is_kept(object) {
            by_kind.entry(text(&object["kind"])).or_default().push(object);
        }
    }
    let removal = |(kind, objects): (&str, Vec<&Value>)| {
        let stored = json!({"manifest": objects[0]});
        let knowledge = TypeKnowledge::of("kubernetes_manifest").with_values(&stored);
        let names = objects
            .iter()
            .map(|object| format!("{kind} {}", text(&object["metadata"]["name"])));
        let lost = knowledge
            .what_is_lost()
            .map(|lost| format!(", and {lost}"))
            .unwrap_or_default();
        let message = format!("Helm deletes what the chart no longer renders{lost}");
        Harm {
            tier: Some(if knowledge.is_critical() {
                Tier::Critical
            } else {
                Tier::Guarded
            }),
            is_disposable: knowledge.is_quietly_deleted(),
            ..Harm::new(
                Some(ID),
                MANIFEST,
                Difference::ElementsLeave(names.collect()),
                Some(&message),
            )
        }
    };
    by_kind.into_iter().map(removal).collect()
}

/// Returns each object in the manifest, cut down to its identity and its resource policy. The key is what Helm
/// identifies an object by: API group, kind, namespace and name. A new API version does not make another object.
fn objects(values: &Value) -> Option<BTreeMap<String, Value>> {
    let manifest = value::parse(values[MANIFEST].as_str()?).ok()?;
    let outline = |object: &Value| {
        let metadata = &object["metadata"];
        let namespace = metadata["namespace"]
            .as_str()
            .filter(|name| !name.is_empty())
            .unwrap_or(text(&values["namespace"]));
        let group = text(&object["apiVersion"])
            .rsplit_once('/')
            .map_or("", |(group, _)| group);
        let id = [group, text(&object["kind"]), namespace, text(&metadata["name"])].join("/");
        let policy = text(&metadata["annotations"][RESOURCE_POLICY]);
        let metadata =
            json!({"name": metadata["name"], "namespace": namespace, "annotations": {RESOURCE_POLICY: policy}});
        (
            id,
            json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata}),
        )
    };
    Some(manifest.as_object()?.values().flat_map(items).map(outline).collect())
}

/// Helm treats each item of a `List` as an object of its own.
fn items(object: &Value) -> Vec<&Value> {
    match object["items"].as_array() {
        Some(listed) if text(&object["kind"]).ends_with("List") => listed.iter().flat_map(items).collect(),
        _ => vec![object],
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
