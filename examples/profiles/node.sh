#!/usr/bin/env bash
# Installs with pnpm, Yarn or npm, as the lockfile says, then runs the build script if there is one.
set -euo pipefail

# package.json has the last word where several lockfiles disagree.
manager=$(jq -r '.packageManager // "" | sub("@.*"; "")' package.json)
if [[ -z $manager ]]; then
    if [[ -f pnpm-lock.yaml ]]; then
        manager=pnpm
    elif [[ -f yarn.lock ]]; then
        manager=yarn
    else
        manager=npm
    fi
fi

echo "::step::Install dependencies with $manager"
if [[ $manager == pnpm && -f pnpm-lock.yaml ]]; then
    pnpm install --frozen-lockfile
elif [[ $manager == yarn ]] && grep -qs '^__metadata:' yarn.lock; then
    # Where package.json names no version, corepack offers Yarn 1, which would rewrite this lockfile.
    if [[ $(yarn --version) == 1.* ]]; then
        corepack install --global yarn@4
    fi
    yarn install --immutable
elif [[ $manager == yarn && -f yarn.lock ]]; then
    yarn install --frozen-lockfile
elif [[ $manager == npm && (-f package-lock.json || -f npm-shrinkwrap.json) ]]; then
    npm ci
else
    "$manager" install
fi

if jq -e '.scripts.build' package.json >/dev/null; then
    echo "::step::Build"
    "$manager" run build
fi
