#!/usr/bin/env bash
# Runs in the sandbox. Fetches tiny with each tool that is named after the served folder, and prints that tool's name.
set -euo pipefail
www=$1
shift
export npm_config_registry=https://npm.example.com/npm/

fetch() {
  curl -fsS --remote-name "https://www.example.com/$1"
}

use() {
  case $1 in
  apt)
    echo 'deb [trusted=yes] http://apt.example.com/apt ./' >tiny.list
    local sources=(-o "Dir::Etc::SourceList=$PWD/tiny.list" -o Dir::Etc::SourceParts=-)
    sudo apt-get "${sources[@]}" update
    sudo apt-get "${sources[@]}" install --yes tiny
    dpkg --status tiny
    ;;
  curl) fetch index.html && grep welcome index.html ;;
  npm) npm install --no-audit --prefix . tiny && test -f node_modules/tiny/package.json ;;
  pnpm) fetch pnpm.tar && tar -xf pnpm.tar && node pnpm/bin/pnpm.cjs add tiny && test -f node_modules/tiny/package.json ;;
  pip) pip install --index-url https://pypi.example.com/pypi/ --disable-pip-version-check --target . tiny ;;
  uv) fetch uv && chmod +x uv && ./uv pip install --default-index https://pypi.example.com/pypi/ --target lib tiny ;;
  cargo)
    cargo init --vcs none --name app
    echo 'tiny = { version = "1", registry = "ours" }' >>Cargo.toml
    CARGO_REGISTRIES_OURS_INDEX=sparse+https://cargo.example.com/cargo/ cargo fetch
    ;;
  git-https) git clone https://git.example.com/tiny.git && git -C tiny rev-parse HEAD ;;
  git-ssh)
    GIT_SSH_COMMAND='ssh -o StrictHostKeyChecking=accept-new' git clone "git@git.example.com:$www/tiny.git"
    git -C tiny rev-parse HEAD
    ;;
  java)
    fetch '{java.tar,Fetch.class,authority.pem}'
    tar -xf java.tar --strip-components 1
    bin/keytool -importcert -cacerts -storepass changeit -noprompt -alias ours -file authority.pem
    bin/java Fetch http{,s}://java.example.com/ >pages
    grep -c welcome pages | grep -x 2
    ;;
  esac
}

for tool in "$@"; do
  mkdir ~/"with-$tool"
  cd ~/"with-$tool"
  use "$tool" >&2
  echo "$tool"
done
