#!/usr/bin/env bash
# Installs apt packages, and downloads a pinned tool into ~/.local/bin.
set -euo pipefail

echo "::step::Install apt packages"
sudo apt-get update
sudo apt-get install --yes --no-install-recommends ripgrep sqlite3

echo "::step::Download esbuild"
version=0.25.10
case $(uname -m) in
x86_64) platform=linux-x64 sha256=25a7b968b8e5172baaa8f44f91b71c1d2d7e760042c691f22ab59527d870d145 ;;
aarch64) platform=linux-arm64 sha256=eaaf07877399bc9f678492dffd1eb655d7902a09ba5e36d3ab6f31632b12f5d5 ;;
*) echo "no esbuild is pinned for $(uname -m)" >&2 && exit 1 ;;
esac
registry=$(npm config get registry)
archive=$(mktemp)
curl --fail --silent --show-error --location --retry 3 --output "$archive" \
    "${registry%/}/@esbuild/$platform/-/$platform-$version.tgz"
echo "$sha256  $archive" | sha256sum --check --quiet
# This folder is already on the agent's PATH.
tar --extract --file "$archive" --directory "$HOME/.local/bin" --strip-components 2 package/bin/esbuild
rm "$archive"
