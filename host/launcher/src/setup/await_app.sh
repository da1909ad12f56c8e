# shellcheck shell=bash
listening() {
  local address state
  while read -r _ address _ state _; do
    [[ $state != 0A ]] || echo $((16#${address##*:}))
  done < <(cat /proc/net/tcp /proc/net/tcp6 2>/dev/null)
}

# The ports that have opened since app number $1 began.
opened_by() {
  listening | grep -vxFf "/tmp/prestage-app-$1.ports" || true
}

# await_app NUMBER PID PORT GRACE PATIENCE: waits for PORT, or else for GRACE seconds after any other port opens.
await_app() {
  local opened deadline=$((SECONDS + $5)) running=yes other=''
  until opened=$(opened_by "$1") && grep -qx "$3" <<<"$opened"; do
    if [[ -n $opened && -z $other ]]; then
      other=yes deadline=$((SECONDS + $4))
    elif [[ -n $running ]] && ! kill -0 "$2" 2>/dev/null; then
      wait "$2" || exit
      # It may have left a server in the background.
      running='' deadline=$((SECONDS + 3))
    elif ((SECONDS >= deadline)); then
      [[ -z $opened ]] || return 0
      echo "The app is not listening on any port" >&2
      exit 1
    fi
    sleep 0.05
  done
}
