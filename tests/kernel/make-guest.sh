#!/usr/bin/env bash
# make-guest.sh FOLDER PACKAGES: writes a kernel and an initramfs there, with this machine's Debian release and mirror.
set -euo pipefail
out=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
# shellcheck disable=SC2016  # The variable is apt's.
mirror=$(apt-get indextargets --format '$(REPO_URI)' "Release: $release" | sed -n 1p)
echo "Making a guest of Debian $release, which takes a few minutes"
debootstrap --variant=minbase --include="systemd,udev,kmod,socat,$2" "$release" root "$mirror" >log || { cat log; exit 1; }
rm -rf root/var/cache/apt/archives/*.deb root/var/lib/apt/lists/* root/usr/share/{doc,locale,man,info}/*
ln -s /lib/systemd/systemd root/init

apt-get -qq -o APT::Sandbox::User=root download "$(apt-cache depends linux-image-amd64 | awk '/Depends:/ { print $2; exit }')"
dpkg-deb --extract linux-image-*.deb image
cp image/boot/vmlinuz-* "$out/kernel"
modules=$(find image -type d -path '*/lib/modules/*' -prune)
version=$(basename "$modules")
mkdir -p "root/lib/modules/$version"
(cd "$modules" && cp -r --parents modules.* kernel/drivers/{usb,virtio,char} kernel/fs/configfs "$work/root/lib/modules/$version")
depmod -b root "$version"

cat >root/etc/systemd/system/kernel-test.service <<'UNIT'
[Unit]
Wants=basic.target
After=basic.target
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate

[Service]
Type=oneshot
ExecStart=/bin/bash /test/guest.sh
StandardOutput=tty
TTYPath=/dev/console
UNIT
# Not compressed, since an emulated processor is slow to unpack.
(cd root && find . | cpio --quiet -o -H newc) >"$out/initramfs"
chmod a+r "$out/kernel" "$out/initramfs"
