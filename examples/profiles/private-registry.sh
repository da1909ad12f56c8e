#!/usr/bin/env bash
# Installs from a private npm registry with the secret NPM_TOKEN, which the agent cannot find afterwards.
set -euo pipefail

# Put your own registry here.
registry=${NPM_REGISTRY:-https://npm.example.com}
: "${NPM_TOKEN:?give the profile this secret, with --secret NPM_TOKEN}"

echo "::step::Install from the private registry"
# npm fills in the variable as it reads this file, so the token is never on disk.
config=$(mktemp)
address=${registry#*:}
echo "${address%/}/:_authToken=\${NPM_TOKEN}" >"$config"
npm ci --registry "$registry" --userconfig "$config" --ignore-scripts
rm "$config"

echo "::step::Run install hooks"
# They are other people's code, and have no use for the token.
env -u NPM_TOKEN npm rebuild
