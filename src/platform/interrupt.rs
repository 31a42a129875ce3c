//! Handles SIGINT and SIGTERM before the hand-over to Terraform: stops the child once, waits for it, and gives up.

use std::cell::Cell;
use std::fs::File;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;
use std::{fmt, process, thread};

use anyhow::Result;
use nix::sys::pthread::{pthread_kill, pthread_self};
use nix::sys::signal::{SigHandler, Signal, kill};
use nix::unistd::{Pid, getpgrp, tcgetpgrp};
use signal_hook::iterator::Signals;

const SIGNALS: [Signal; 2] = [Signal::SIGINT, Signal::SIGTERM];
/// How long to wait before passing a signal on to a child. We cannot tell whether the signal was sent to us alone or to
/// the whole process group. A child that is still running after this long is assumed not to have received it.
const GRACE: Duration = Duration::from_secs(1);
/// How long to allow after a signal for stopping the providers and removing the scratch files.
const LONGEST_WIND_DOWN: Duration = Duration::from_secs(3);
/// How often a waiting thread checks again, which is often enough for Ctrl-C to feel immediate.
const REMINDER: Duration = Duration::from_millis(50);

static SIGNALLED: AtomicBool = AtomicBool::new(false);
static ORIGINAL_HANDLERS: Mutex<Vec<(Signal, SigHandler)>> = Mutex::new(Vec::new());
static CHILDREN: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
static IS_PROMPTING: Mutex<bool> = Mutex::new(false);

static SHIELDED_WORKS: AtomicUsize = AtomicUsize::new(0);
static HAS_WRITTEN: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IS_SHIELDED: Cell<bool> = const { Cell::new(false) };
}

#[derive(Debug)]
pub struct Interrupted;

/// Runs `work` to its end whatever signal comes, unless one has come already. Processes that `work` starts are shielded
/// from signals too.
pub fn shielded<T>(work: impl FnOnce() -> T) -> Result<T, Interrupted> {
    listen();
    check()?;
    let was_shielded = IS_SHIELDED.replace(true);
    SHIELDED_WORKS.fetch_add(1, SeqCst);
    let result = work();
    SHIELDED_WORKS.fetch_sub(1, SeqCst);
    IS_SHIELDED.set(was_shielded);
    Ok(result)
}

pub fn is_shielded() -> bool {
    IS_SHIELDED.get()
}

/// Notes that something was written, so that a later interrupt does not claim that nothing was done.
pub fn note_write() {
    HAS_WRITTEN.store(true, SeqCst);
}

pub fn check() -> Result<(), Interrupted> {
    if SIGNALLED.load(SeqCst) && !is_shielded() {
        Err(Interrupted)
    } else {
        Ok(())
    }
}

/// Installs the signal handlers. Until then, a signal simply ends the process, which has nothing to clean up.
pub fn listen() {
    static LISTENING: Once = Once::new();
    LISTENING.call_once(|| {
        for signal in SIGNALS {
            locked(&ORIGINAL_HANDLERS).push((signal, set_handler(signal, SigHandler::SigDfl)));
        }
        // The flag is set inside the handler, so `check` never lags behind a child that got the same signal.
        for signal in SIGNALS {
            signal_hook::flag::register(signal as i32, &SIGNALLED).expect("these signals can be handled");
        }
        if let Ok(signals) = Signals::new(SIGNALS.map(|signal| signal as i32)) {
            thread::spawn(move || watch(signals));
        }
    });
}

/// Restores the original handlers just before `exec`, so that ours cannot swallow a signal, and checks once more.
pub fn stop_listening() -> Result<(), Interrupted> {
    for (signal, original) in locked(&ORIGINAL_HANDLERS).drain(..) {
        set_handler(signal, original);
    }
    check()
}

/// Runs `wait` while passing an interrupt on to the child.
pub fn supervising<T>(child: u32, wait: impl FnOnce() -> T) -> T {
    let child = Pid::from_raw(child as i32);
    if is_shielded() {
        return wait();
    }
    locked(&CHILDREN).push(child);
    if check().is_err() {
        // The signal came while the child was being started.
        stop(child);
    }
    let result = wait();
    locked(&CHILDREN).retain(|&other| other != child);
    result
}

/// Runs `ask`, which blocks on the user. An interrupt exits with 1, as Terraform does.
pub fn prompting<T>(ask: impl FnOnce() -> T) -> Result<T, Interrupted> {
    listen();
    *locked(&IS_PROMPTING) = true;
    let answer = check().map(|()| ask());
    *locked(&IS_PROMPTING) = false;
    check().and(answer)
}

/// Runs `read`, which reads key after key.
/// A signal between two keys would be missed, so it is resent until `read` ends.
pub fn reading_keys<T>(read: impl FnOnce() -> T) -> T {
    listen();
    let (reader, (reading, ended)) = (pthread_self(), mpsc::channel::<()>());
    thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(REMINDER) == Err(RecvTimeoutError::Timeout) {
                if check().is_err() {
                    pthread_kill(reader, Signal::SIGINT).ok();
                }
            }
        });
        let _reading = reading;
        read()
    })
}

fn watch(mut signals: Signals) {
    for signal in &mut signals {
        let is_prompting = locked(&IS_PROMPTING);
        if *is_prompting {
            eprintln!("\ntfguard: {Interrupted}");
            process::exit(1);
        }
        drop(is_prompting);
        thread::spawn(end_any_wait);
        // Ctrl-C has reached the child too, and a second signal would make Terraform exit with the state still locked.
        let may_be_ctrl_c = signal == Signal::SIGINT as i32 && is_in_the_foreground();
        if !may_be_ctrl_c {
            thread::sleep(GRACE);
            for &child in locked(&CHILDREN).iter() {
                stop(child);
            }
        }
    }
}

fn is_in_the_foreground() -> bool {
    File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()))
}

/// Runs after a signal. Exits once no child and no shielded work has been running for `LONGEST_WIND_DOWN`, since
/// tfguard must then be stuck on a lock, a pipe or a server.
fn end_any_wait() {
    let mut idle = Duration::ZERO;
    while idle < LONGEST_WIND_DOWN {
        thread::sleep(REMINDER);
        let is_busy = SHIELDED_WORKS.load(SeqCst) > 0 || !locked(&CHILDREN).is_empty();
        idle = if is_busy { Duration::ZERO } else { idle + REMINDER };
    }
    eprintln!("tfguard: {Interrupted}");
    process::exit(1);
}

/// Sends SIGTERM. Terraform treats it like SIGINT, but before 1.0 it ignores a SIGINT sent to its pid alone.
fn stop(child: Pid) {
    let _ = kill(child, Signal::SIGTERM);
}

/// Sets a handler and returns the old one. signal-hook cannot restore "ignore", which Terraform must inherit from us.
fn set_handler(signal: Signal, handler: SigHandler) -> SigHandler {
    // SAFETY: `handler` is only ever the default action, or the handler that the process started with.
    unsafe { nix::sys::signal::signal(signal, handler) }.unwrap_or(SigHandler::SigDfl)
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if HAS_WRITTEN.load(SeqCst) {
            "interrupted; what was already written stands, and nothing more was done"
        } else {
            "interrupted; nothing was applied"
        })
    }
}

impl std::error::Error for Interrupted {}
