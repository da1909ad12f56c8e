#!/usr/bin/env bash
# Makes a virtual environment in the repository, installs the project into it and hands it to the agent.
set -euo pipefail

echo "::step::Make the virtual environment"
venv="$PWD/.venv"
python3 -m venv "$venv"
# Keeps it out of `git status` whatever the repository ignores.
echo '*' >"$venv/.gitignore"

echo "::step::Install dependencies"
for list in requirements.txt requirements-dev.txt; do
    if [[ -f $list ]]; then
        "$venv/bin/pip" install --requirement "$list"
    fi
done
# A pyproject.toml that only configures tools describes nothing to install.
if [[ -f setup.py ]] || grep -qsE '^\[(project|build-system)\]' pyproject.toml; then
    "$venv/bin/pip" install --editable .
fi

echo "VIRTUAL_ENV=$venv" >>"$PS_ENV"
echo "$venv/bin" >>"$PS_PATH"
