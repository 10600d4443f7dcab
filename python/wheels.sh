#!/bin/sh
# Cross-builds the wheels into dist/. PYTHON names an interpreter that has pip.
set -eu
cd "$(dirname "$0")/.."
for system in linux darwin windows; do
	for processor in amd64 arm64; do
		GOOS=$system GOARCH=$processor "${PYTHON:-python3}" -m pip wheel --quiet --no-deps --wheel-dir dist .
	done
done
ls dist/*.whl
