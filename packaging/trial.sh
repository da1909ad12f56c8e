#!/usr/bin/env bash
# Runs inside the virtual machine of scripts/try-package, and nowhere else. Its argument is the function to run.
# shellcheck disable=SC2016
set -Eeuo pipefail
trap 'echo "failed at line $LINENO: $BASH_COMMAND" >&2' ERR
export PRESTAGE_IMAGE=debian DEBIAN_FRONTEND=noninteractive

# says PATTERN COMMAND...: the command's output matches, whatever its exit code.
says() {
  local output
  output=$("${@:2}" 2>&1) || true
  [[ $output =~ $1 ]] || { echo "expected /$1/ from ${*:2}, got: $output" >&2 && return 1; }
}

# as WHO FUNCTION: in a login session of root or ada, or as a client of the server.
as() {
  echo "$1: $2"
  if [[ $1 == client ]]; then
    curl -sf --retry 100 --retry-all-errors --retry-delay 1 -o /dev/null http://127.0.0.1:7433/readyz
    HOME=/srv/client PRESTAGE_SERVER=http://127.0.0.1:7433 PRESTAGE_TOKEN=$(cat /srv/token) "$0" "$2"
  else
    ssh -o StrictHostKeyChecking=no -o LogLevel=ERROR "$1@localhost" "$0" "$2" </dev/null
  fi
}

everyone() {
  for who in client root ada; do as "$who" "$1"; done
}

import() {
  prestage image import debian /srv/debian.tar
}

main_job() {
  git init -q ~/shop && cd ~/shop
  git -c user.name=Ada -c user.email=ada@example.com commit -q --allow-empty -m Begin
  says 'limits: control groups for memory, cpu, pids' prestage doctor
  echo 'echo "token $TOKEN"; echo WHO=world >> $PS_ENV' >~/setup.sh
  TOKEN=tangerine-90417x says 'token \*\*\*.*world \[\] prestage \(unconfined\)' \
    prestage run --image debian --script ~/setup.sh --secret TOKEN -- sh -c 'echo $WHO [$TOKEN] $(cat /proc/self/attr/current)'
  prestage launch --no-profile --image debian --memory 100MiB --cpus 0.5 --processes 40 >~/limited
  prestage launch --no-profile --image debian >~/plain
  for id in $(launches); do prestage exec "$id" -c 'echo first > one; git add one; git commit -qm Precious; echo second > two'; done
}

launches() {
  cat ~/limited ~/plain
}

limits_bite() {
  local id
  id=$(cat ~/limited)
  says 'code 137' prestage exec "$id" -c 'perl -e "\$x = q(x) x shift" 300000000; echo code $?'
  says '^[23][0-9]$' prestage exec "$id" -- perl -e 'pipe R, W; for (1..200) { $pid = fork // last; $pid or close W, <R>, exit; $n++ } print $n'
  says '^50000 100000$' cat "$(group_of "$id")/cpu.max"
  prestage exec "$id" -c 'timeout 3 yes >/dev/null || true'
  says 'nr_throttled [1-9]' cat "$(group_of "$id")/cpu.stat"
}

group_of() {
  find /sys/fs/cgroup -type d -name "prestage-$1*"
}

work_is_there() {
  for id in $(launches); do
    says '^Precious.first.second$' prestage exec "$id" -c 'git fsck --no-dangling && git log -1 --format=%s && cat one two'
  done
}

start() {
  for id in $(launches); do prestage start "$id"; done
  work_is_there
}

stop() {
  for id in $(launches); do prestage exec "$id" -c 'seq 100000 > three' && prestage stop "$id"; done
}

begin_snapshot() {
  cd ~/shop
  for id in $(launches); do says '^100000 three$' prestage exec "$id" -- wc -l three; done
  echo 'set -euo pipefail; mkdir ~/deps; for n in {1..100}; do seq 1000 > ~/deps/$n; done' >~/deps.sh
  prestage profile add deps --script ~/deps.sh --snapshot
  local layers=~/.local/share/prestage/machine/layers before
  before=$(ls "$layers")
  setsid prestage launch --profile deps &>/dev/null &
  while [[ $(ls "$layers") == "$before" ]]; do sleep 0.05; done
}

snapshot_is_whole() {
  cd ~/shop
  says '100000$' prestage run --profile deps -- sh -c 'cat ~/deps/* | wc -l'
}

fill_the_disk() {
  local id
  id=$(cat ~/plain)
  fallocate -l "$(($(df --output=avail -k / | tail -1) - 5000))K" ~/filler
  says 'No space left' prestage exec "$id" -c 'cat /dev/zero > /tmp/full'
  says 'full|No space left' prestage launch --no-repo
  prestage stop "$id" || true
  prestage gc
  rm ~/filler
  start
}

remove() {
  for id in $(prestage ls | awk 'NR > 1 { print $1 }'); do prestage rm --force "$id"; done
  prestage gc
}

cut_the_power() {
  printf 'passed: %s\ncut the power\n' "$1"
  sleep infinity
}

first_boot() {
  useradd --create-home --shell /bin/bash ada
  ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519
  for home in /root /home/ada; do install -D -m 644 ~/.ssh/id_ed25519.pub "$home/.ssh/authorized_keys"; done
  apt-get install -qq --no-install-recommends /srv/prestage.deb >/dev/null
  systemctl enable --now prestage
  until journalctl -u prestage | grep -o 'pst_[0-9a-f]*' >/srv/token; do sleep 1; done

  sudo -u prestage prestage image import debian /srv/debian.tar
  as root import
  as ada import
  everyone main_job
  # Each has logged out by now, and this gives systemd the chance to take back what is its own.
  systemctl daemon-reload
  everyone limits_bite
  systemctl restart prestage
  as client work_is_there
  systemctl stop prestage
  systemctl start prestage
  apt-get install -qq --reinstall /srv/prestage.deb >/dev/null
  as client limits_bite
  everyone work_is_there
  echo "passed: ${FUNCNAME[0]}"
  systemctl reboot
}

after_reboot() {
  says '^0$' grep -c 'Stopping timed out' <(journalctl --boot -1)
  everyone start
  everyone limits_bite
  everyone stop
  cut_the_power "${FUNCNAME[0]}"
}

after_cut_at_stop() {
  everyone start
  as ada begin_snapshot
  cut_the_power "${FUNCNAME[0]}"
}

after_cut_in_snapshot() {
  everyone start
  as ada snapshot_is_whole
  as ada fill_the_disk
  everyone remove
  says '^$' group_of ''
  says '^$' find {/root,/home/ada,/var/lib/prestage}/.local/share/prestage/machine/sandboxes -mindepth 1 -maxdepth 1
  as client main_job
  apt-get remove -qq prestage >/dev/null
  says '^$' pgrep -a prestage
  says '^inactive$' systemctl is-active prestage
  says '^$' grep prestage /sys/kernel/security/apparmor/profiles
  says '^$' find /etc -name 'prestage*'
  echo "passed: ${FUNCNAME[0]}"
  systemctl poweroff
}

"$1"
