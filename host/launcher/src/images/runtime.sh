#!/usr/bin/env bash
# Installs language runtimes from conda-forge, each under /opt/runtimes/TOOL/VERSION, where launches look for them.
set -euo pipefail

usage="usage: prestage-runtime versions TOOL                       list what can be installed
       prestage-runtime install [--default] TOOL [VERSION]  install the newest version that starts so
       prestage-runtime adopt TOOL VERSION                  record what is already on the PATH
       prestage-runtime docker-plugins                      install Docker's Compose and Buildx
TOOL is node, python, go or rust."
root=/opt/runtimes
channel=${PRESTAGE_CONDA_CHANNEL:-https://conda.anaconda.org/conda-forge}

fail() {
    echo "$1" >&2
    exit 1
}

as_root() {
    sudo --preserve-env env HOME="$cache" PATH="$PATH" "$@"
}

fetch_micromamba() {
    local platform sha256
    case $(uname -m) in
    x86_64) platform=linux-64 sha256=8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd ;;
    aarch64) platform=linux-aarch64 sha256=e705ffeed90ce0659eb546e4b1e1028c9eaf0bc9cc854867b19ac5ce0ba5852f ;;
    *) fail "conda-forge has no runtimes for $(uname -m)" ;;
    esac
    curl --fail --silent --show-error --location --retry 3 --output "$cache/micromamba.tar.bz2" \
        "$channel/$platform/micromamba-2.9.0-0.tar.bz2"
    echo "$sha256  $cache/micromamba.tar.bz2" | sha256sum --check --quiet
    as_root mkdir -p /usr/local/libexec
    as_root tar --extract --no-same-owner --file "$cache/micromamba.tar.bz2" --directory /usr/local/libexec \
        --strip-components 1 bin/micromamba
}

mamba() {
    [[ -x /usr/local/libexec/micromamba ]] || fetch_micromamba
    as_root /usr/local/libexec/micromamba "$@" --no-rc --root-prefix "$cache" --override-channels --channel "$channel"
}

versions() {
    mamba search --json "$package" | jq -r '.result.pkgs[].version | select(test("^[0-9]+([.][0-9]+){2}$"))' |
        sort --unique --version-sort
}

install() {
    version=$(versions | awk -v start="$version" 'start == "" || index($0 ".", start ".") == 1' | tail -n 1)
    [[ -n $version ]] || fail "conda-forge has no such version of $tool"
    local home=$root/$tool/$version
    local prefix=$home/prefix programs=() extras=()
    case $tool in
    python) extras=(pip) ;;
    # Its dependencies are a second C toolchain.
    rust) extras=(--no-deps "rust-std-$(uname -m)-unknown-linux-gnu==$version") ;;
    esac
    echo "Installing $tool $version"
    mamba create --quiet --yes --prefix "$prefix" "$package==$version" "${extras[@]}"

    shopt -s nullglob
    case $tool in
    node)
        programs=("$prefix"/bin/{node,npm,np[x],corepac[k]})
        # The runtime is not the user's to write to, so `npm install --global` goes to their own folder.
        as_root mkdir -p "$prefix/etc"
        echo "prefix=/home/sandbox/.local" | as_root tee "$prefix/etc/npmrc" >/dev/null
        ;;
    python) programs=("$prefix"/bin/{python,pip,pydoc}*) ;;
    go)
        programs=("$prefix"/bin/go{,fmt})
        # This build names no C compiler; the image has one.
        printf '\nCC=gcc\nCXX=g++\nCGO_ENABLED=1\n' | as_root tee -a "$prefix/go/go.env" >/dev/null
        ;;
    rust) programs=("$prefix"/bin/*) ;;
    esac
    # Only the runtime's own programs go on the PATH, not those of its libraries.
    as_root mkdir -p "$home/bin"
    as_root ln --symbolic --force "${programs[@]}" "$home/bin"
    if [[ -e $home/bin/corepack ]]; then
        PATH=$home/bin:$PATH as_root corepack enable --install-directory "$home/bin"
    fi
    if [[ $default == yes ]]; then
        as_root ln --symbolic --force "$home"/bin/* /usr/local/bin
        mark_default
    fi
}

docker_plugins() {
    local prefix=/opt/docker-plugins plugins=/usr/local/lib/docker/cli-plugins plugin
    mamba create --quiet --yes --no-deps --prefix "$prefix" docker-compose docker-buildx
    as_root mkdir -p "$plugins"
    # These builds do not know their own versions, and Compose refuses a Buildx that gives none.
    for plugin in docker-compose docker-buildx; do
        version=$(jq -r .version "$prefix/conda-meta/$plugin"-*.json)
        as_root install /dev/stdin "$plugins/$plugin" <<PLUGIN
#!/bin/bash
[[ \$1 == docker-cli-plugin-metadata ]] || exec $prefix/bin/$plugin "\$@"
echo '{"SchemaVersion": "0.1.0", "Vendor": "Docker Inc.", "Version": "v$version", "ShortDescription": "Docker ${plugin#*-}"}'
PLUGIN
    done
}

mark_default() {
    as_root mkdir -p "$root/$tool/$version/bin"
    as_root rm -f "$root/$tool"/*/default
    as_root touch "$root/$tool/$version/default"
}

action=${1-} default=no
if [[ ${2-} == --default ]]; then
    default=yes
    shift
fi
tool=${2-} version=${3-}
case $tool in
node) package=nodejs ;;
go) package=go-nocgo ;;
python | rust) package=$tool ;;
*) [[ $action == docker-plugins ]] || fail "$usage" ;;
esac
cache=$(mktemp --directory --tmpdir=/var/tmp)
trap 'as_root rm -rf "$cache"' EXIT
case $action in
versions) versions ;;
install) install ;;
adopt) mark_default ;;
docker-plugins) docker_plugins ;;
*) fail "$usage" ;;
esac
