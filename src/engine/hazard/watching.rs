//! Runs the watches and the general rules over a plan's updates, creates and actions.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;
use serde_json::Value;

use crate::engine::hazard::expiry::{self, expiries};
use crate::engine::hazard::harm::{Difference, Harm, IsConfigured, Sighting, comparable, undecided};
use crate::engine::hazard::owners::Owners;
use crate::engine::hazard::surroundings::Neighbourhood;
use crate::engine::hazard::unknowns::Unknowns;
use crate::engine::hazard::{blanking, charts, elements, others_work, values, wipes};
use crate::engine::policy::{OwnWatch, Policy};
use crate::model::{Address, Change, Effect, Moves, Operation, Plan, StateName, Watch, When, all_hold, value};

pub struct Watcher<'a> {
    plan: &'a Plan,
    policy: &'a Policy,
    moves: &'a Moves<'a>,
    built_in: RefCell<HashMap<&'a str, Rc<[&'static Watch]>>>,
    /// What the state held of each object that the refresh found changed.
    drift: HashMap<&'a Address, &'a Change>,
    /// Only made for a watch on creates, which few plans need.
    surroundings: OnceCell<Neighbourhood<'a>>,
    owners: OnceCell<Owners<'a>>,
    unknowns: Unknowns<'a>,
}

impl<'a> Watcher<'a> {
    pub fn new(plan: &'a Plan, policy: &'a Policy, moves: &'a Moves) -> Self {
        let drift = plan
            .drift
            .iter()
            .filter(|drift| drift.deposed.is_none())
            .map(|drift| (&drift.address, drift));
        Self {
            plan,
            policy,
            moves,
            built_in: RefCell::default(),
            drift: drift.collect(),
            surroundings: OnceCell::new(),
            owners: OnceCell::new(),
            unknowns: Unknowns::new(plan),
        }
    }

    /// What is found in one change, by its effect.
    pub fn look_at(&self, change: &'a Change, state: &StateName) -> BTreeMap<Effect, Vec<Harm>> {
        let mut found = BTreeMap::<Effect, Vec<Harm>>::new();
        let is_ignored = |harm: &Harm, effect| self.policy.ignores(harm.watch.as_deref(), effect, change, state);
        let mut watches = self.watches_on(&change.address);
        watches.retain(|watch| is_for(watch, change.operation));
        if !watches.is_empty() {
            let before = comparable(&change.before, &Value::Null);
            let after = comparable(&change.after, &change.after_unknown);
            for watch in watches {
                let (effect, harm) = match self.look(watch, change, &before, &after) {
                    Sighting::Harm(harm) => (watch.effect, harm),
                    Sighting::Doubt(harm) if watch.effect == Effect::Lose => (Effect::PossibleLoss, harm),
                    Sighting::Doubt(_) | Sighting::Nothing => continue,
                };
                // A rival in the same state is the more telling reason.
                let is_said =
                    watch.when == When::Wipes && found.get(&Effect::Lose).is_some_and(|lost| !lost.is_empty());
                let harms = found.entry(effect).or_default();
                if !is_said
                    && !is_ignored(&harm, watch.effect)
                    && !harms.iter().any(|earlier| earlier.attribute == harm.attribute)
                {
                    harms.push(harm);
                }
            }
        }
        // A watch says more about a loss than a general rule can.
        let watched = found.get(&Effect::Lose).cloned().unwrap_or_default();
        for (effect, harm) in self.by_general_rules(change) {
            let is_said = watched
                .iter()
                .any(|loss| value::attribute(&loss.attribute) == value::attribute(&harm.attribute));
            if !is_said
                && !is_ignored(
                    &harm,
                    if effect == Effect::PossibleLoss {
                        Effect::Lose
                    } else {
                        effect
                    },
                )
            {
                found.entry(effect).or_default().push(harm);
            }
        }
        // Consent to the loss is no less than consent to the doubt, and one attribute gets one line.
        let lost = found.get(&Effect::Lose).cloned().unwrap_or_default();
        if let Some(doubts) = found.get_mut(&Effect::PossibleLoss) {
            doubts.retain(|doubt| !lost.iter().any(|loss| loss.attribute == doubt.attribute));
        }
        found.retain(|_, harms| !harms.is_empty());
        found
    }

    fn by_general_rules(&self, change: &Change) -> Vec<(Effect, Harm)> {
        if change.operation != Operation::Update {
            return Vec::new();
        }
        let is_secret = |path: &str, old: &Value| change.is_sensitive_along(path) && self.plan.secrets.include(old);
        let mut found: Vec<(Effect, Harm)> = blanking::look(change, is_secret)
            .into_iter()
            .map(|harm| (Effect::Stop, harm))
            .collect();
        found.extend(charts::removals(change).into_iter().map(|harm| (Effect::Lose, harm)));
        found.extend(charts::doubt(self.plan, change).map(|harm| (Effect::PossibleLoss, harm)));
        let stored = self.drift.get(&change.address).map(|drift| &drift.before);
        if let Some(stored) = change.importing.then_some(&Value::Null).or(stored) {
            found.extend(others_work::look(
                change,
                stored,
                &|path| self.unknowns.is_configured(change, path),
                &|place, name, entry| {
                    self.owners
                        .get_or_init(|| Owners::new(self.plan))
                        .of(change, place, name, entry)
                },
            ));
        }
        found
    }

