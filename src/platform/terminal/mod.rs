//! Where tfguard's words go, who answers its questions, and the spinner that shows it is working.

mod console;
mod progress;
mod question;

pub use console::{Console, Person, Screen, Terminal, wants_colour};
pub use progress::{in_parallel, while_showing};
pub use question::Question;
