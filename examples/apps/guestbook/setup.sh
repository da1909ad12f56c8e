#!/usr/bin/env bash
set -euo pipefail

echo "::step::Install PostgreSQL and Python"
sudo apt-get update -qq
sudo apt-get install -qq -y --no-install-recommends postgresql python3-venv

echo "::step::Start the database"
sudo service postgresql start
sudo -u postgres psql -q -c "CREATE ROLE guestbook LOGIN PASSWORD 'guestbook'" -c "CREATE DATABASE guestbook OWNER guestbook"
echo "DATABASE_URL=postgresql://guestbook:guestbook@localhost:5432/guestbook" >>"$PS_ENV"

echo "::step::Install dependencies"
python3 -m venv .venv
.venv/bin/pip install -q -r requirements.txt
echo "$PWD/.venv/bin" >>"$PS_PATH"
