//! Gets the manifests of a Helm upgrade. A plan usually holds none, so a second plan asks the provider for them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use foldhash::HashMap;
use itertools::Itertools;

use crate::core::{Change, Plan, Policy};
use crate::detect::helm::signs::{Chart, ChartSigns};
use crate::detect::helm::{chart, charts};
use crate::model::{ProviderBlock, hcl_string};
use crate::platform::{interrupt, limit, while_showing};
use crate::terraform::{Flag, FlagName, Host, SideRun, Workdir, variables};

const OVERRIDE_FILE: &str = "zz_tfguard_override.tf";

/// Adds the old and new manifests to each Helm upgrade in `plan`, running a second plan if any lacks them.
/// Returns what else is known of each chart, by the release's address.
pub fn add_to(host: Host, root: &Workdir, policy: &Policy, plan: &mut Plan) -> Result<BTreeMap<String, Chart>> {
    let mut by_release = BTreeMap::new();
    let mut rendered = Ok(Plan::default());
    if plan.changes.iter().any(charts::lacks_its_manifests) {
        rendered = while_showing("rendering the Helm charts", || render(host, root, policy, plan));
        interrupt::check()?;
    }
    let by_name: HashMap<&str, &Change> = rendered
        .iter()
        .flat_map(|plan| &plan.changes)
        .map(|change| (change.name.as_str(), change))
        .collect();
    for upgrade in plan.changes.iter_mut().filter(|change| charts::is_an_upgrade(change)) {
        if let Some(rendered) = by_name.get(upgrade.name.as_str()) {
            charts::adopt_manifests(upgrade, rendered);
        }
        let signs = find_chart(root, upgrade).map_or(Ok(ChartSigns::default()), |path| read_chart(&path));
        let chart = Chart {
            render_failure: rendered.as_ref().err().map(first_line),
            read_failure: signs.as_ref().err().map(first_line),
            signs: signs.unwrap_or_default(),
        };
        by_release.insert(upgrade.name.clone(), chart);
    }
    Ok(by_release)
}

fn first_line(error: &anyhow::Error) -> String {
    format!("{error:#}").lines().next().unwrap_or_default().to_owned()
}

/// Finds an upgrade's chart beside the configuration, or in the cache into which the provider has downloaded it.
fn find_chart(root: &Workdir, upgrade: &Change) -> Option<PathBuf> {
    let [repository, chart, version] =
        ["repository", "chart", "version"].map(|name| upgrade.after[name].as_str().unwrap_or_default());
    let name = chart.rsplit('/').next()?;
    let downloaded = if name.ends_with(".tgz") {
        name.to_owned()
    } else {
        format!("{name}-{version}.tgz")
    };
    let places = [
        Some(root.directory.join(repository).join(chart)),
        helm_cache(root).map(|cache| cache.join(downloaded)),
    ];
    places
        .into_iter()
        .flatten()
        .find(|path| !chart.is_empty() && path.exists())
}

fn helm_cache(root: &Workdir) -> Option<PathBuf> {
    let named = |variable| root.context().set_variable(variable).map(PathBuf::from);
    let usual = || Some(root.context().user_directories()?.cache_dir().join("helm"));
    named("HELM_REPOSITORY_CACHE").or_else(|| Some(named("HELM_CACHE_HOME").or_else(usual)?.join("repository")))
}

fn read_chart(path: &Path) -> Result<ChartSigns> {
    let mut templates = Vec::new();
    for entry in walkdir::WalkDir::new(path).follow_links(true) {
        let entry = entry?;
        let inside = entry.path().strip_prefix(path.parent().unwrap_or(path))?;
        if entry.file_type().is_file() && chart::holds_templates(inside) {
            let bytes = limit::TEXT.read_file("a chart's file", entry.path())?;
            templates.extend(chart::templates_in(inside, &bytes).with_context(|| inside.display().to_string())?);
        }
    }
    Ok(chart::read_signs(&templates))
}

fn render(host: Host, root: &Workdir, policy: &Policy, plan: &Plan) -> Result<Plan> {
    let upgrades = || plan.changes.iter().filter(|change| charts::lacks_its_manifests(change));
    // Terraform only takes targets that include both ends of each pending move.
    let moved = plan
        .pending_moves
        .iter()
        .flat_map(|(from, to)| [from.to_string(), to.to_string()]);
    let targets = upgrades().map(|change| change.name.clone()).chain(moved);
    let own = root.flags.for_a_side_run();
    let flags = own
        .then([variables::as_in(plan)?])
        .then(targets.map(|target| Flag::new(FlagName::Target, target)));
    let mut side = SideRun::beside(host, &root.with_flags(flags))?;
    side.write(&host.runner.pull(root)?.context("there is no state")?, policy)?;

    // Version 3 of the provider turned blocks such as `experiments` and `metadata` into objects.
    let is_a_block = upgrades().any(|change| change.before["metadata"].is_array());
    let setting = if is_a_block {
        "experiments {\n    manifest = true\n  }"
    } else {
        "experiments = { manifest = true }"
    };
    let providers: BTreeSet<_> = upgrades()
        .filter_map(|change| plan.config.provider_of(&change.address))
        .collect();
    for (module, providers) in &providers.iter().chunk_by(|provider| &provider.module) {
        let block = |provider: &ProviderBlock| {
            let alias = provider
                .alias
                .iter()
                .map(|alias| format!("  alias = {}\n", hcl_string(alias)));
            format!(
                "provider {} {{\n{}  {setting}\n}}\n",
                hcl_string(&provider.name),
                alias.collect::<String>()
            )
        };
        side.add_file(module, OVERRIDE_FILE, &providers.map(block).collect::<String>())?;
    }
    host.runner.plan_and_show(&side.root)
}
