#!/usr/bin/env bash
# Writes the provider's reference into the folder OUTPUT, from the provider that make has built.
set -euo pipefail
[ $# = 1 ] || { echo "usage: $0 OUTPUT" >&2 && exit 2; }
output=$(realpath -m "$1")
cd "$(dirname "$0")/../.."
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cp -r terraform/provider/{examples,templates} "$scratch"

# By itself, tfplugindocs would download HashiCorp's Terraform to read the schema. Given a schema,
# it looks for the provider under its short name.
export TF_CLI_CONFIG_FILE=$PWD/build/terraform/tofurc
build/tofu/bin/tofu -chdir="$scratch/examples" init >/dev/null
build/tofu/bin/tofu -chdir="$scratch/examples" providers schema -json |
    sed 's|"evenwire.internal/evenwire/evenwire"|"evenwire"|' >"$scratch/schema.json"
build/tfplugindocs/tfplugindocs generate --provider-name evenwire --provider-dir "$scratch" \
    --providers-schema "$scratch/schema.json" >/dev/null
rm -rf "$output"
mv "$scratch/docs" "$output"
