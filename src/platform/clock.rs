//! The only code that reads the clock. Code that depends on the time takes it as an argument.
#![allow(clippy::disallowed_methods)]

use std::fs;
use std::path::Path;
use std::time::Duration;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

/// The system's clock. A test sets it ahead to let time pass.
#[derive(Debug, Clone, Copy, Default)]
pub struct Clock {
    pub ahead: SignedDuration,
}

impl Clock {
    pub fn now(self) -> Timestamp {
        Timestamp::now() + self.ahead
    }

    /// The date is in UTC, so that an approval ends at the same moment on every machine.
    pub fn today(self) -> Date {
        TimeZone::UTC.to_datetime(self.now()).date()
    }
}

/// Returns true if the file was last written longer ago than `age`.
pub fn is_older(path: &Path, age: Duration) -> bool {
    let modified = fs::metadata(path).and_then(|file| file.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed > age))
}
