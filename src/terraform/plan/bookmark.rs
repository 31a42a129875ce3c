//! A bookmark is the saved plan of the `cloud` backend. It only names a run on the server.

use anyhow::{Context as _, Result};
use serde_json::json;

/// What Terraform prints when a remote run fails a policy check that may be overridden, such as a soft-mandatory
/// Sentinel policy.
const SOFT_FAILURE: &str = "soft failed.";

/// A run that Terraform has named in its output.
#[derive(Debug, PartialEq)]
pub struct Run {
    pub url: String,
    /// The run's bookmark, as `plan -out` would have written it.
    pub bookmark: String,
}

pub fn is_bookmark(head: &[u8]) -> bool {
    head.strip_prefix(b"{")
        .is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\"remote_plan_format\""))
}

/// Finds the run that a soft policy failure stopped, in the text or JSON output of a failed plan.
pub fn held_by_a_policy(output: &str) -> Option<Run> {
    first_run_in(output.split_once(SOFT_FAILURE)?.1)
}

/// Finds the remote run in the output of a plan. Returns `None` if the plan ran locally.
pub fn remote_run(output: &str) -> Result<Option<Run>> {
    let run = |rest: &str| first_run_in(rest).context("the plan ran remotely, but did not name its run");
    output.strip_prefix("Running plan in").map(run).transpose()
}

fn first_run_in(text: &str) -> Option<Run> {
    let address = text
        .split_once("https://")?
        .1
        .split(|c: char| c.is_whitespace() || "\"\\".contains(c))
        .next()?;
    let (hostname, run_id) = (address.split_once('/')?.0, address.rsplit_once("/runs/")?.1);
    Some(Run {
        url: format!("https://{address}"),
        bookmark: format!(
            r#"{{"remote_plan_format":1,"run_id":{},"hostname":{}}}"#,
            json!(run_id),
            json!(hostname)
        ),
    })
}
