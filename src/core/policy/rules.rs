//! Finds the rules that apply to an object, and their terms: the object's tier, and the kinds of consent they accept.
//!
//! The first rule that matches an object's address decides. A protective rule reaches further, because the accidents
//! that it guards against change addresses: it also holds for every instance of what it names, and for whatever a
//! `moved` block has carried away from there.

use std::collections::BTreeSet;
use std::fmt;

use foldhash::HashMap;
use strum::IntoEnumIterator;

use crate::core::effect::{Effect, Tier};
use crate::core::hazard::{Hazard, Reach};
use crate::core::policy::contents::{Assignment, Policy, Rule, Snapshot};
use crate::core::policy::selector::{Selector, Subject};
use crate::core::state_name::StateName;
use crate::core::way::Way;
use crate::model::Address;

/// The rules, indexed by the names in their selectors.
pub struct Rulebook<'a> {
    rules: &'a [Rule],
    /// For each name, the indexes of the rules that can match an address with that name in it. The rules in `patterns`,
    /// such as those with a wildcard, have to be tried on every address.
    by_name: HashMap<&'a str, Vec<usize>>,
    patterns: Vec<usize>,
    with_snapshots: Vec<&'a Rule>,
    /// One rulebook for each locked file.
    floors: Vec<Self>,
}

/// The consent that the policy requires for one hazard.
#[derive(Debug, Clone)]
pub struct Terms {
    pub tier: Tier,
    pub accept: Vec<Way>,
    /// Whether a rule has said which ways it accepts.
    pub states_its_ways: bool,
    /// The variables that must all be set to give consent in the `env` way. `None` stands for `TFGUARD_ALLOW`.
    pub override_envs: BTreeSet<Option<Assignment>>,
    pub message: Option<String>,
    pub rule_place: Option<String>,
}

#[derive(Clone, Copy)]
struct RuleQuestion<'a> {
    effect: Effect,
    state: &'a StateName,
    /// True if the object holds critical data. `tier:critical` then matches it even if the effect is routine.
    holds_critical_data: bool,
    /// A source file could not be read, so the object may have had any address.
    may_have_moved: bool,
    /// True for a `revert` that needs consent, to which a rule without `actions` applies too.
    lowers_capacity: bool,
    /// True for a replacement that forgets the old object, to which a rule against `forget` applies too.
    also_forgets: bool,
}

/// The rules that decide for an object: usually the first match, or none. If the state's name is unknown, each rule
/// whose scope might include the state counts, and the defaults may count too (`may_be_none`).
struct Deciding<'a> {
    rules: Vec<&'a Rule>,
    may_be_none: bool,
}

impl Terms {
    fn at_least(mut self, floor: Self) -> Self {
        if floor.tier > self.tier || self.accept.iter().any(|way| !floor.accept.contains(way)) {
            self.rule_place = floor.rule_place.or(self.rule_place);
        }
        self.tier = self.tier.max(floor.tier);
        // A rule's own `accept` can let a coding agent use an override, so only the locked file's `accept` counts here.
        self.states_its_ways = floor.states_its_ways;
        self.accept.retain(|way| floor.accept.contains(way));
        self.override_envs.extend(floor.override_envs);
        self.message = self.message.or(floor.message);
        self
    }
}

impl<'a> RuleQuestion<'a> {
    fn about(hazard: &'a Hazard) -> Self {
        Self {
            effect: hazard.effect,
            state: &hazard.state,
            holds_critical_data: hazard.holds_critical_data,
            may_have_moved: hazard.unread_file.is_some(),
            lowers_capacity: hazard.effect == Effect::Revert && hazard.default_tier != Tier::Routine,
            also_forgets: hazard.forgets_the_old_object,
        }
    }

    fn subject<'b>(self, address: &'b Address, default: Tier) -> Subject<'b> {
        Subject::new(
            address,
            if self.holds_critical_data {
                Tier::Critical
            } else {
                default
            },
        )
    }

    fn is_for(self, rule: &Rule) -> bool {
        let is_like_a_loss = self.lowers_capacity && rule.actions.is_none();
        let is_against_forgetting = self.also_forgets && rule.covers(Effect::Forget) && rule.protects(Tier::Routine);
        (rule.covers(self.effect) || is_like_a_loss || is_against_forgetting) && rule.scope.may_hold(self.state)
    }
}

impl<'a> Rulebook<'a> {
    pub fn new(policy: &'a Policy) -> Self {
        Self {
            floors: policy.floors.iter().map(|rules| Self::of(rules)).collect(),
            ..Self::of(&policy.rules)
        }
    }

    fn of(rules: &'a [Rule]) -> Self {
        let mut book = Self {
            rules,
            by_name: HashMap::default(),
            patterns: Vec::new(),
            with_snapshots: rules.iter().filter(|rule| rule.snapshot.is_some()).collect(),
            floors: Vec::new(),
        };
        for (number, rule) in rules.iter().enumerate().filter(|(_, rule)| !rule.sets_no_terms()) {
            for selector in &rule.selectors {
                match selector.index_name() {
                    Some(name) => book.by_name.entry(name).or_default().push(number),
                    None => book.patterns.push(number),
                }
            }
        }
        book
    }

