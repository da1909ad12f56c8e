#!/usr/bin/env bash
# Installs from a private npm registry with the secret NPM_TOKEN, which the agent cannot find afterwards.
set -euo pipefail

# The registry is named here, not read from the repository, which could otherwise send the token anywhere.
registry=${NPM_REGISTRY:-https://npm.example.com}
: "${NPM_TOKEN:?give the profile this secret, with --secret NPM_TOKEN}"

echo "::step::Install from the private registry"
# npm fills in the variable as it reads this file, so the token is never on disk.
config=$(mktemp)
address=${registry#*:}
echo "${address%/}/:_authToken=\${NPM_TOKEN}" >"$config"
npm ci --registry "$registry" --userconfig "$config" --ignore-scripts
rm "$config"

echo "::step::Run install hooks without the token"
env -u NPM_TOKEN npm rebuild
