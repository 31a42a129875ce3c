# shellcheck shell=bash
# Source this in bash or zsh to put the checkout's shims first on PATH. In another sh, source it from the checkout's root.
# shellcheck disable=SC2128  # The first element is wanted, and plain sh has no subscripts.
tfguard_shims=$(dirname "${BASH_SOURCE:-$0}")
[ -e "$tfguard_shims/tfguard-launcher" ] || tfguard_shims=shims
PATH=$(cd "$tfguard_shims" && pwd):$PATH
unset tfguard_shims
