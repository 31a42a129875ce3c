//! Shows that tfguard itself is working. It draws only on a terminal, and leaves nothing behind.

use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

/// As much as the main thread has, for values nested to the limit.
const WORKER_STACK: usize = 16 << 20;

pub fn while_showing<T>(message: &str, work: impl FnOnce() -> T) -> T {
    let bar = bar("{spinner} tfguard: {msg}", message, 1);
    let result = work();
    bar.finish_and_clear();
    result
}

/// Works through `items` on up to `jobs` threads, and returns the results in the same order.
pub fn in_parallel<I: Sync, T: Send>(
    message: &str,
    items: &[I],
    jobs: NonZeroUsize,
    work: impl Fn(&I) -> T + Sync,
) -> Vec<T> {
    if let [only] = items {
        return vec![while_showing(message, || work(only))];
    }
    let bar = bar("{spinner} tfguard: {msg} {bar:24} {pos}/{len}", message, items.len());
    let (next, done) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let worker = || {
        loop {
            let place = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(place) else { break };
            let result = work(item);
            done.lock().expect("no worker panics while it holds the lock").push((place, result));
            bar.inc(1);
        }
    };
    thread::scope(|scope| {
        for _ in 0..jobs.get().min(items.len()) {
            thread::Builder::new()
                .stack_size(WORKER_STACK)
                .spawn_scoped(scope, worker)
                .expect("a worker thread starts");
        }
    });
    bar.finish_and_clear();
    let mut done = done.into_inner().expect("all workers have ended");
    done.sort_by_key(|(place, _)| *place);
    done.into_iter().map(|(_, result)| result).collect()
}

fn bar(template: &str, message: &str, length: usize) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let bar = ProgressBar::new(length as u64).with_style(style).with_message(message.to_owned());
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar
}
