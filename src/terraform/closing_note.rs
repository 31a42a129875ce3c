//! The note that ends a plan run without `-out`. Terraform omits it when we add `-out`, so we print an exact copy.

use crate::terraform::release::Release;

/// The width that Terraform assumes when stdout is not a terminal.
const DEFAULT_COLUMNS: u16 = 78;

pub fn text(release: Release, colour: bool) -> String {
    let columns = ::console::Term::stdout()
        .size_checked()
        .map_or(DEFAULT_COLUMNS, |(_, columns)| columns);
    let width = usize::from(columns.max(2)) - 1;
    let (grey, reset) = if colour { ("\x1b[90m", "\x1b[0m") } else { ("", "") };
    let note = format!(
        "Note: You didn't use the -out option to save this plan, so {} can't guarantee to take exactly these actions if \
         you run \"{} apply\" now.",
        release.product(),
        if release.is_tofu { "tofu" } else { "terraform" }
    );
    let wrapping = textwrap::Options::new(width)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    format!(
        "{grey}\n{}{reset}\n\n{}",
        "─".repeat(width),
        textwrap::fill(&note, wrapping)
    )
}
