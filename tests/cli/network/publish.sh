#!/usr/bin/env bash
# Fills www with a package called tiny for each package manager, and with the clients that the standard image lacks.
set -euo pipefail
tools=$1 work=$(mktemp -d -p "$PWD")
echo 'git::0:0::/:/bin/sh' >passwd
dropbearkey -t ed25519 -f host-key
mkdir -p www/{apt,npm,pypi/tiny,cargo/ti/ny}
cd www
ln -s "$tools/bin/uv" uv
tar -C "$tools/node/node_modules" -cf pnpm.tar pnpm
ln -s "$tools/java.tar" ../authority.pem .
javac --release 11 -d . "$(dirname "$0")/Fetch.java"
put() { install -D -m 644 /dev/stdin "$work/$1"; }
digest() { "$1sum" "$2" | cut -d' ' -f1; }

control=$'Package: tiny\nVersion: 1\nArchitecture: all\nMaintainer: <user@example.com>\nDescription: tiny'
put deb/DEBIAN/control <<<"$control"
dpkg-deb --build "$work/deb" apt/tiny.deb
printf '%s\n' "$control" 'Filename: ./tiny.deb' "Size: $(stat -c %s apt/tiny.deb)" \
  "SHA256: $(digest sha256 apt/tiny.deb)" >apt/Packages

put package/package.json <<<'{"name": "tiny", "version": "1.0.0"}'
tar -C "$work" -czf npm/tiny.tgz package
jq -n --arg sum "$(digest sha1 npm/tiny.tgz)" '{name: "tiny", "dist-tags": {latest: "1.0.0"}, versions: {"1.0.0":
  {name: "tiny", version: "1.0.0", dist: {tarball: "https://npm.example.com/npm/tiny.tgz", shasum: $sum}}}}' >npm/tiny

wheel=tiny-1.0-py3-none-any.whl
put tiny-1.0.dist-info/METADATA <<<$'Metadata-Version: 2.1\nName: tiny\nVersion: 1.0'
put tiny-1.0.dist-info/WHEEL <<<$'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any'
put tiny-1.0.dist-info/RECORD <<<'tiny-1.0.dist-info/RECORD,,'
python3 -m zipfile -c "pypi/$wheel" "$work/tiny-1.0.dist-info"
echo "<!DOCTYPE html><a href=\"https://files.example.com/pypi/$wheel\">$wheel</a>" >pypi/tiny/index.html

put tiny-1.0.0/Cargo.toml <<<$'[package]\nname = "tiny"\nversion = "1.0.0"'
put tiny-1.0.0/src/lib.rs <<<''
tar -C "$work" -czf cargo/tiny.crate tiny-1.0.0
echo '{"dl": "https://files.example.com/cargo/{crate}.crate"}' >cargo/config.json
jq -cn --arg sum "$(digest sha256 cargo/tiny.crate)" \
  '{name: "tiny", vers: "1.0.0", deps: [], cksum: $sum, features: {}, yanked: false}' >cargo/ti/ny/tiny

git init -q "$work/git"
git -C "$work/git" commit -q --allow-empty -m Begin
git clone -q --bare "$work/git" tiny.git
git -C tiny.git update-server-info