    fn look(&self, watch: &Watch, change: &Change, before: &Value, after: &Value) -> Sighting {
        if self.is_blind(watch, change, before) {
            return Sighting::Harm(Harm {
                message: None,
                ..Harm::new(watch, None, Difference::Unread)
            });
        }
        let open_conditions = match undecided(&watch.if_after, after) {
            Some(paths) if paths.iter().all(|path| self.unknowns.is_configured(change, path)) => paths,
            _ => return Sighting::Nothing,
        };
        let sighting = match change.operation {
            Operation::Update => self.look_at_update(watch, change, before, after),
            Operation::Invoke => Sighting::Harm(Harm::new(watch, None, Difference::Itself)),
            _ if watch.when == When::Wipes => wipes::look(watch, change, after, self.plan, self.surroundings()),
            _ => self.look_at_create(watch, change, after),
        };
        match (sighting, open_conditions.first()) {
            (Sighting::Harm(_), Some(&path)) => Sighting::Doubt(Harm::unknown_at(watch, path.to_owned())),
            (sighting, _) => sighting,
        }
    }

    /// Unlike an unknown value, an unread one is already settled, and may be the very loss that the watch is for.
    fn is_blind(&self, watch: &Watch, change: &Change, before: &Value) -> bool {
        if watch.effect != Effect::Lose || !change.unread.contains(value::attribute(&watch.attribute)) {
            return false;
        }
        match &watch.on_create {
            _ if change.operation == Operation::Update => all_hold(&watch.if_before, before),
            Some(owner) => self.surroundings().existing_owner(change, owner).is_some(),
            None => false,
        }
    }

    fn surroundings(&self) -> &Neighbourhood<'a> {
        self.surroundings.get_or_init(|| Neighbourhood::new(self.plan))
    }

    fn watches_on(&self, address: &'a Address) -> Vec<&'a Watch> {
        let mut cache = self.built_in.borrow_mut();
        let built_in = cache
            .entry(&address.resource_type)
            .or_insert_with(|| address.knowledge().watches().into());
        self.own_watches_on(address)
            .into_iter()
            .chain(built_in.iter().copied())
            .collect()
    }

    /// A watch protects, so it follows an object through `moved` blocks as a protective rule does.
    fn own_watches_on(&self, address: &Address) -> Vec<&'a Watch> {
        if self.policy.watches.is_empty() {
            return Vec::new();
        }
        let former = self.moves.former_addresses(address);
        let may_have_moved = self.plan.config.unread_file_over(address).is_some();
        let applies = |own: &&OwnWatch| {
            own.matches(address)
                || former.iter().any(|old| own.matches(old))
                || may_have_moved && own.may_have_matched(address)
        };
        self.policy
            .watches
            .iter()
            .filter(applies)
            .map(|own| &own.watch)
            .collect()
    }

    fn look_at_update(&self, watch: &Watch, change: &Change, before: &Value, after: &Value) -> Sighting {
        if !all_hold(&watch.if_before, before) {
            return Sighting::Nothing;
        }
        let is_configured = &|path: &str| self.unknowns.is_configured(change, path);
        match (watch.when, self.drift.get(&change.address)) {
            (When::LosesForeignElement, Some(drift)) => elements::look(
                watch,
                Some(&comparable(&drift.before, &Value::Null)),
                before,
                after,
                is_configured,
            ),
            // All that an import finds was made elsewhere.
            (When::LosesForeignElement, None) if !change.importing => Sighting::Nothing,
            _ => compare(watch, before, after, is_configured),
        }
    }

    fn look_at_create(&self, watch: &Watch, change: &Change, after: &Value) -> Sighting {
        let surroundings = self.surroundings();
        let Some(owner_attribute) = watch.on_create.as_ref().filter(|_| watch.when != When::TakesOver) else {
            let is_rival =
                |address: &'a Address| self.watches_on(address).iter().any(|other| std::ptr::eq(*other, watch));
            return match surroundings.holder_of_the_setting(watch, change, is_rival) {
                Some(holder) => Sighting::Harm(Harm::new(watch, None, Difference::Overwrites(holder.to_string()))),
                None => Sighting::Nothing,
            };
        };
        let Some(owner) = surroundings.existing_owner(change, owner_attribute) else {
            return Sighting::Nothing;
        };
        let before = surroundings
            .predecessor(change, owner_attribute)
            .map(|old| comparable(&old.before, &Value::Null));
        let before = before.unwrap_or_default();
        if watch.when != When::ExpiresMore {
            return self.look_at_update(watch, change, &before, after);
        }
        // The same rules may be in force already, written inside the object that they are for.
        let inline = surroundings.inline_rules(watch, owner);
        let mut old = expiries(watch, &before);
        old.extend(inline.iter().flat_map(|(watch, values)| expiries(watch, values)));
        expiry::look(watch, &old, after, &|path| self.unknowns.is_configured(change, path))
    }
}

fn is_for(watch: &Watch, operation: Operation) -> bool {
    match (watch.when, operation) {
        (When::Runs, _) | (_, Operation::Invoke) => watch.when == When::Runs && operation == Operation::Invoke,
        (when, Operation::Update) => !matches!(when, When::TakesOver | When::Wipes),
        (
            when,
            Operation::Create | Operation::DeleteThenCreate | Operation::CreateThenDelete | Operation::CreateAndForget,
        ) => matches!(when, When::TakesOver | When::Wipes) || watch.on_create.is_some(),
        _ => false,
    }
}

/// All that an import finds counts as foreign, so both kinds of leaving element are compared alike here.
fn compare(watch: &Watch, before: &Value, after: &Value, is_configured: IsConfigured) -> Sighting {
    match watch.when {
        When::LosesElement | When::LosesForeignElement => elements::look(watch, None, before, after, is_configured),
        When::GainsElement => elements::look_for_new(watch, before, after, is_configured),
        When::ExpiresMore => expiry::look(watch, &expiries(watch, before), after, is_configured),
        _ => values::look(watch, before, after, is_configured),
    }
}
