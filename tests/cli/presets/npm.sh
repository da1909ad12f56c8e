#!/usr/bin/env bash
# Stands in for npm. It installs an agent that runs its last argument as bash text in its state folder.
set -eu
package=${*: -1}
version=${package##*@}
if [[ $version == 0.0.0 ]]; then
  echo "npm error No matching version found for $package" >&2
  exit 1
fi
mkdir -p node_modules/.bin
cat >node_modules/agent <<AGENT
#!/bin/bash
[[ \$1 != --version ]] || exec echo "${version/latest/1.0.0}+$RANDOM$RANDOM (stand-in)"
cd "\$CLAUDE_CONFIG_DIR" && eval "\${*: -1}"
AGENT
chmod +x node_modules/agent
ln -s ../agent node_modules/.bin/claude
# What an installer changes outside its folder must not reach other images.
echo installer | sudo tee /etc/from-the-installer >/dev/null
