//! A seeded simulation of a team. The real gate runs in this process, and an oracle checks the promises after each step.
//!
//! `SIMULATION_SEEDS=1000..2000 cargo test --lib simulation` plays other seeds than the usual ones.

mod cloud;
mod oracle;
mod promises;
mod real;
mod stand_in;
mod steps;
mod world;

use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;
use serde_json::json;

use crate::platform::Context;
use promises::Play;
use real::RealTerraform;
use steps::{Action, Launch, Mistake, Permission, Setup, Story, StoryStep};
use world::World;

const USUAL_SEEDS: Range<u64> = 0..200;
/// No catalog knows this type, so only the policy says what it is worth.
const KIND: &str = "acme_store";

/// Returns the first broken promise, with all that was done up to it.
fn play(story: &Story) -> Result<(), (String, Vec<String>)> {
    let mut play = Play::new(World::new(story.setting, KIND, None));
    play.play(&story.steps)
        .map_err(|broken| (broken.to_string(), play.world.transcript))
}

/// Leaves out steps and their circumstances for as long as the same promise still breaks.
fn shrink(mut story: Story, broken: &str) -> Story {
    let promise = broken.split(':').next().unwrap();
    let still_breaks = |simpler: &Story| play(simpler).is_err_and(|(broken, _)| broken.starts_with(promise));
    while let Some(simpler) = simpler_stories(&story).into_iter().find(still_breaks) {
        story = simpler;
    }
    story
}

fn simpler_stories(story: &Story) -> Vec<Story> {
    let (mut all, setting) = (Vec::new(), story.setting);
    let mut add = |change: &dyn Fn(&mut Story)| {
        let mut simpler = story.clone();
        change(&mut simpler);
        all.extend((json!(simpler) != json!(story)).then_some(simpler));
    };
    for length in [8, 4, 2, 1].into_iter().filter(|length| *length <= story.steps.len()) {
        for start in (0..=story.steps.len() - length).rev() {
            add(&|simpler| drop(simpler.steps.drain(start..start + length)));
        }
    }
    add(&|simpler| {
        simpler.setting = Setup {
            has_git: false,
            has_a_team_record: false,
            ..setting
        }
    });
    add(&|simpler| simpler.setting.has_a_team_record = false);
    for (place, step) in story.steps.iter().enumerate() {
        let StoryStep::Run(run) = *step else { continue };
        let plainer = [
            Launch { fault: None, ..run },
            Launch { mistake: None, ..run },
            Launch { skip: None, ..run },
            Launch {
                permission: Permission::None,
                ..run
            },
            Launch {
                is_by_an_agent: false,
                ..run
            },
            Launch {
                is_audited: false,
                ..run
            },
            Launch {
                action: Action::Apply,
                ..run
            },
        ];
        plainer
            .into_iter()
            .for_each(|run| add(&|simpler| simpler.steps[place] = StoryStep::Run(run)));
    }
    all
}

fn describe(seed: u64, broken: &str) -> String {
    let story = shrink(Story::of(seed), broken);
    let (broken, transcript) = play(&story)
        .err()
        .unwrap_or((format!("{broken}, but not each time"), Vec::new()));
    format!(
        "Seed {seed} breaks {broken}\n  {}\nOnce that is mended, add this line to found.jsonl:\n{}",
        transcript.join("\n  "),
        json!(story)
    )
}

#[test]
fn no_story_breaks_a_promise() {
    let stated = Context::read().text_variable("SIMULATION_SEEDS");
    let seeds = stated.map_or(USUAL_SEEDS, |range| {
        range
            .split("..")
            .map(|end| end.parse().unwrap())
            .collect_tuple()
            .map(|(first, end)| first..end)
            .unwrap()
    });
    let failures: Vec<(u64, String)> = seeds
        .into_par_iter()
        .filter_map(|seed| Some((seed, play(&Story::of(seed)).err()?.0)))
        .collect();
    // Shrinking takes a while, so it is done for one seed of each promise.
    let examples = failures
        .iter()
        .unique_by(|(_, broken)| broken.split([':', '(', '`']).next())
        .collect_vec();
    let described: Vec<String> = examples
        .into_par_iter()
        .map(|(seed, broken)| describe(*seed, broken))
        .collect();
    assert!(
        failures.is_empty(),
        "{}\n\n{}",
        described.join("\n\n"),
        failures
            .iter()
            .map(|(seed, broken)| format!("{seed}: {broken}"))
            .join("\n")
    );
}

/// Each line is the shortest story of a fault that the simulation has found.
#[test]
fn the_stories_that_once_broke_a_promise_keep_it() {
    for line in include_str!("found.jsonl").lines() {
        if let Err((broken, transcript)) = play(&serde_json::from_str(line).unwrap()) {
            panic!("{line}\nbreaks {broken}\n{}", transcript.join("\n"));
        }
    }
}

/// `terraform_data` has no cloud, so the steps that need one are left out. So are the faults, which only the stand-in has.
#[test]
#[ignore = "it starts Terraform some two thousand times"]
fn real_terraform_gives_the_same_exit_codes_and_states() {
    (0..40).into_par_iter().for_each(|seed| {
        let mut story = Story::of(seed);
        story.setting.has_a_remote_backend = false;
        story.steps.retain_mut(|step| match step {
            StoryStep::Run(run) => {
                (run.fault, run.is_audited) = (None, false);
                run.mistake.take_if(|mistake| *mistake == Mistake::Account);
                !matches!(run.action, Action::Import(_))
            }
            _ => !matches!(step, StoryStep::DeleteByHand(_) | StoryStep::RaiseRetentionByHand(_)),
        });
        let [stand_in, real] = [None, Some(RealTerraform::find())].map(|real| {
            let mut play = Play::new(World::new(story.setting, "terraform_data", real));
            // The promises are checked elsewhere. Here only the results count.
            play.play(&story.steps).ok();
            play
        });
        assert_eq!(
            stand_in.results,
            real.results,
            "seed {seed}\n{}\n\n{}",
            stand_in.world.transcript.join("\n"),
            real.world.transcript.join("\n")
        );
    });
}
