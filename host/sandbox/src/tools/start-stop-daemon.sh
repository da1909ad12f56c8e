#!/bin/bash
# The agent cannot read /proc/PID/exe of a service whose memory is closed, so --exec would never match it.
# Where there is a pid file, match the program by name.
program='' pid_file='' named='' rest=()
given=("$@")
while (($#)); do
  case $1 in
    --) break ;;
    -x | --exec) program=$2 && shift ;;
    --exec=*) program=${1#*=} ;;
    -p | --pidfile | --pidfile=*) pid_file=yes && rest+=("$1") ;;
    -n | --name | --name=*) named=yes && rest+=("$1") ;;
    *) rest+=("$1") ;;
  esac
  shift
done
if [[ -z $program || -z $pid_file ]]; then
  exec /sbin/start-stop-daemon.unwrapped "${given[@]}"
fi
name=${program##*/}
[[ $named ]] || rest+=(--name "${name:0:15}")
exec /sbin/start-stop-daemon.unwrapped --startas "$program" "${rest[@]}" "$@"
