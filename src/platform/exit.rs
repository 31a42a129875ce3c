//! tfguard's own exit codes. All others are Terraform's.

/// Not 2, which setup-terraform turns into 0.
pub const EXIT_REFUSED: u8 = 3;
pub const EXIT_ERROR: u8 = 1;
pub const EXIT_NOT_FOUND: u8 = 127;
