#!/usr/bin/env bash
# Fetches Go modules and Rust crates ahead of time, and puts a Go tool on the agent's PATH.
set -euo pipefail

if [[ -f go.mod ]]; then
    echo "::step::Fetch Go modules"
    go mod download

    echo "::step::Install goimports"
    go install golang.org/x/tools/cmd/goimports@v0.30.0
    echo "$(go env GOPATH)/bin" >>"$PS_PATH"
fi

if [[ -f Cargo.toml ]]; then
    echo "::step::Fetch crates"
    if [[ -f Cargo.lock ]]; then
        cargo fetch --locked
    else
        cargo fetch
    fi
fi
