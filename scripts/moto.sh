# shellcheck shell=bash
# Sourced: `with_moto COMMAND...` runs a command against a fresh moto on loopback, with the real AWS provider at hand.

tools=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/.tools
"$tools/../scripts/tools" aws

with_moto() (
  port=$("$tools/python-1/bin/python" -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
  unset "${!AWS_@}" "${!TF_@}" "${!TFGUARD_@}"
  export AWS_ENDPOINT_URL=http://127.0.0.1:$port AWS_EC2_METADATA_DISABLED=true
  export AWS_ACCESS_KEY_ID=testing AWS_SECRET_ACCESS_KEY=testing AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null
  export TF_CLI_CONFIG_FILE=$tools/terraformrc CHECKPOINT_DISABLE=1
  MOTO_IAM_LOAD_MANAGED_POLICIES=true "$tools/python-1/bin/moto_server" -H 127.0.0.1 -p "$port" >/dev/null 2>&1 &
  moto=$!
  trap 'kill "$moto"' EXIT
  until (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do
    kill -0 "$moto"
    sleep 0.2
  done
  "$@"
)
