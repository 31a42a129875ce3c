#!/bin/sh
# Builds tfguard and installs it for this user. Arguments go to `tfguard install`, such as --dir DIR or --yes.
set -eu
checkout=$(cd "$(dirname "$0")" && pwd)

if ! command -v cargo >/dev/null 2>&1; then
  echo "install.sh: building tfguard needs Rust 1.89 or later; see https://rustup.rs" >&2
  exit 1
fi
cargo build --release --locked --manifest-path "$checkout/Cargo.toml" --target-dir "$checkout/target"
exec "$checkout/target/release/tfguard" install "$@"
