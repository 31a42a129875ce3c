//! Finishes a transfer between roots that was interrupted, from its journal.
//!
//! Since the interruption, either root's directory may have been moved, or the root applied. So a state is also
//! recognised by its lineage, and an object by its fingerprint, whatever its address is now.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, ensure};

use crate::fix::preview::paragraph;
use crate::fix::session::Session;
use crate::fix::transfers::journal::{Journal, JournalledObject, Receiver};
use crate::model::{Address, Failure, counted, some_of};
use crate::policy::policy_files;
use crate::terraform::{Flags, Host, State, Workdir, entries, roots};

impl Session<'_> {
    pub fn finish_transfers(&self, roots: &[&Workdir]) -> Result<()> {
        for &giver in roots {
            let lineage = || Ok(self.host.runner.pull(giver)?.map(|state| state.stamp.lineage));
            let Some((journal, file)) = self.host.store.unfinished_transfer(&giver.location, lineage)? else {
                continue;
            };
            let unfinished = format!("a transfer out of {} is unfinished", giver.directory.display());
            ensure!(
                !self.choices.dry_run,
                Failure::new(unfinished).hint("run this without --dry-run to finish it")
            );
            self.finish(giver, &journal, roots).with_context(|| {
                format!(
                    "{unfinished}. To finish it, give `tfguard fix` both roots, wherever they are now. If one is gone \
                     for good, check that no object is in two states, and delete the journal {}",
                    file.display()
                )
            })?;
            self.host.store.close_journal(&file)?;
        }
        Ok(())
    }

    /// Removes each object from the giving root's state if the receiving root's state already has it. The other objects
    /// stay, and the search for transfers that follows finds them again.
    fn finish(&self, giver: &Workdir, journal: &Journal, roots: &[&Workdir]) -> Result<()> {
        let base = self.host.runner.pull(giver)?.context("its state is gone")?;
        let (mut state, here) = (base.document()?, &giver.directory);
        let (held, mut arrived, mut lines) = (HeldObjects::of(Some(&base))?, Vec::new(), Vec::new());
        for receiver in &journal.receivers {
            let theirs = HeldObjects::of(state_of(self.host, receiver, giver, roots)?.as_ref())?;
            let mut staying = Vec::new();
            for object in &receiver.objects {
                match held.find(&object.from, object) {
                    Some(address) if theirs.find(&object.to, object).is_some() => arrived.push(address.clone()),
                    Some(address) => staying.push(address.to_string()),
                    None => {}
                }
            }
            if !staying.is_empty() {
                lines.push(
                    format!("An interrupted transfer was to give {} to {}. That state does not hold the same objects now, so they stay in {}.", some_of(staying, 5), receiver.root.directory().display(), here.display())
                    .to_string(),
                );
            }
        }
        if !arrived.is_empty() {
            entries::take_out(&mut state, &arrived)?;
            let objects = arrived.iter().map(|address| format!("{address} handed over")).collect();
            self.write(giver, &policy_files::of(giver)?.policy, Some(&base), &state, objects)?;
        }
        if !arrived.is_empty() || lines.is_empty() {
            lines.push(format!(
                "Finished an interrupted transfer: {} left {}.",
                counted(arrived.len(), "object"),
                here.display()
            ));
        }
        lines.iter().for_each(|line| self.show(paragraph(line)));
        Ok(())
    }
}

fn state_of(host: Host, receiver: &Receiver, giver: &Workdir, roots: &[&Workdir]) -> Result<Option<State>> {
    let recorded = &receiver.root;
    if let Some(given) = roots.iter().find(|root| root.location.key == recorded.location.key) {
        return host.runner.pull(given);
    }
    for other in roots.iter().filter(|root| !std::ptr::eq(**root, giver)) {
        if let Ok(Some(state)) = host.runner.pull(other)
            && receiver.lineage.as_ref() == Some(&state.stamp.lineage)
        {
            return Ok(Some(state));
        }
    }
    host.runner.pull(&roots::same_state(host, recorded, Flags::default())?)
}

/// A state's objects, by type and fingerprint.
struct HeldObjects(BTreeMap<(String, String), Vec<Address>>);

impl HeldObjects {
    fn of(state: Option<&State>) -> Result<Self> {
        let mut all: BTreeMap<_, Vec<Address>> = BTreeMap::new();
        for (address, fingerprint) in state
            .map(|state| state.document()?.fingerprints())
            .transpose()?
            .unwrap_or_default()
        {
            all.entry((address.resource_type.clone(), fingerprint))
                .or_default()
                .push(address);
        }
        Ok(Self(all))
    }

    /// Returns the object's address: the only one with its type and fingerprint, or among several, the expected one.
    fn find(&self, expected: &str, object: &JournalledObject) -> Option<&Address> {
        let expected = Address::parse(expected)?;
        match &self
            .0
            .get(&(expected.resource_type.clone(), object.fingerprint.clone()))?[..]
        {
            [only] => Some(only),
            several => several.iter().find(|address| **address == expected),
        }
    }
}
