#!/bin/bash
# Stands ahead of runc for Docker's daemon. A sandbox may not make control groups, and runc accepts that only for a
# container that names none. The sandbox's own limits cover all its containers together.
previous=''
for argument; do
  if [[ $previous == --bundle ]]; then
    # runc ignores keys that it does not know. In a string, these quotes would be escaped.
    # A privileged container asks for a writable /sys, which not even the sandbox has.
    sed -i -e 's/"cgroupsPath":/"unusedCgroupsPath":/; s/"resources":/"unusedResources":/' \
      -e 's/"source":"sysfs","options":\[/&"ro",/' "$argument/config.json"
  fi
  previous=$argument
done
PATH=${PATH#*:} exec runc "$@"
