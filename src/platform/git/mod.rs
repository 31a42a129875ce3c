//! The only code that runs git. It changes nothing in a user's repository, and reaches no remote but a team's.

mod batch;
mod changes;
mod checkout;
mod mirror;
mod remote;
mod repository;
mod running;
mod view;

pub use changes::{FileChange, LoggedCommit};
pub use checkout::{birth_of, superproject, top};
pub use mirror::{Mirror, NewCommit, Update};
pub use remote::Remote;
pub use repository::{Branches, Repository};
pub use running::one_line;
