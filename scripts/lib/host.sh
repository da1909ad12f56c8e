# shellcheck shell=bash
# What the scripts here share. They source it from the repository's root.

project=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# `need_node` may have put one there.
export PATH=$project/target/tools/nodejs/bin:$PATH

# Options for cargo. Tests make network namespaces and users of their own, which takes root; the build does not get it.
cargo_as_root=()
# shellcheck disable=SC2034
((EUID == 0)) || cargo_as_root=(--config "target.'cfg(all())'.runner = ['sudo', '--preserve-env', 'env', 'PATH=$PATH']")

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Each argument is PROGRAM:PACKAGE, or one name for both. Installs the Debian packages whose programs are missing.
need() {
  local entry missing=()
  for entry in "$@"; do
    PATH=$PATH:/usr/sbin:/sbin command -v "${entry%%:*}" >/dev/null || missing+=("${entry##*:}")
  done
  ((${#missing[@]})) || return 0
  if ! command -v apt-get >/dev/null; then
    echo "install these first (the names are Debian's): ${missing[*]}" >&2
    return 1
  fi
  echo "installing ${missing[*]}" >&2
  # One unreachable extra source must not stop the rest.
  as_root apt-get update -qq >&2 || true
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2
}

need_build_tools() {
  if ! command -v cargo >/dev/null; then
    echo "install Rust 1.95 or later first, with rustup" >&2
    return 1
  fi
  need cc:build-essential git newuidmap:uidmap
}

# Makes the Python environment target/tools, with the library that reads conda-forge.
need_python() {
  ! compgen -G "$project/target/tools/lib/*/site-packages/rattler" >/dev/null || return 0
  need python3
  python3 -c 'import ensurepip' 2>/dev/null || need python3-venv
  python3 -m venv "$project/target/tools"
  "$project/target/tools/bin/pip" install -q --disable-pip-version-check py-rattler==0.30.0 >&2
}

# Installs conda-forge's packages into the folder that is named first, as a sandbox installs its runtimes.
conda_install() {
  need_python
  "$project/target/tools/bin/python" "$project/host/launcher/src/images/conda.py" "$project/target/tools/conda-cache" install "$@" >&2
}

# Debian 12's Node is too old for the tools.
need_node() {
  command -v npm >/dev/null && node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' && return
  conda_install "$project/target/tools/nodejs" nodejs=22
  hash -r
}

# Unpacks Debian packages into the folder that is named first, once. Nothing is installed, so no service starts.
unpack_packages() (
  root=$1
  shift
  mkdir -p "$(dirname "$root")"
  exec 9>"$root.lock"
  flock 9
  [[ ! -d $root ]] || return 0
  packages=$(mktemp -d "$root.XXXXXX")
  trap 'rm -rf "$packages"' EXIT
  download() { (cd "$packages" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$@" >&2); }
  download "$@" || { as_root apt-get update -qq >&2 || true; download "$@"; }
  for package in "$packages"/*.deb; do
    dpkg-deb --extract "$package" "$packages/root"
  done
  mv "$packages/root" "$root"
)
