//! Looks the user up in the system's user database.

use nix::unistd::{Uid, User};

pub fn name() -> String {
    keep_to_files();
    let user = User::from_uid(Uid::current()).ok().flatten();
    user.map_or_else(|| Uid::current().to_string(), |user| user.name)
}

/// Call this before any user look-up. It stops a static glibc from loading modules such as LDAP's, which can crash it.
pub fn keep_to_files() {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    {
        use std::ffi::{c_char, c_int};
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
        }
        static ONCE: std::sync::Once = std::sync::Once::new();
        // SAFETY: both strings end in a zero and live for ever, and no look-up starts before this has returned.
        ONCE.call_once(|| unsafe {
            __nss_configure_lookup(c"passwd".as_ptr(), c"files".as_ptr());
        });
    }
}
