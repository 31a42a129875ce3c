//! Passes a child's stdout and stderr on to ours a little late, so that its last lines can be withheld.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use anyhow::Result;
use command_fds::CommandFdExt;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use nix::pty::{Winsize, openpty};
use nix::sys::stat::fstat;
use nix::sys::termios::{OutputFlags, tcgetattr};

/// How often the delay is checked while the child is silent.
const TICK_IN_MILLISECONDS: u8 = 10;

/// What a child has printed, in order.
#[derive(Default)]
pub struct Printed {
    shown: Vec<u8>,
    held: VecDeque<Piece>,
}

struct Piece {
    time: Instant,
    is_stderr: bool,
    bytes: Vec<u8>,
}

/// Runs `wait`, which starts the command and waits for it. The command's output is shown `delay` late, and whatever is
/// still held back when the command ends is returned in `Printed` instead.
pub fn run<T>(
    command: &mut Command,
    delay: Duration,
    wait: impl FnOnce(&mut Command) -> Result<T>,
) -> Result<(T, Printed)> {
    let (reader, writer) = channel_like(io::stdout().as_fd())?;
    let mut readers = vec![(reader, false)];
    // If our stdout and stderr go to the same place, one channel for both keeps their order.
    if identity(io::stdout().as_fd())? == identity(io::stderr().as_fd())? {
        command.stderr(writer.try_clone()?);
    } else {
        let (reader, writer) = channel_like(io::stderr().as_fd())?;
        readers.push((reader, true));
        command.stderr(writer);
    }
    command.stdout(writer);
    // The child keeps the reading ends open too. Otherwise, if we were killed, SIGPIPE would kill the child before it
    // has unlocked the state.
    let copies = readers.iter().map(|(reader, _)| reader.try_clone().map(OwnedFd::from));
    command.preserved_fds(copies.collect::<io::Result<_>>()?);

    let has_ended = AtomicBool::new(false);
    let (result, printed) = std::thread::scope(|scope| {
        let reading = scope.spawn(|| pass_on(&readers, delay, &has_ended));
        let result = wait(command);
        has_ended.store(true, SeqCst);
        (
            result,
            reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        )
    });
    command.stdout(Stdio::null()).stderr(Stdio::null());
    Ok((result?, printed?))
}

impl Printed {
    /// Shows what is held, except for each line that the earlier run has shown already.
    pub fn show_after(self, earlier: &Self) {
        let mut shown: foldhash::HashMap<Vec<u8>, usize> = Default::default();
        lines(&earlier.shown).for_each(|line| *shown.entry(without_its_time(line)).or_default() += 1);
        for is_stderr in [false, true] {
            let pieces = self.held.iter().filter(|piece| piece.is_stderr == is_stderr);
            let bytes: Vec<u8> = pieces.flat_map(|piece| piece.bytes.iter().copied()).collect();
            for line in lines(&bytes) {
                match shown.get_mut(&without_its_time(line)).filter(|count| **count > 0) {
                    Some(count) => *count -= 1,
                    None => show(is_stderr, line),
                }
            }
        }
    }

    pub fn ends_by_saying(&self, text: &str) -> bool {
        let held: Vec<u8> = self.held.iter().flat_map(|piece| piece.bytes.iter().copied()).collect();
        memchr::memmem::find(&held, text.as_bytes()).is_some()
    }

    pub fn show_the_rest(self) {
        self.held.iter().for_each(|piece| show(piece.is_stderr, &piece.bytes));
    }
}

/// Passes output on until the child ends. It does not wait for the channels to close, as a grandchild may hold them.
fn pass_on(readers: &[(File, bool)], delay: Duration, has_ended: &AtomicBool) -> Result<Printed> {
    let (mut printed, mut buffer) = (Printed::default(), vec![0; 1 << 16]);
    loop {
        let is_the_last_look = has_ended.load(SeqCst);
        let mut waiting: Vec<PollFd> = readers
            .iter()
            .map(|(file, _)| PollFd::new(file.as_fd(), PollFlags::POLLIN))
            .collect();
        match poll(&mut waiting, TICK_IN_MILLISECONDS) {
            Ok(0) if is_the_last_look => return Ok(printed),
            Ok(_) | Err(nix::Error::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        for ((file, is_stderr), _) in readers
            .iter()
            .zip(&waiting)
            .filter(|(_, polled)| polled.any() == Some(true))
        {
            let length = (&*file).read(&mut buffer)?;
            printed.held.push_back(Piece {
                time: Instant::now(),
                is_stderr: *is_stderr,
                bytes: buffer[..length].to_vec(),
            });
        }
        let due = printed
            .held
            .partition_point(|piece| !is_the_last_look && piece.time.elapsed() > delay);
        for piece in printed.held.drain(..due) {
            show(piece.is_stderr, &piece.bytes);
            printed.shown.extend(piece.bytes);
        }
    }
}

/// Opens a pipe, or a pseudo-terminal of the same size if `ours` is a terminal, since Terraform wraps to its width.
fn channel_like(ours: BorrowedFd) -> Result<(File, OwnedFd)> {
    if !ours.is_terminal() {
        let (reader, writer) = io::pipe()?;
        return Ok((OwnedFd::from(reader).into(), writer.into()));
    }
    let terminal = if io::stdout().is_terminal() {
        console::Term::stdout()
    } else {
        console::Term::stderr()
    };
    let (ws_row, ws_col) = terminal.size_checked().unwrap_or_default();
    let mut settings = tcgetattr(ours)?;
    settings.output_flags.remove(OutputFlags::OPOST);
    let pair = openpty(
        &Winsize {
            ws_row,
            ws_col,
            ws_xpixel: 0,
            ws_ypixel: 0,
        },
        &settings,
    )?;
    for end in [&pair.master, &pair.slave] {
        fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    }
    Ok((pair.master.into(), pair.slave))
}

fn identity(stream: BorrowedFd) -> Result<impl PartialEq + use<>> {
    let file = fstat(stream)?;
    Ok((file.st_dev, file.st_ino))
}

/// Removes the `@timestamp` field that `-json` puts in each line, so that lines from two runs can be compared.
fn without_its_time(line: &[u8]) -> Vec<u8> {
    let fields = line.split(|byte| *byte == b',');
    fields
        .filter(|field| !field.starts_with(b"\"@timestamp\""))
        .collect::<Vec<_>>()
        .concat()
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n')
}

/// Writes to our stdout or stderr. Ignores errors, since a reader that has closed it, as `head` does, wants no more.
fn show(is_stderr: bool, bytes: &[u8]) {
    let mut stream: Box<dyn Write> = if is_stderr {
        Box::new(io::stderr())
    } else {
        Box::new(io::stdout())
    };
    stream.write_all(bytes).and_then(|()| stream.flush()).ok();
}
