//! Shows that tfguard itself is working. It draws only on a terminal, and leaves nothing behind.

use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use crate::platform::STACK_SIZE;

pub fn while_showing<T>(message: &str, work: impl FnOnce() -> T) -> T {
    showing("{spinner} tfguard: {msg}", message, 1, |_| work())
}

/// Works through `items` on up to `jobs` threads, and returns the results in the same order.
pub fn in_parallel<I: Send, T: Send>(
    message: &str,
    items: Vec<I>,
    jobs: NonZeroUsize,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    if items.len() <= 1 {
        return while_showing(message, || items.into_iter().map(work).collect());
    }
    let pool = ThreadPoolBuilder::new()
        .num_threads(jobs.get().min(items.len()))
        .stack_size(STACK_SIZE)
        .build();
    let pool = pool.expect("worker threads start");
    showing(
        "{spinner} tfguard: {msg} {bar:24} {pos}/{len}",
        message,
        items.len(),
        |bar| {
            pool.install(|| {
                items
                    .into_par_iter()
                    .with_max_len(1)
                    .map(&work)
                    .inspect(|_| bar.inc(1))
                    .collect()
            })
        },
    )
}

/// Runs `work` with a progress bar. If calls nest, only the outermost draws, since two would fight over the line.
fn showing<T>(template: &str, message: &str, length: usize, work: impl FnOnce(&ProgressBar) -> T) -> T {
    static DRAWING: Mutex<()> = Mutex::new(());
    let Ok(_drawing) = DRAWING.try_lock() else {
        return work(&ProgressBar::hidden());
    };
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let bar = ProgressBar::new(length as u64)
        .with_style(style)
        .with_message(message.to_owned());
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    let result = work(&bar);
    bar.finish_and_clear();
    result
}
