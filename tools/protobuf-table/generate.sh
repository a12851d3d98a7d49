#!/usr/bin/env bash
# Rewrites trimtab-store's protobuf table, then checks the reader against Go's own JSON.
# It needs Go, and compiles k8s.io/api once per release: about six minutes from cold.
#
# For a new Kubernetes release, add go.mod's version to `older`, then run
# `go get k8s.io/client-go@NEW && go mod tidy` here.
set -euo pipefail
cd "$(dirname "$0")"

older=(v0.30.14 v0.31.14 v0.32.9 v0.33.5 v0.34.3 v0.35.4 v0.36.6)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# Unoptimised code compiles several times as fast.
build() { go build -gcflags='all=-N -l' -ldflags=-w -o "$work/tool" "$@" .; }

descriptions=()
for version in "${older[@]}"; do
  printf 'module older\ngo %s\nrequire k8s.io/client-go %s\n' \
    "$(go list -m -f '{{.GoVersion}}')" "$version" >"$work/$version.mod"
  build -mod=mod -modfile="$work/$version.mod"
  "$work/tool" describe >"$work/$version.json"
  descriptions+=("$work/$version.json")
done
build
"$work/tool" describe >"$work/newest.json"
"$work/tool" merge ../../crates/trimtab-store/src/wire/protobuf "${descriptions[@]}" "$work/newest.json"

"$work/tool" samples | cargo run --quiet -p trimtab-store --example compare_with_go
