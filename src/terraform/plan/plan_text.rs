//! Reads what `show -no-color` prints of a remote run, for a user who may not download its JSON.
//!
//! That text is made for people, so only what stands at a fixed indentation is trusted: a value is always indented
//! further, and cannot pass for a heading. The changes found have to add up to the totals in Terraform's `Plan:` line.

use anyhow::{Context as _, Result, bail, ensure};
use foldhash::{HashMap, HashSet};

use crate::core::{Change, Operation, Plan, Reading, Reason, Unchanged};
use crate::model::Address;
use crate::terraform::plan::plan_text_values;

/// Each of these phrases marks a plan that changes no object, and so prints no totals.
const WITHOUT_TOTALS: [&str; 3] = [
    "Changes to Outputs:",
    "This is a refresh-only plan",
    "Your configuration already matches",
];

/// One object's part of the text.
struct PrintedBlock<'a> {
    /// The comment above the object, from the address on: `aws_instance.web must be replaced`.
    heading: &'a str,
    remarks: Vec<&'a str>,
    symbol: &'a str,
    body: Vec<&'a str>,
}

/// Parses a printed plan. `stored` are the state's objects, which supply the values that the text hides as unchanged.
pub fn parse(text: &str, stored: Option<Vec<Change>>) -> Result<Plan> {
    let lines: Vec<&str> = text.lines().collect();
    let says = |start: &str| lines.iter().any(|line| line.starts_with(start));
    ensure!(
        !lines.iter().any(|line| line.starts_with("Planning failed")
            || !line.starts_with(' ') && line.ends_with("encountered a problem:")),
        "this plan ended in an error"
    );
    let has_state = stored.is_some();
    let mut plan = plan_of(blocks(&lines)?, stored.unwrap_or_default())?;
    match lines.iter().find_map(|line| line.strip_prefix("Plan: ")) {
        Some(totals) => check_totals(&plan, totals)?,
        None => {
            // Terraform also prints "No changes." for a plan that it could not decode. Such a run can still be
            // confirmed, so only a run that is "not confirmable" counts as empty.
            let is_empty = says("No changes.")
                && lines
                    .iter()
                    .any(|line| line.starts_with("Run status:") && line.ends_with("(not confirmable)"));
            ensure!(
                plan.changes.is_empty() && (is_empty || WITHOUT_TOTALS.into_iter().any(says)),
                "it has no totals"
            );
        }
    }
    plan.reading = if has_state {
        Reading::Text
    } else {
        Reading::TextWithoutState
    };
    Ok(plan)
}

fn blocks<'a>(lines: &[&'a str]) -> Result<Vec<PrintedBlock<'a>>> {
    let (mut blocks, mut comments) = (Vec::new(), Vec::new());
    let mut lines = lines.iter().copied();
    while let Some(line) = lines.next() {
        if let Some(comment) = line.strip_prefix("  # ").or_else(|| line.strip_prefix(" # ")) {
            comments.push(comment);
        } else if let Some(symbol) = opening_symbol(line) {
            let (heading, remarks) = comments.split_first().context("an object in it has no heading")?;
            let is_open = !line.ends_with('}');
            let body = lines
                .by_ref()
                .take(if is_open { usize::MAX } else { 0 })
                .take_while(|line| !line.starts_with("    }"));
            blocks.push(PrintedBlock {
                heading,
                remarks: remarks.to_vec(),
                symbol,
                body: body.collect(),
            });
            comments.clear();
        } else {
            ensure!(comments.is_empty(), "a heading in it has no object");
        }
    }
    Ok(blocks)
}

/// Returns the `-/+` of `-/+ resource "aws_instance" "web" {`.
fn opening_symbol(line: &str) -> Option<&str> {
    let (symbol, _) = ["resource \"", "data \"", "ephemeral \""]
        .iter()
        .find_map(|word| line.split_once(word))?;
    (symbol.len() <= "-/+ ".len() && !symbol.contains(char::is_alphanumeric)).then(|| symbol.trim())
}

