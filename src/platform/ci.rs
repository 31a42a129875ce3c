//! Finds out who started the current CI job, and the URL of its run.

use crate::platform::context::Context;

/// For each CI system: the variables that may name the user, and the parts of the run's URL (`$NAME` is a variable).
const SYSTEMS: [(&str, &str); 10] = [
    (
        "GITHUB_TRIGGERING_ACTOR GITHUB_ACTOR",
        "$GITHUB_SERVER_URL / $GITHUB_REPOSITORY /actions/runs/ $GITHUB_RUN_ID",
    ),
    ("GITHUB_TRIGGERING_ACTOR GITHUB_ACTOR", "$GITHUB_RUN_ID"),
    ("GITLAB_USER_LOGIN", "$CI_JOB_URL"),
    ("GITLAB_USER_LOGIN", "$CI_PIPELINE_URL"),
    ("BUILDKITE_BUILD_CREATOR", "$BUILDKITE_BUILD_URL"),
    ("CIRCLE_USERNAME", "$CIRCLE_BUILD_URL"),
    (
        "BUILD_REQUESTEDFOR",
        "$SYSTEM_COLLECTIONURI $SYSTEM_TEAMPROJECT /_build/results?buildId= $BUILD_BUILDID",
    ),
    (
        "BITBUCKET_STEP_TRIGGERER_UUID",
        "$BITBUCKET_GIT_HTTP_ORIGIN /pipelines/results/ $BITBUCKET_BUILD_NUMBER",
    ),
    // The last two entries are for Jenkins and Atlantis.
    ("BUILD_USER_ID CHANGE_AUTHOR", "$BUILD_URL"),
    ("USER_NAME", "$PULL_URL"),
];

/// For each CI system: the variable that names the pushed branch, and the variable that names the pushed commit.
const PUSHES: [(&str, &str); 4] = [
    ("GITHUB_REF", "GITHUB_SHA"),
    ("CI_COMMIT_BRANCH", "CI_COMMIT_SHA"),
    ("BUILD_SOURCEBRANCH", "BUILD_SOURCEVERSION"),
    ("BITBUCKET_BRANCH", "BITBUCKET_COMMIT"),
];

#[derive(Default)]
pub struct CiJob {
    pub actor: Option<String>,
    pub run: Option<String>,
}

/// True if a CI job has started this command, so that nobody can come back to this machine afterwards.
pub fn is_running(context: &Context) -> bool {
    ["CI", "TF_BUILD"].into_iter().any(|name| context.is_on(name)) || job(context).run.is_some()
}

/// Returns the branch that this job runs for, if the commit is the one that the job was started with.
pub fn branch_of(context: &Context, commit: &str) -> Option<String> {
    let (variable, _) = PUSHES
        .into_iter()
        .find(|(_, id)| context.text_variable(id).is_some_and(|id| id == commit))?;
    let name = context.text_variable(variable).filter(|_| is_running(context))?;
    Some(name.trim_start_matches("refs/heads/").to_owned()).filter(|name| !name.starts_with("refs/"))
}

pub fn job(context: &Context) -> CiJob {
    let variable = |name: &str| context.text_variable(name).filter(|value| !value.is_empty());
    let job = |(actors, run): (&str, &str)| {
        let parts = run
            .split(' ')
            .map(|part| part.strip_prefix('$').map_or(Some(part.to_owned()), variable));
        Some(CiJob {
            run: Some(parts.collect::<Option<String>>()?),
            actor: actors.split(' ').find_map(variable),
        })
    };
    SYSTEMS.into_iter().find_map(job).unwrap_or_default()
}
