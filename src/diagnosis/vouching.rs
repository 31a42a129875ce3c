//! Moves that the user vouches for, with `--move` or by confirming a possible rename. They take the place of the moves
//! that the diagnosis found for the same objects, and are rehearsed (tried in a plan) in the same way.

use std::str::FromStr;

use anyhow::{Context as _, Result, bail, ensure};
use foldhash::{HashMap, HashSet};

use crate::core::{Change, ChangeId, Plan, Quotes};
use crate::diagnosis::Diagnosis;
use crate::diagnosis::matching::Doubt;
use crate::diagnosis::moves::{CauseId, Evidence, Move};
use crate::diagnosis::objects::{is_planned, is_stored};
use crate::model::{Address, Failure, Segment, carried, parse_module_path, segments};

/// A move that the user gives as `FROM=TO`. Both ends are instances, resources or modules, as in a `moved` block.
#[derive(Debug, Clone)]
pub struct StatedMove {
    pub text: String,
    from: Vec<Segment>,
    to: Vec<Segment>,
}

impl FromStr for StatedMove {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut quotes = Quotes::default();
        let (from, to) = text
            .split_once(|c| !quotes.cover(c) && c == '=')
            .context("it has to have the form FROM=TO")?;
        let end = |text: &str| {
            let is_address = Address::parse(text).is_some() || parse_module_path(text).is_some();
            segments(text).filter(|_| is_address).with_context(|| {
                Failure::new(format!("`{text}` is not an address")).hint("a shell needs quotes around one with a key")
            })
        };
        Ok(Self {
            text: text.to_owned(),
            from: end(from.trim())?,
            to: end(to.trim())?,
        })
    }
}

/// An import id that the user gives as `ADDRESS=ID`, for an object whose id the plan does not hold.
#[derive(Debug, Clone)]
pub struct StatedImport {
    pub to: Address,
    pub id: String,
}

impl FromStr for StatedImport {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut quotes = Quotes::default();
        let (to, id) = text
            .split_once(|c| !quotes.cover(c) && c == '=')
            .context("it has to have the form ADDRESS=ID")?;
        ensure!(!id.trim().is_empty(), "the id is empty; did its lookup find nothing?");
        ensure!(
            !id.trim().contains(['\t', '\n']),
            "the id is several ids; did its lookup find more than one?"
        );
        Ok(Self {
            to: Address::parse(to.trim()).with_context(|| format!("`{to}` is not an address"))?,
            id: id.trim().to_owned(),
        })
    }
}

impl StatedMove {
    /// Returns the address that this move takes `from` to, or `None` if it does not apply to `from`.
    pub fn destination_of(&self, from: &Address) -> Option<Address> {
        carried(from, &self.from, &self.to)
    }

    /// Returns the old and new address of each stored instance that this move takes to a declared address.
    pub fn pairs(&self, plan: &Plan) -> Result<Vec<(Address, Address)>> {
        let declared: HashSet<&Address> = objects(plan)
            .filter(|change| is_planned(change))
            .map(|change| &change.address)
            .collect();
        let stored = objects(plan)
            .filter(|change| is_stored(change))
            .map(|change| &change.address);
        let mut pairs: Vec<_> = stored
            .filter_map(|from| Some((from.clone(), self.destination_of(from)?)))
            .collect();
        ensure!(
            !pairs.is_empty(),
            "--move {}: the plan changes no object at the first address",
            self.text
        );
        pairs.retain(|(from, to)| declared.contains(to) && from != to);
        ensure!(
            !pairs.is_empty(),
            "--move {}: the plan has no place for an object at the second address",
            self.text
        );
        Ok(pairs)
    }
}

impl Diagnosis {
    /// Returns those of the possible moves in `candidates` in which a name attribute, such as `name` or `bucket`,
    /// changes along with the address. `fix` rehearses them, to see whether the provider can change that name in place.
    pub fn renamed_candidates(&self, plan: &Plan) -> Vec<Move> {
        let open: HashSet<&Address> = self.candidates.iter().flatten().map(|(from, _)| from).collect();
        let as_move = |(id, change): (ChangeId, &Change)| match &self.notes.get(&id)?.doubt {
            Some(Doubt::HasAnotherName { other, .. }) if open.contains(&change.address) => Some(Move {
                from: change.address.clone(),
                to: other.clone(),
                evidence: Evidence::Vouched,
                cause: None,
            }),
            _ => None,
        };
        plan.changes.iter_enumerated().filter_map(as_move).collect()
    }

    /// Stops offering the `hopeless` moves to the user. They are the moves from `renamed_candidates` after which, as a
    /// rehearsal showed, the object would still be replaced. Each object's note then says that this is not a rename.
    pub fn rule_out<'a>(&mut self, plan: &Plan, hopeless: impl Iterator<Item = &'a Move>) {
        let hopeless: HashSet<&Address> = hopeless.map(|step| &step.from).collect();
        self.candidates
            .retain(|group| !group.iter().any(|(from, _)| hopeless.contains(from)));
        for (_, note) in self
            .notes
            .iter_mut()
            .filter(|(id, _)| hopeless.contains(&plan.changes[**id].address))
        {
            if let Some(Doubt::HasAnotherName { other, attribute }) = note.doubt.take() {
                note.doubt = Some(Doubt::Differs { other, attribute });
            }
        }
    }

    pub fn vouch_for(&mut self, plan: &Plan, pairs: &[(Address, Address)]) -> Result<()> {
        let (mut sources, mut destinations) = (HashSet::default(), HashSet::default());
        for (from, to) in pairs {
            ensure!(
                from.resource_type == to.resource_type,
                "{from} cannot be moved to {to}, which has another type"
            );
            ensure!(
                !plan.config.refactorings.order_destruction_of(from),
                Failure::new(format!("a removed block says to destroy {from}")).hint("delete that block first")
            );
            ensure!(
                sources.insert(from) && destinations.insert(to),
                "{from} to {to} shares an address with another --move"
            );
        }
        self.moves
            .retain(|step| !sources.contains(&step.from) && !destinations.contains(&step.to));
        self.candidates.retain(|group| {
            !group
                .iter()
                .any(|(from, to)| sources.contains(from) || destinations.contains(to))
        });
        let mut cause_of: HashMap<&Address, CauseId> = HashMap::default();
        for (number, cause) in self.causes.iter_enumerated() {
            cause_of.extend(cause.objects().map(|object| (&plan.changes[object].address, number)));
        }
        // The user's moves all get the same cause, so that they are kept or dropped together: one move may free the
        // address that another needs.
        let cause = pairs.iter().find_map(|(from, _)| cause_of.get(from).copied());
        self.moves.extend(pairs.iter().cloned().map(|(from, to)| Move {
            from,
            to,
            evidence: Evidence::Vouched,
            cause,
        }));

        let leaving: HashSet<&Address> = self.moves.iter().map(|step| &step.from).collect();
        let staying: HashSet<&Address> = objects(plan)
            .filter(|change| is_stored(change) && !leaving.contains(&change.address))
            .map(|change| &change.address)
            .collect();
        if let Some(step) = self.moves.iter().find(|step| staying.contains(&step.to)) {
            bail!(
                Failure::new(format!(
                    "{} cannot be moved to {}, where another object is",
                    step.from, step.to
                ))
                .hint("give that one a --move too")
            );
        }
        Ok(())
    }
}

fn objects(plan: &Plan) -> impl Iterator<Item = &Change> {
    plan.changes.iter().chain(&plan.neighbours)
}
