#!/usr/bin/env bash
# A place to start: strict mode, named steps, and a value and a folder handed to the agent.
set -euo pipefail

echo "::step::Make a helper"
tools="$HOME/tools"
mkdir -p "$tools"
cat >"$tools/hello" <<'SCRIPT'
#!/bin/sh
echo "Hello from $APP_ENV"
SCRIPT
chmod +x "$tools/hello"

echo "::step::Hand over"
# The script's own variables end with it. The agent gets what is appended to these two files.
echo "APP_ENV=development" >>"$PS_ENV"
echo "$tools" >>"$PS_PATH"
