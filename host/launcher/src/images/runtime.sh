#!/usr/bin/env bash
# Installs language runtimes from conda-forge, each under /opt/runtimes/TOOL/VERSION, where launches look for them.
set -euo pipefail

usage="usage: prestage-runtime versions TOOL                       list what can be installed
       prestage-runtime install [--default] TOOL [VERSION]  install the newest version that starts so
       prestage-runtime adopt TOOL VERSION                  record what is already on the PATH
       prestage-runtime docker-plugins                      install Docker's Compose and Buildx
TOOL is node, python, go or rust."
root=/opt/runtimes
client=/usr/local/libexec/prestage-conda

fail() {
    echo "$1" >&2
    exit 1
}

as_root() {
    sudo --preserve-env env HOME="$cache" PATH="$PATH" "$@"
}

fetch_client() {
    if ! /usr/bin/python3 -m pip --version &>/dev/null; then
        as_root apt-get install --yes --no-install-recommends python3-pip
    fi
    as_root /usr/bin/python3 -m pip install --quiet --no-cache-dir --no-compile --only-binary :all: \
        --target "$client/lib" py-rattler==0.30.0 2>&1 | { grep -v "as the 'root' user" || true; }
}

conda() {
    [[ -d $client/lib/rattler ]] || fetch_client >&2
    as_root env PYTHONPATH=$client/lib /usr/bin/python3 -B $client/conda.py "$cache" "$@"
}

versions() {
    conda versions "$package" | { grep -E '^[0-9]+([.][0-9]+){2}$' || true; } | sort --unique --version-sort
}

install() {
    version=$(versions | awk -v start="$version" 'start == "" || index($0 ".", start ".") == 1' | tail -n 1)
    [[ -n $version ]] || fail "conda-forge has no such version of $tool"
    local home=$root/$tool/$version
    local prefix=$home/prefix programs=() extras=() how=install
    case $tool in
    python) extras=(pip) ;;
    # Its dependencies are a second C toolchain.
    rust) how=install-alone extras=("rust-std-$(uname -m)-unknown-linux-gnu==$version") ;;
    esac
    echo "Installing $tool $version"
    conda "$how" "$prefix" "$package==$version" "${extras[@]}"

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
    conda install-alone "$prefix" docker-compose docker-buildx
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
