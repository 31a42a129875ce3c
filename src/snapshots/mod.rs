//! Saves an object's data through its own provider, before an apply destroys it.

mod orders;
mod recipes;
pub mod taking;

pub use orders::Prospects;
pub use taking::Saveable;
