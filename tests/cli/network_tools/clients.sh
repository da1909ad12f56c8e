#!/usr/bin/env bash
# Runs in the sandbox. Fetches tiny with each tool, and prints that tool's name. $1 is the served folder.
set -euo pipefail
exec 3>&1 >&2
worked() { printf '%s ' "$1" >&3; }

curl -fsS --remote-name-all https://www.example.com/{uv,pnpm.tar,java.tar,Fetch.class}
chmod +x uv
tar -xf pnpm.tar
tar -xf java.tar
worked curl

echo 'deb [trusted=yes] http://apt.example.com/apt ./' >tiny.list
sources=(-o "Dir::Etc::SourceList=$PWD/tiny.list" -o Dir::Etc::SourceParts=-)
sudo apt-get "${sources[@]}" update
sudo apt-get "${sources[@]}" install --yes tiny
dpkg --status tiny
worked apt

export npm_config_registry=https://npm.example.com/npm/
npm install --no-audit --prefix with-npm tiny
test -f with-npm/node_modules/tiny/package.json
worked npm
mkdir with-pnpm
node pnpm/bin/pnpm.cjs --dir with-pnpm add tiny
test -f with-pnpm/node_modules/tiny/package.json
worked pnpm

pip install --index-url https://pypi.example.com/pypi/ --disable-pip-version-check --target with-pip tiny
worked pip
./uv pip install --default-index https://pypi.example.com/pypi/ --target with-uv tiny
worked uv

cargo new --vcs none with-cargo
echo 'tiny = { version = "1", registry = "ours" }' >>with-cargo/Cargo.toml
CARGO_REGISTRIES_OURS_INDEX=sparse+https://cargo.example.com/cargo/ cargo fetch --manifest-path with-cargo/Cargo.toml
worked cargo

git clone https://git.example.com/tiny.git with-https
worked git-https
GIT_SSH_COMMAND='ssh -o StrictHostKeyChecking=accept-new' git clone "git@git.example.com:$1/tiny.git" with-ssh
git -C with-ssh rev-parse HEAD
worked git-ssh

mv Fetch.class java/
java/bin/keytool -importcert -cacerts -storepass changeit -noprompt -alias ours -file "$SSL_CERT_FILE"
[[ $(java/bin/java -cp java Fetch http{,s}://java.example.com/) == $'welcome\nwelcome' ]]
worked java
