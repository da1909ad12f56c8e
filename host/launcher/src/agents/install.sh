#!/usr/bin/env bash
# Installs an agent from npm, and lays it out with all that it needs to run in another image.
# The variables package, program and root are set ahead of this text.
# shellcheck disable=SC2016,SC2154
set -euo pipefail
here=/var/tmp/agent$root
# Anything left in the real home folder would count as work.
export HOME=/var/tmp/agent-home
mkdir -p "$HOME" "$here"
cd "$here"

command -v npm >/dev/null || {
  echo "this image has no npm; name one that has in PRESTAGE_AGENT_IMAGE" >&2
  exit 1
}
npm install --prefix . --no-audit --no-fund --no-update-notifier --engine-strict "$package"

entry=$(realpath --relative-to=. "node_modules/.bin/$program")
interpreter=
if head -n 1 "$entry" | head -c 100 | grep -aq '^#!.*node'; then
  # The repository's own Node may be too old, or missing. This one finds its libraries in ../lib.
  node=$(node --print process.execPath)
  mkdir -p node/bin node/lib
  cp "$node" node/bin/node
  ldd "$node" | awk '$3 ~ /^\// && $3 !~ /^(\/usr)?\/lib/ { print $3 }' | xargs -r cp --target-directory=node/lib
  interpreter='"${0%/*}/node/bin/node"'
fi
printf '#!/bin/sh\nexec %s "${0%%/*}/%s" "$@"\n' "$interpreter" "$entry" >run
chmod +x run
echo '{"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}}' >gemini-defaults.json

./run --version | grep -oEm 1 '[0-9]+[.][0-9]+[.][^ ]+' >version
