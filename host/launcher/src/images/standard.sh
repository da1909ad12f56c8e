#!/usr/bin/env bash
# The standard image: a setup script like any other, whose sandbox is kept. It suits Debian and Ubuntu.
set -euo pipefail

echo "::step::Install system packages"
sudo tee /etc/dpkg/dpkg.cfg.d/prestage >/dev/null <<'CONFIG'
force-unsafe-io
force-confold
path-exclude=/usr/share/doc/*
path-include=/usr/share/doc/*/copyright
path-exclude=/usr/share/locale/*/LC_MESSAGES/*
CONFIG
sudo apt-get update
sudo apt-get install --yes --no-install-recommends \
    build-essential bzip2 ca-certificates curl git jq less libssl-dev openssh-client pkg-config procps \
    python-is-python3 python3-dev python3-pip python3-venv sudo unzip xz-utils

echo "::step::Install Docker"
offered() {
    apt-cache show "$@" 2>/dev/null | grep -q '^Version'
}
# Docker's own packages where the base lists them, and else the distribution's.
if offered docker-ce; then
    sudo apt-get install --yes --no-install-recommends docker-ce docker-buildx-plugin docker-compose-plugin
else
    docker=(docker.io)
    ! offered docker-cli || docker+=(docker-cli)
    sudo apt-get install --yes --no-install-recommends "${docker[@]}"
    prestage-runtime docker-plugins
fi
sudo mkdir -p /etc/docker
echo '{"features": {"buildkit": true}}' | sudo tee /etc/docker/daemon.json >/dev/null
# The sandbox starts the daemon by itself, and `service docker start` is a common habit.
sudo install /dev/stdin /etc/init.d/docker <<'SERVICE'
#!/bin/sh
case $1 in stop | restart) /.prestage/bin/prestage-docker stop || exit ;; esac
[ "$1" = stop ] || exec /.prestage/bin/prestage-docker start
SERVICE
sudo apt-get clean
sudo find /var/lib/apt/lists -type f -delete

# A bare `pip install` goes to ~/.local, where it cannot break the system.
printf '[global]\nbreak-system-packages = true\n' | sudo tee /etc/pip.conf >/dev/null
prestage-runtime adopt python "$(python3 -c 'import platform; print(platform.python_version())')"

echo "::step::Install Node"
prestage-runtime install node 22
prestage-runtime install --default node 24
# Corepack takes the versions whose hashes it knows, all from npm's registry, and leaves package.json alone.
# Like all that runs on Node, it would pass over a proxy unless told.
registry=$(npm config get registry --logs-max 0)
cat >>"$PS_ENV" <<VARIABLES
COREPACK_DEFAULT_TO_LATEST=0
COREPACK_ENABLE_AUTO_PIN=0
COREPACK_NPM_REGISTRY=${registry%/}
NODE_USE_ENV_PROXY=1
VARIABLES

echo "::step::Install Go"
prestage-runtime install --default go
go telemetry off

echo "::step::Install Rust"
prestage-runtime install --default rust
