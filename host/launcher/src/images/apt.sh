#!/bin/sh
# Runs apt or apt-get, after fetching the package lists if they are missing or more than a day old.
# Lists kept in an image would go stale, and name files that the archive no longer has.
export DEBIAN_FRONTEND="${DEBIAN_FRONTEND:-noninteractive}"
lists=/var/lib/apt/lists
for word in "$@"; do
    case $word in
    install | reinstall | upgrade | dist-upgrade | full-upgrade | build-dep | satisfy)
        if [ -w $lists ] && [ -z "$(find $lists -maxdepth 1 -name '*_Packages*' -cmin -1440)" ]; then
            /usr/bin/apt-get update >&2
        fi
        break
        ;;
    esac
done
exec "/usr/bin/${0##*/}" "$@"