fn plan_of(blocks: Vec<PrintedBlock>, stored: Vec<Change>) -> Result<Plan> {
    let mut plan = Plan {
        stored: stored.len(),
        ..Plan::default()
    };
    for object in &stored {
        plan.secrets.add_marked(&object.before, &object.before_sensitive);
    }
    let by_address: HashMap<_, &Change> = stored
        .iter()
        .map(|object| ((&object.address, &object.deposed), object))
        .collect();
    let mut mentioned: HashSet<Address> = HashSet::default();
    for block in &blocks {
        let (mut change, fate) = outline(block)?;
        let moved_from = block
            .remarks
            .iter()
            .find_map(|remark| remark.strip_prefix("(moved from ")?.strip_suffix(')'));
        let old = moved_from
            .and_then(Address::parse)
            .unwrap_or_else(|| change.address.clone());
        let known = by_address.get(&(&old, &change.deposed)).copied();
        if let Some(to) = fate.strip_prefix("has moved to ").and_then(Address::parse) {
            plan.pending_moves.push((old, to));
            continue;
        }
        if old != change.address {
            plan.pending_moves.push((old.clone(), change.address.clone()));
        }
        plan_text_values::fill(&mut change, known, &block.body);
        match fate {
            "was deferred" => continue,
            "has changed" => plan.drift.push(change),
            "has been deleted" => plan.vanished.push(change),
            _ if change.operation == Operation::NoOp => continue,
            _ => {
                // Outside a refresh-only plan, the text may not report an object that the refresh did not find. The
                // only sign is then that the plan creates an object which the state already holds.
                let is_reported = mentioned.contains(&old);
                plan.vanished.extend(
                    known
                        .filter(|_| change.operation == Operation::Create && !is_reported)
                        .cloned(),
                );
                plan.changes.push(change);
            }
        }
        mentioned.insert(old);
    }
    plan.stored = plan.stored.max(plan.losses().count());
    let lasting = |objects: &[Change]| {
        objects
            .iter()
            .filter(|object| !object.knowledge().is_disposable())
            .count()
    };
    plan.found = lasting(&stored).saturating_sub(lasting(&plan.vanished));
    let untouched = stored
        .iter()
        .filter(|object| object.deposed.is_none() && !mentioned.contains(&object.address));
    plan.unchanged = untouched
        .map(|object| Unchanged {
            address: object.address.clone(),
            json: object.before.to_string().into(),
        })
        .collect();
    Ok(plan)
}

/// Returns the change without its values, and the words that follow its address.
fn outline<'a>(block: &PrintedBlock<'a>) -> Result<(Change, &'a str)> {
    // A key may hold spaces, so the address ends at the first space that follows a complete address.
    let mut splits = block
        .heading
        .match_indices(' ')
        .map(|(at, _)| (&block.heading[..at], &block.heading[at + 1..]));
    let found = splits.find_map(|(name, fate)| Some((name, Address::parse(name)?, fate)));
    let (name, address, fate) = found.context("a heading in it has no address")?;
    let (deposed, fate) = match fate
        .strip_prefix("(deposed object ")
        .and_then(|rest| rest.split_once(") "))
    {
        Some((key, fate)) => (Some(key.to_owned()), fate),
        None => (None, fate),
    };
    let operation = match block.symbol {
        "" => Operation::NoOp,
        "+" => Operation::Create,
        "<=" => Operation::Read,
        "~" => Operation::Update,
        "-" => Operation::Delete,
        "-/+" => Operation::DeleteThenCreate,
        "+/-" => Operation::CreateThenDelete,
        "+/." | "./+" => Operation::CreateAndForget,
        "." => Operation::Forget,
        _ => Operation::Unknown,
    };
    let reasons = [
        ("tainted", Reason::Tainted),
        ("as requested", Reason::Requested),
        ("replace_triggered_by", Reason::Triggered),
    ];
    let reason = reasons
        .into_iter()
        .find(|(words, _)| fate.contains(words))
        .map(|(_, reason)| reason);
    let is_explained = block.remarks.iter().any(|remark| remark.starts_with("(because"));
    let change = Change {
        name: name.to_owned(),
        address,
        deposed,
        operation,
        reason: reason.unwrap_or(if is_explained { Reason::Other } else { Reason::Unstated }),
        importing: block.remarks.iter().any(|remark| remark.starts_with("(imported from")),
        ..Change::default()
    };
    Ok((change, fate))
}

/// Fails unless the changes add up to `totals`, such as `1 to import, 2 to add, 0 to change, 3 to destroy.`
fn check_totals(plan: &Plan, totals: &str) -> Result<()> {
    let count = |wanted: &[Operation]| {
        plan.changes
            .iter()
            .filter(|change| wanted.contains(&change.operation))
            .count()
    };
    let replaced = count(&[Operation::DeleteThenCreate, Operation::CreateThenDelete]);
    // A replacement that forgets the old object counts under "to add" in some releases only. So the third item of each
    // row is how far Terraform's total may exceed ours.
    let expected = [
        (
            "add",
            count(&[Operation::Create]) + replaced,
            count(&[Operation::CreateAndForget]),
        ),
        ("change", count(&[Operation::Update]), 0),
        ("destroy", count(&[Operation::Delete]) + replaced, 0),
    ];
    for (verb, found, leeway) in expected {
        let number = totals
            .split_once(&format!(" to {verb}"))
            .and_then(|(before, _)| before.rsplit(' ').next()?.parse::<usize>().ok());
        let Some(stated) = number else {
            bail!("its totals do not say how much there is to {verb}")
        };
        ensure!(
            (found..=found + leeway).contains(&stated),
            "it lists {found} to {verb}, but its totals say {stated}"
        );
    }
    Ok(())
}
