# shellcheck shell=sh
# /etc/profile has just reset PATH; a login shell still gets what setup handed over.
if [ -n "${PRESTAGE_PATH-}" ]; then
  export PATH="$PRESTAGE_PATH"
fi
