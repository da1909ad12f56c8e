#!/usr/bin/env bash
# Installs and starts PostgreSQL and Redis, and hands their URLs to the agent.
set -euo pipefail

echo "::step::Install PostgreSQL and Redis"
sudo apt-get update
sudo apt-get install --yes --no-install-recommends postgresql redis-server

echo "::step::Start PostgreSQL"
sudo service postgresql start
timeout 30 bash -c 'until pg_isready --quiet; do sleep 0.1; done'
# The database listens only inside this sandbox, so its password is no secret.
(cd / && sudo -u postgres psql --quiet --set ON_ERROR_STOP=1) <<'SQL'
CREATE ROLE app LOGIN SUPERUSER PASSWORD 'app';
CREATE DATABASE app OWNER app;
SQL
echo "DATABASE_URL=postgresql://app:app@localhost:5432/app" >>"$PS_ENV"

echo "::step::Start Redis"
mkdir -p "$HOME/.local/state/redis"
redis-server --bind 127.0.0.1 --dir "$HOME/.local/state/redis" --daemonize yes
timeout 30 bash -c 'until redis-cli ping &>/dev/null; do sleep 0.1; done'
echo "REDIS_URL=redis://localhost:6379" >>"$PS_ENV"
