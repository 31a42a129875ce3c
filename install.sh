#!/bin/sh
# Installs tfguard for this user.
#
#   install.sh ARCHIVE [--sha256 HEX] [OPTIONS]   from a release's archive, as a path or a URL
#   install.sh [OPTIONS]                          from the unpacked archive or the checkout that this script is in
#
# An archive has to match --sha256, or else the SHA256SUMS beside it. OPTIONS go to `tfguard install`, such as --dir DIR or --yes.
set -eu

die() { echo "install.sh: $*" >&2; exit 1; }

# fetch PATH_OR_URL FILE
fetch() {
  case $1 in
    *://*)
      if command -v curl >/dev/null; then curl -fsSL -o "$2" "$1"; else wget -qO "$2" "$1"; fi
      ;;
    # Unlike cp, this leaves behind the quarantine mark that a Mac's browser puts on a download.
    *) cat "$1" >"$2" ;;
  esac
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d' ' -f1
}

from_archive() {
  archive=$1
  name=$(basename "$archive")
  shift
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  fetch "$archive" "$scratch/archive" || die "cannot read $archive"
  # Takes --sha256 out of the options, and leaves the others in their order.
  expected='' previous=''
  for word; do
    shift
    case $previous,$word in
      --sha256,*) expected=$word ;;
      *,--sha256=*) expected=${word#*=} ;;
      *,--sha256) ;;
      *) set -- "$@" "$word" ;;
    esac
    previous=$word
  done
  if [ -z "$expected" ]; then
    sums=${archive%"$name"}SHA256SUMS
    fetch "$sums" "$scratch/sums" || die "cannot read $sums, so the archive cannot be verified; give --sha256"
    expected=$(tr -d '\r*' <"$scratch/sums" | awk -v name="$name" '$2 == name { print $1 }')
    [ -n "$expected" ] || die "$sums does not list $name"
  fi
  [ "$(sha256 <"$scratch/archive")" = "$(echo "$expected" | tr A-F a-f)" ] ||
    die "$name does not match its checksum, so nothing was installed"
  tar -xzf "$scratch/archive" -C "$scratch" --strip-components=1 || die "$name is not an archive of tfguard"
  "$scratch/tfguard" --version >/dev/null 2>&1 || die "$name holds no tfguard that runs on $(uname -sm)"
  "$scratch/tfguard" install "$@"
}

from_beside_this_script() {
  here=$(cd "$(dirname "$0")" && pwd)
  if [ ! -f "$here/Cargo.toml" ]; then
    [ -f "$here/tfguard" ] || die "name a release's archive, by its path or its URL"
    if xattr -p com.apple.quarantine "$here/tfguard" >/dev/null 2>&1; then
      die "macOS has quarantined this download, and would not run it. Give install.sh the archive itself, by its path or its URL"
    fi
    exec "$here/tfguard" install "$@"
  fi
  command -v cargo >/dev/null || die "building tfguard needs Rust 1.89 or later. Without Rust, name a release's archive"
  cargo build --release --locked --manifest-path "$here/Cargo.toml" --target-dir "$here/target"
  exec "$here/target/release/tfguard" install "$@"
}

for word; do
  case $word in
    -h | --help) exec sed -n '2,/^set -eu/s/^# \{0,1\}//p' "$0" ;;
  esac
done

case ${1:--} in
  -*) from_beside_this_script "$@" ;;
  *) from_archive "$@" ;;
esac
