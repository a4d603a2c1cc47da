#!/usr/bin/env bash
# Runs inside the guest of scripts/kernel-test, which obeys the lines about the adapter. Every line's load is 30 W.
set -Eeuo pipefail
trap 'echo "test: failed in line $LINENO: $BASH_COMMAND" >/dev/console; tail ./*.err >/dev/console' ERR
trap 'tar --create --exclude "*.deb" . >/dev/virtio-ports/files; sleep 1' EXIT
cd /test

say() { echo "test: $*"; }

await() {
  local until=$((SECONDS + 60))
  while ((SECONDS < until)); do
    if "$@"; then return; fi
    sleep 0.2
  done
  false
}

# The kernel plays a Mega 2560, whose far end is joined to the simulator outside.
plug_board_in() {
  modprobe g_serial idVendor=0x2341 idProduct=0x0042 iSerialNumber=8573A1
  await test -c /dev/ttyGS0
  socat /dev/virtio-ports/board /dev/ttyGS0,rawer &
  bridge=$!
}

unplug_board() {
  kill "$bridge"
  wait "$bridge" || true
  modprobe -r g_serial
}

summary_of() { sed -n 's/.*"type":"summary".*"'"$2"'":\([0-9]*\).*/\1/p' "$1.events.jsonl"; }

# check_rows LOG COUNT: it has at least so many rows, and all their watts are true.
check_rows() {
  awk -F, -v least="$2" 'NR > 1 { for (cell = 2; cell <= NF; ++cell) if ($cell < 29 || $cell > 31) wrong = 1 }
    END { exit wrong || NR <= least }' "$1"
}

say "kernel $(uname -r)"
dpkg --install powermeter_*.deb >/dev/null
modprobe dummy_hcd
await test -c /dev/virtio-ports/board
plug_board_in
await test -c /dev/ttyUSB0
mkdir /etc/powermeter
cp table.csv /etc/powermeter
cat >/etc/powermeter/powermeter.conf <<'CONFIGURATION'
[board]
device = ardupower
usb_serial = 8573A1
calibration = table.csv

[rack]
device = lmg450
usb_serial = A1
CONFIGURATION
powermeter list --udev /dev/ttyUSB0 >/etc/udev/rules.d/69-powermeter-local.rules
udevadm control --reload
udevadm trigger --action=change --subsystem-match=tty
board=/dev/powermeter/ardupower-8573A1
rack=/dev/powermeter/rack
await test -c $board -a -c $rack
[[ $(stat -Lc '%G %a' $board $rack | uniq) == 'dialout 660' ]]
[[ $(readlink /sys/class/tty/ttyACM0/device/driver) == */cdc_acm ]]
[[ $(readlink /sys/class/tty/ttyUSB0/device/driver) == */ftdi_sio ]]
say "the udev rules made $board and $rack"

for meter in board rack; do
  powermeter stream "${!meter}" --duration 30s --strict -o $meter.csv --capture $meter.capture 2>$meter.err
  say "$meter: $(tail -n 1 $meter.err)"
done
check_rows board.csv 14690
check_rows rack.csv 598

streams=()
for meter in board rack; do
  powermeter stream "${!meter}" -o $meter-unplugged.csv --capture $meter-unplugged.capture 2>$meter.err &
  streams+=($!)
done
for meter in board rack; do await grep -qs '^[0-9]' $meter-unplugged.csv; done
say "unplug the adapter"
unplug_board
await test ! -e $board -a ! -e $rack
sleep 2
say "plug the adapter in"
plug_board_in
for meter in board rack; do await grep -q '"reconnect"' $meter-unplugged.csv.events.jsonl; done
sleep 5
kill "${streams[@]}"
for stream in "${streams[@]}"; do wait "$stream"; done
for meter in board rack; do
  say "$meter, unplugged: $(tail -n 1 $meter.err)"
  (($(summary_of $meter-unplugged.csv reconnects) == 1 && $(summary_of $meter-unplugged.csv gaps) == 1))
done
check_rows board-unplugged.csv 2000
check_rows rack-unplugged.csv 80

systemctl start powermeter
for meter in board rack; do
  await powermeter stream http://127.0.0.1/$meter --count 1 >/dev/null 2>$meter.err
  powermeter stream http://127.0.0.1/$meter --duration 5s --strict -o $meter-served.csv 2>$meter.err
  check_rows $meter-served.csv 95
done
printf 'max_watts = 1000\n' >>/etc/powermeter/powermeter.conf
systemctl reload powermeter
await sh -c 'journalctl --unit powermeter | grep -q "1 of 2 meters went on undisturbed"'
await powermeter status >/dev/null
systemctl stop powermeter

[[ $(systemctl show --property=Result --value powermeter) == success ]]
setpriv --reuid nobody --regid powermeter --clear-groups powermeter report /var/lib/powermeter/board >board.report
grep -Eq 'Power +4[78][0-9][.]' board.report
systemctl start powermeter
dpkg --install powermeter_*.deb >/dev/null
await powermeter status >/dev/null
dpkg --remove powermeter >/dev/null
[[ $(systemctl is-active powermeter || true) == inactive && -d /var/lib/powermeter/rack ]]
say "the systemd unit served, reloaded and stored both, and the package restarted and stopped it"
say "all passed"
