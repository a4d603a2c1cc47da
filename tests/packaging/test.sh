#!/usr/bin/env bash
# Unpacks the Debian package outside the checkout, and uses it in every way that the docs describe.
set -euo pipefail
build=$1
source=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill; wait; rm -rf "$work"' EXIT
trap 'echo "failed in line $LINENO" >&2' ERR
cd "$work"
export POWERMETER_CONFIG=/dev/null

cpack --config "$build/CPackConfig.cmake" -B package >/dev/null
dpkg-deb --field package/*.deb Depends | grep libserialport0
dpkg-deb --extract package/*.deb root
PATH=$work/root/usr/bin:$PATH
powermeter --version | grep '^powermeter [0-9]'
[[ $(powermeter stream --device ardupower sim --count 3 | grep -c ,) == 4 ]]
cmp root/usr/lib/udev/rules.d/70-powermeter.rules "$source/udev/70-powermeter.rules"

cmp root/usr/share/powermeter/grafana.json "$source/service/grafana.json"
cmp root/usr/share/powermeter/default.rules "$source/analysis/check/default.rules"
unit=root/usr/lib/systemd/system/powermeter.service
[[ -x root$(sed -n 's/^ExecStart=\([^ ]*\).*/\1/p' $unit) ]]
[[ -f root$(sed -n 's/^Documentation=.*file://p' $unit) ]]

[[ -f root/usr/lib/sysusers.d/powermeter.conf ]]
grep -x "User=$(cut -d ' ' -f 2 root/usr/lib/sysusers.d/powermeter.conf)" $unit

# What the package's scripts ask of a systemd that runs, which stand-ins note down.
if unshare -rm true; then
  dpkg-deb --control package/*.deb control
  mkdir stand-ins
  for command in systemctl deb-systemd-invoke systemd-sysusers ldconfig udevadm; do
    printf '#!/bin/sh\necho %s "$@"\n' $command >stand-ins/$command
    chmod +x stand-ins/$command
  done
  asked_by() { PATH=$work/stand-ins:$PATH unshare -rm sh -c 'mount -t tmpfs none /run && mkdir -p /run/systemd/system && "$@"' - "control/$1" "${@:2}"; }
  [[ $(asked_by postinst configure 0.0.1) == *sysusers*daemon-reload*'try-restart powermeter.service' ]]
  [[ $(asked_by postinst configure) != *start* ]]
  [[ $(asked_by prerm remove) == *'stop powermeter.service' ]]
  [[ -z $(asked_by prerm upgrade 0.0.2) ]]
  [[ $(asked_by postrm remove) == *daemon-reload ]]
fi

groff -man -Tascii -ww -P-cbou root/usr/share/man/man1/powermeter.1 >manual 2>warnings
[[ ! -s warnings ]]
grep -- '--rotate TIME|SIZE' manual

completion=root/usr/share/bash-completion/completions/powermeter
complete_words() {
  bash -c '. "$0"; COMP_WORDS=(powermeter "$@"); COMP_CWORD=$#; _powermeter; echo "${COMPREPLY[*]}"' "$completion" "$@"
}
[[ $(complete_words cal) == calibrate ]]
[[ $(complete_words stream --rot) == --rotate ]]
[[ $(complete_words stream --device wa) == wattsup ]]
printf '[node7]\n[rack]\n' >two.conf
[[ $(POWERMETER_CONFIG=two.conf complete_words stream --meter n) == node7 ]]

powermeter sim --device ardupower --link meter --load constant:20 --noise 0 --write-calibration board.csv >/dev/null &
check_consumer() {
  "$1" meter board.csv >watts
  awk '$1 < 19.8 || $1 > 20.2 { exit 1 } END { if (NR < 5000) exit 1 }' watts
}
mkdir consumer
cp "$source/tests/packaging/CMakeLists.txt" "$build/tests/example.cpp" consumer

cmake -S consumer -B found -G Ninja -DCMAKE_PREFIX_PATH="$work/root/usr" >/dev/null
cmake --build found
check_consumer found/consumer

cmake --install "$build" --prefix installed >/dev/null
grep "^ExecStart=$(pwd -P)/installed/bin/powermeter " installed/lib/systemd/system/powermeter.service
pc_file=$(find installed -name powermeter.pc)
read -ra flags < <(pkg-config --cflags --libs "$pc_file")
c++ -std=c++20 consumer/example.cpp -o by_hand "${flags[@]}"
LD_LIBRARY_PATH=$(pkg-config --variable=libdir "$pc_file") check_consumer ./by_hand

[[ -f $(find root -name libDiamond_plugin.so) ]]
pc_file=$(find installed -name powermeter-sections.pc)
[[ -f $(pkg-config --variable=fortran_module "$pc_file") ]]
read -ra flags < <(pkg-config --cflags --libs "$pc_file")
cc "$source/docs/examples/sections.c" -o sections "${flags[@]}"
LD_LIBRARY_PATH=$(pkg-config --variable=libdir "$pc_file") powermeter run --device lmg450 sim --json run.json -- ./sections
grep '"name": "smooth"' run.json

"$source/tests/packaging/snapshot.sh" repository
# The library holds most layers, so Clang builds it where it is there, being quicker.
CXX=$(command -v clang++ || echo c++) cmake -S consumer -B fetched -G Ninja -DREPOSITORY="file://$work/repository" -DCMAKE_UNITY_BUILD=ON >/dev/null
cmake --build fetched >/dev/null
check_consumer fetched/consumer