    pub fn terms(&self, hazard: &Hazard, is_quiet: bool) -> Terms {
        if let Some(reach) = &hazard.stands_for {
            // `tier:critical` also matches what the policy itself makes critical.
            let tier = self.terms_for_all_in(reach, hazard, hazard.default_tier).tier;
            return self.terms_for_all_in(reach, hazard, tier);
        }
        let default = if is_quiet && hazard.is_disposable {
            Tier::Routine
        } else {
            hazard.default_tier
        };
        self.terms_for(
            RuleQuestion::about(hazard),
            default,
            &hazard.address,
            &hazard.former_addresses,
        )
    }

    /// Returns the terms for an unreadable plan, from every protective rule that could match anything that the plan may
    /// change. No snapshot can be taken for such a plan, so a rule that asks for a snapshot forbids the apply.
    fn terms_for_all_in(&self, reach: &Reach, hazard: &Hazard, highest: Tier) -> Terms {
        let may_match = |rule: &Rule, (address, effects): &(Address, Vec<Effect>)| {
            let is_matched = |tier| {
                rule.selectors
                    .iter()
                    .any(|selector| selector.matches_any_instance(&Subject::new(address, tier)))
            };
            effects.iter().any(|effect| rule.covers(*effect)) && [Tier::Guarded, highest].into_iter().any(is_matched)
        };
        let holds = |rule: &&Rule| {
            let is_in_reach = || match reach {
                Reach::Anything => true,
                Reach::Objects(objects) => objects.iter().any(|object| may_match(rule, object)),
            };
            (rule.protects(Tier::Routine) || rule.snapshot.is_some())
                && rule.scope.may_hold(&hazard.state)
                && is_in_reach()
        };
        let books = [self].into_iter().chain(&self.floors);
        let rules: Vec<&Rule> = books.flat_map(|book| book.rules).filter(holds).collect();
        let mut terms = combined(hazard.default_tier, &rules, true);
        if let Some(rule) = rules.iter().find(|rule| rule.snapshot.is_some()) {
            (terms.accept, terms.rule_place) = (Vec::new(), Some(rule.place.clone()));
        }
        terms
    }

    /// Returns the snapshot of the first rule that has one for this object, and likewise for each locked file. Like a
    /// protective rule, a snapshot rule also matches every instance of what it names, and former addresses.
    ///
    /// A wildcard or module selector does not ask for the built-in snapshot of a non-critical object that it cannot
    /// save.
    pub fn snapshots(&self, hazard: &Hazard, tier: Tier, can_be_saved: bool) -> Vec<Snapshot> {
        let question = RuleQuestion::about(hazard);
        let is_for_it = |rule: &&&Rule| {
            let mut addresses = [&hazard.address].into_iter().chain(&hazard.former_addresses);
            question.is_for(rule)
                && addresses.any(|address| {
                    let subject = question.subject(address, tier);
                    let is_due = can_be_saved || tier == Tier::Critical || rule.snapshot != Some(Snapshot::BuiltIn);
                    rule.selectors
                        .iter()
                        .any(|selector| selector.matches_any_instance(&subject) && (is_due || selector.names(&subject)))
                })
        };
        let mut snapshots = Vec::new();
        for book in [self].into_iter().chain(&self.floors) {
            let first = book
                .with_snapshots
                .iter()
                .find(is_for_it)
                .and_then(|rule| rule.snapshot.clone());
            snapshots.extend(first.filter(|snapshot| !snapshots.contains(snapshot)));
        }
        snapshots
    }

    /// Whether a rule for this object lists the hazard's effect among its `actions`.
    pub fn asks_for(&self, hazard: &Hazard) -> bool {
        let question = RuleQuestion::about(hazard);
        let subject = question.subject(&hazard.address, hazard.default_tier);
        self.deciding(question, &subject, Selector::matches_any_instance)
            .rules
            .iter()
            .any(|rule| rule.actions.is_some())
            || self.floors.iter().any(|floor| floor.asks_for(hazard))
    }

    /// Returns the `file:line` of a rule that protects the object at `to` only because of its `former` addresses. That
    /// protection ends when the `moved` block is deleted.
    pub fn protection_lost(&self, state: &StateName, former: &[Address], to: &Address) -> Option<String> {
        Effect::iter().find_map(|effect| {
            let question = RuleQuestion {
                effect,
                state,
                holds_critical_data: to.knowledge().is_critical(),
                may_have_moved: false,
                lowers_capacity: false,
                also_forgets: false,
            };
            let default = to.knowledge().default_tier(effect);
            let was_critical = former
                .iter()
                .any(|old| old.knowledge().default_tier(effect) == Tier::Critical);
            let kept = self.terms_for(
                question,
                if was_critical { Tier::Critical } else { default },
                to,
                former,
            );
            let bare = self.terms_for(question, default, to, &[]);
            let is_same =
                (kept.tier, &kept.accept, &kept.override_envs) == (bare.tier, &bare.accept, &bare.override_envs);
            kept.rule_place.filter(|_| !is_same)
        })
    }

