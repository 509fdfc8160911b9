#!/bin/sh
# Makes sure that each named program (redis-server, postgresql, chromium) is installed, and prints its folder.
set -eu
cd "$(dirname "$0")/.."
PATH="$PATH:$PWD/.programs/bin"

locate() {
  case "$1" in
    # Debian keeps the server off PATH.
    postgresql) command -v initdb || ls /usr/lib/postgresql/*/bin/initdb 2>/dev/null | tail -n 1 | grep . ;;
    chromium) command -v "${CHROMIUM:-chromium}" ;;
    *) command -v "$1" ;;
  esac
}

apt_install() {
  $2 apt-get update -qq
  $2 env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$1"
}

install() {
  echo "Installing $1"
  if command -v apt-get >/dev/null && [ "$(id -u)" = 0 ]; then
    apt_install "$1" ""
  elif [ "$1" != chromium ] && command -v micromamba >/dev/null; then
    [ -d .programs ] && verb=install || verb=create
    micromamba "$verb" -q -y -p "$PWD/.programs" -c conda-forge "$1"
  elif command -v apt-get >/dev/null && command -v sudo >/dev/null; then
    apt_install "$1" sudo
  else
    echo "Cannot install $1 here. Install it and put it on PATH (for a browser, or name it in CHROMIUM)."
    exit 1
  fi
}

for program in "$@"; do
  locate "$program" >/dev/null || install "$program" >&2
  dirname "$(locate "$program")"
done
