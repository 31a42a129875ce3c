//! The stack trace of a provider that has crashed. Terraform shows it only for providers that it starts itself, so the
//! relay has to.

use tokio::io::{AsyncBufRead, AsyncBufReadExt};

/// Terraform keeps this many lines of a trace.
const MOST_LINES: usize = 101;

/// Reads a provider's stderr to its end, and returns any stack trace. The rest is its log, which nobody asked for.
pub async fn trace_in(stderr: impl AsyncBufRead + Unpin, program: &str) -> Option<String> {
    let (mut lines, mut trace) = (stderr.split(b'\n'), Vec::new());
    while let Ok(Some(line)) = lines.next_segment().await {
        let belongs = !trace.is_empty() || line.starts_with(b"panic: ") || line.starts_with(b"fatal error: ");
        if belongs && trace.len() < MOST_LINES {
            trace.push(String::from_utf8_lossy(&line).into_owned());
        }
    }
    // People search for these two headings, so they are worded exactly as Terraform words them.
    let report = || {
        format!(
            "\nStack trace from the {program} plugin:\n\n{}\n\nError: The {program} plugin crashed!\n",
            trace.join("\n")
        )
    };
    (!trace.is_empty()).then(report)
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn the_trace_starts_at_the_panic_and_the_log_stays_out() {
        let log = "{\"@message\":\"token\"}\n";
        assert_eq!(super::trace_in(log.as_bytes(), "p").await, None);
        let trace = super::trace_in(format!("{log}panic: nil map\n\ngoroutine 1\n").as_bytes(), "p")
            .await
            .unwrap();
        assert!(trace.contains("plugin:\n\npanic: nil map\n\ngoroutine 1\n\nError") && !trace.contains("token"));
    }
}