    fn terms_for(&self, question: RuleQuestion, default: Tier, address: &Address, former: &[Address]) -> Terms {
        let over = |default| {
            let floors = self
                .floors
                .iter()
                .map(|floor| floor.terms_over(default, question, address, former));
            floors.fold(self.terms_over(default, question, address, former), Terms::at_least)
        };
        let terms = over(default);
        // `tier:critical` also matches what the policy itself makes critical.
        if terms.tier == Tier::Critical && default != Tier::Critical {
            over(Tier::Critical)
        } else {
            terms
        }
    }

    fn terms_over(&self, default: Tier, question: RuleQuestion, address: &Address, former: &[Address]) -> Terms {
        if self.rules.is_empty() {
            return combined(default, &[], true);
        }
        let subject = question.subject(address, default);
        let own = self.deciding(question, &subject, Selector::matches);
        let mut protecting = self.protecting(question, &subject, default);
        // A rule for a former address is added only if it does not match the new address. If it matches both, the usual
        // order applies, and an earlier rule may decide instead.
        let is_escaped = |rule: &&Rule| {
            !rule
                .selectors
                .iter()
                .any(|selector| selector.matches_any_instance(&subject))
        };
        for old in former {
            let rules = self.protecting(question, &question.subject(old, default), default);
            protecting.extend(rules.into_iter().filter(is_escaped));
        }
        if question.may_have_moved {
            let may_protect = |rule: &&Rule| {
                rule.protects(default)
                    && question.is_for(rule)
                    && rule
                        .selectors
                        .iter()
                        .any(|selector| selector.may_have_matched(&subject))
            };
            protecting.extend(self.rules.iter().filter(may_protect).filter(is_escaped));
        }
        protecting.retain(|rule| !own.rules.iter().any(|other| std::ptr::eq(*rule, *other)));
        let mut terms = combined(
            default,
            &[&protecting[..], &own.rules].concat(),
            own.may_be_none && protecting.is_empty(),
        );
        if own.may_be_none {
            terms.tier = terms.tier.max(default);
        }
        terms
    }

    fn protecting(&self, question: RuleQuestion, subject: &Subject, default: Tier) -> Vec<&'a Rule> {
        let mut rules = self.deciding(question, subject, Selector::matches_any_instance).rules;
        rules.retain(|rule| rule.protects(default));
        rules
    }

    fn deciding(
        &self,
        question: RuleQuestion,
        subject: &Subject,
        matches: fn(&Selector, &Subject) -> bool,
    ) -> Deciding<'a> {
        let named = subject.names().filter_map(|name| self.by_name.get(name)).flatten();
        let numbers: BTreeSet<usize> = named.chain(&self.patterns).copied().collect();
        let mut matching: Vec<&Rule> = numbers.into_iter().map(|number| &self.rules[number]).collect();
        matching.retain(|rule| question.is_for(rule));
        matching.retain(|rule| rule.selectors.iter().any(|selector| matches(selector, subject)));

        let certain = matching.iter().position(|rule| rule.scope.surely_holds(question.state));
        let possible = &matching[..certain.map_or(matching.len(), |first| first + 1)];
        let forbidding = matching.iter().find(|rule| rule.forbids());
        Deciding {
            rules: forbidding.into_iter().chain(possible).copied().collect(),
            may_be_none: certain.is_none(),
        }
    }
}

/// Combines the rules' terms. The object has to satisfy each rule, and the defaults too if they may apply.
fn combined(default: Tier, rules: &[&Rule], has_default: bool) -> Terms {
    let mut terms = Terms {
        tier: if has_default { default } else { Tier::Routine },
        accept: Way::iter().collect(),
        states_its_ways: !has_default && rules.iter().any(|rule| rule.accept.is_some()),
        override_envs: BTreeSet::new(),
        message: rules.iter().find_map(|rule| rule.message.clone()),
        rule_place: rules
            .iter()
            .find(|rule| rule.forbids())
            .or(rules.first())
            .map(|rule| rule.place.clone()),
    };
    for rule in rules.iter().filter(|rule| rule.tier_over(default) != Tier::Routine) {
        terms.tier = terms.tier.max(rule.tier_over(default));
        terms
            .accept
            .retain(|way| rule.accept.as_ref().is_none_or(|ways| ways.contains(way)));
        terms.override_envs.insert(rule.override_env.clone());
    }
    if has_default && default != Tier::Routine {
        terms.override_envs.insert(None);
    }
    terms
}

/// A move that takes an object away from the rule that protects it.
#[derive(Debug)]
pub struct LostProtection {
    pub rule_place: String,
    pub from: Address,
    pub to: Address,
}

impl fmt::Display for LostProtection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { rule_place, from, to } = self;
        write!(
            f,
            "the rule at {rule_place} protects {from}, but not its new address. Add {} to its `match`",
            toml::Value::from(to.to_string())
        )
    }
}
