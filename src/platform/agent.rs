//! Detects whether a coding agent started this command.
//!
//! Only variables that mark an agent's own commands count. `CURSOR_TRACE_ID` and `REPL_ID` are in a person's terminal
//! too.

use crate::model::wildcard_match;
use crate::platform::context::Context;

const MARKERS: [&str; 23] = [
    "AI_AGENT",
    "AGENT_CONTEXT_OUT",
    "AMP_CURRENT_THREAD_ID",
    "ANTIGRAVITY_AGENT",
    "AUGMENT_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLINE_ACTIVE",
    "CODEX_CI",
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "CODEX_THREAD_ID",
    "COPILOT_AGENT",
    "COPILOT_CLI",
    "CURSOR_AGENT",
    "GEMINI_CLI",
    "GOOSE_TERMINAL",
    "JUNIE_SHIM_PATH",
    "KILO_PID",
    "OPENCODE",
    "QWEN_CODE",
    "ROO_ACTIVE",
    "ROO_CLI_RUNTIME",
];
/// Build servers and AWS's own runtimes set these variables too, so only the values that match these patterns count.
const SHARED: [(&str, &str); 4] = [
    ("AGENT", "amp"),
    ("AGENT", "crush"),
    ("AGENT", "goose"),
    ("AWS_EXECUTION_ENV", "*AmazonQ*"),
];

/// Returns the variable that shows that an agent is calling, or `None` if a person or a script is.
pub fn marker(context: &Context) -> Option<&'static str> {
    let is_on = |name: &&str| context.is_on(name);
    let has_the_value = |(name, pattern): &(&str, &str)| {
        context
            .text_variable(name)
            .is_some_and(|value| wildcard_match(pattern, &value))
    };
    MARKERS
        .into_iter()
        .find(is_on)
        .or_else(|| SHARED.into_iter().find(has_the_value).map(|(name, _)| name))
}
