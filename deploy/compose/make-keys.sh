#!/bin/sh
# make-keys.sh BRIDGE_FOLDER AGENT_FOLDER HOST: gives each side a key of its own, once, and the other's public half.
set -eu
for key in "$1/id_ed25519" "$2/host_key"; do
  [ -f "$key" ] || ssh-keygen -q -t ed25519 -N '' -C sidekicks -f "$key"
done
echo "restrict $(ssh-keygen -y -f "$1/id_ed25519")" > "$2/authorized_keys"
echo "$3 $(ssh-keygen -y -f "$2/host_key")" > "$1/known_hosts"
