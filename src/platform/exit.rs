//! tfguard's own exit codes. All others are Terraform's.

/// The exit code of a refusal. It is not 2, because the setup-terraform action turns 2 into 0.
pub const EXIT_REFUSED: u8 = 3;
pub const EXIT_ERROR: u8 = 1;
pub const EXIT_NOT_FOUND: u8 = 127;
