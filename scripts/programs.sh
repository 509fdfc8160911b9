#!/bin/sh
# Makes sure that each named program (redis-server, chromium) is on PATH or in .programs/bin.
set -eu
cd "$(dirname "$0")/.."
PATH="$PWD/.programs/bin:$PATH"

for program in "$@"; do
  command -v "$program" >/dev/null && continue
  [ "$program" = chromium ] && [ -n "${CHROMIUM:-}" ] && continue
  echo "Installing $program" >&2
  if command -v apt-get >/dev/null && [ "$(id -u)" = 0 ]; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$program" >/dev/null
  elif [ "$program" = redis-server ] && command -v micromamba >/dev/null; then
    micromamba create -q -y -p "$PWD/.programs" -c conda-forge redis-server
  elif [ "$program" = redis-server ] && command -v brew >/dev/null; then
    brew install redis
  elif command -v apt-get >/dev/null && command -v sudo >/dev/null; then
    sudo sh -c "apt-get update -qq && apt-get install -qq -y --no-install-recommends $program"
  else
    echo "Cannot install $program here. Install it and put it on PATH (for a browser, or name it in CHROMIUM)." >&2
    exit 1
  fi
done
