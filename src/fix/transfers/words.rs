//! What `fix` shows of a transfer between roots.

use std::collections::BTreeMap;

use crate::core::{LostProtection, Operation};
use crate::explain::Assessment;
use crate::fix::preview::{add_pair, before_and_after, paragraph};
use crate::fix::transfers::finding::Transfer;
use crate::fix::transfers::handing_over::Fault;
use crate::model::{counted, some_of};
use crate::record::BackupId;
use crate::report::Page;

/// The most objects to list among those that keep their address. The rest are only counted.
const MOST_LISTED: usize = 30;

pub struct TransferSide<'a> {
    pub name: &'a str,
    pub before: &'a Assessment,
    pub after: &'a Assessment,
    pub locks: bool,
}

pub fn dropped(giver: &str, receiver: &str, fault: &Fault) -> String {
    let why = match fault {
        Fault::NotFound(objects) => format!("whose provider does not find {}", some_of(objects, 3)),
        Fault::Destroys(objects) => format!("which would destroy {}", some_of(objects, 3)),
        Fault::ReplacedAllTheSame => "where the objects are replaced all the same".to_owned(),
    };
    paragraph(&format!(
        "Dropped after a trial on a copy of the state: a transfer from {giver} to {receiver}, {why}."
    ))
}

pub fn decryption(giver: &str, receiver: &str) -> String {
    paragraph(&format!(
        "The state of {giver} is encrypted, and that of {receiver} is not. These objects would be stored there in plain text, with their secrets."
    ))
}

pub fn listing(giver: &str, receiver: &str, transfers: &[&Transfer]) -> String {
    let mut page = Page::default();
    page.prose(&format!(
        "From {giver} to {receiver}, {}:",
        counted(transfers.len(), "object")
    ));
    let (same, changed): (Vec<&Transfer>, Vec<&Transfer>) =
        transfers.iter().partition(|transfer| transfer.from == transfer.to);
    for transfer in changed {
        add_pair(&mut page, &transfer.from, &transfer.to);
    }
    for transfer in same.iter().take(MOST_LISTED) {
        page.verbatim("  ", &transfer.from.to_string());
    }
    if same.len() > MOST_LISTED {
        page.indented(
            "  ",
            &format!("… and {} more that keep their address", same.len() - MOST_LISTED),
        );
    }
    page.finish()
}

pub fn outcome(sides: &[TransferSide], lost: &[LostProtection]) -> String {
    let mut page = Page::default();
    page.prose("Tried on copies of the states:");
    for side in sides {
        let workspace = side.before.state.workspace.iter().filter(|name| *name != "default");
        let workspace: String = workspace.map(|name| format!(" (workspace {name})")).collect();
        let updates = side
            .after
            .plan
            .changes
            .iter()
            .filter(|change| change.operation == Operation::Update)
            .count();
        let effect = before_and_after(side.before, side.after);
        page.hanging(
            "  ",
            "    ",
            &format!("{}{workspace} {effect}; updates {updates}.", side.name),
        );
    }
    page.prose("The states will be backed up and edited. That takes effect at once for every branch, so do it when this change is merged.");
    for side in sides.iter().filter(|side| !side.locks) {
        page.prose(&format!(
            "Warning: the backend of {} does not lock. Make sure that nobody else is writing its state.",
            side.name
        ));
    }
    for LostProtection { rule_place, from, to } in lost {
        page.prose(&format!("The rule at {rule_place} protects {from}, but nothing protects {to} as well in its new root. Add such a rule there first."));
    }
    format!("\n{}", page.finish())
}

pub fn done(count: usize, backups: &BTreeMap<&String, Option<BackupId>>) -> String {
    let mut page = Page::default();
    page.prose(&format!(
        "Transferred {}. Apply the receiving roots first, so that their outputs exist for others.",
        counted(count, "object")
    ));
    for (name, backup) in backups
        .iter()
        .filter_map(|(name, backup)| Some((name, backup.as_ref()?)))
    {
        page.prose(&format!("The backup of {name} is {backup}."));
    }
    format!("\n{}", page.finish())
}
