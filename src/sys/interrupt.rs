//! SIGINT and SIGTERM before the hand-over: stop the child once, wait for it, and go no further.

use std::cell::Cell;
use std::io::Read;
use std::os::fd::IntoRawFd;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;
use std::{fmt, io, process, thread};

use anyhow::Result;
use nix::libc;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, kill, sigaction};
use nix::unistd::Pid;

/// A signal to our pid looks the same as one to the whole group, which the child already has.
/// A child that is still running after this long is taken not to have had it.
const GRACE: Duration = Duration::from_secs(1);

static SIGNALLED: AtomicBool = AtomicBool::new(false);
static WAKE: AtomicI32 = AtomicI32::new(-1);
static ORIGINAL_ACTIONS: Mutex<Vec<(Signal, SigAction)>> = Mutex::new(Vec::new());
static CHILDREN: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
static IS_PROMPTING: Mutex<bool> = Mutex::new(false);

static HAS_WRITTEN: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IS_SHIELDED: Cell<bool> = const { Cell::new(false) };
}

#[derive(Debug)]
pub struct Interrupted;

/// Runs `work` to its end whatever signal comes, unless one has come already. Its children are kept from signals too.
pub fn shielded<T>(work: impl FnOnce() -> T) -> Result<T, Interrupted> {
    listen();
    check()?;
    let was_shielded = IS_SHIELDED.replace(true);
    let result = work();
    IS_SHIELDED.set(was_shielded);
    Ok(result)
}

pub fn is_shielded() -> bool {
    IS_SHIELDED.get()
}

/// From here on, an interrupt must not claim that nothing was done.
pub fn note_write() {
    HAS_WRITTEN.store(true, SeqCst);
}

pub fn check() -> Result<(), Interrupted> {
    if SIGNALLED.load(SeqCst) && !is_shielded() { Err(Interrupted) } else { Ok(()) }
}

/// Starts listening. Until then, a signal simply ends the process, which has nothing to clean up.
pub fn listen() {
    static LISTENING: Once = Once::new();
    LISTENING.call_once(|| {
        let Ok((reader, writer)) = io::pipe() else { return };
        WAKE.store(writer.into_raw_fd(), SeqCst);
        thread::spawn(move || watch(reader));
        let action = SigAction::new(SigHandler::SigAction(on_signal), SaFlags::SA_RESTART, SigSet::empty());
        for signal in [Signal::SIGINT, Signal::SIGTERM] {
            // SAFETY: the handler only stores an atomic and calls write(2).
            if let Ok(original) = unsafe { sigaction(signal, &action) } {
                locked(&ORIGINAL_ACTIONS).push((signal, original));
            }
        }
    });
}

/// The last check before `exec`. Once our handler is gone, a signal can no longer be swallowed by it.
pub fn stop_listening() -> Result<(), Interrupted> {
    for (signal, original) in locked(&ORIGINAL_ACTIONS).drain(..) {
        // SAFETY: this puts back the default or ignore action that the process started with.
        let _ = unsafe { sigaction(signal, &original) };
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

fn watch(mut wake: impl Read) {
    let mut from_terminal = [0];
    while wake.read_exact(&mut from_terminal).is_ok() {
        let prompt = locked(&IS_PROMPTING);
        if *prompt {
            eprintln!("\ntfguard: {Interrupted}");
            process::exit(1);
        }
        drop(prompt);
        if from_terminal == [0] {
            thread::sleep(GRACE);
            locked(&CHILDREN).iter().copied().for_each(stop);
        }
    }
}

/// Terraform treats both signals alike, but before 1.0 it ignores a SIGINT sent to its pid alone.
fn stop(child: Pid) {
    let _ = kill(child, Signal::SIGTERM);
}

extern "C" fn on_signal(_: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    const SENT_BY_KERNEL: libc::c_int = 0x80;
    SIGNALLED.store(true, SeqCst);
    // SAFETY: the kernel passes a valid `info`, and the pipe is never closed.
    unsafe {
        let from_terminal = [u8::from(cfg!(target_os = "linux") && (*info).si_code == SENT_BY_KERNEL)];
        libc::write(WAKE.load(SeqCst), from_terminal.as_ptr().cast(), 1);
    }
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
