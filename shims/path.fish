# Source this in fish to put the checkout's shims first on PATH.
set -gx PATH (realpath (status dirname)) $PATH
