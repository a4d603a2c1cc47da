#!/usr/bin/env bash
# Makes the folder $1 a repository of the sources as they are now, committed or not.
set -euo pipefail
mkdir "$1"
cp -r "$(dirname "$0")"/../../{CMakeLists.txt,drivers,firmware_sim,analysis,service,bindings} "$1"
git -C "$1" init --quiet --initial-branch=main
git -C "$1" add .
git -C "$1" -c user.name=test -c user.email=test@localhost commit --quiet --message=Snapshot
