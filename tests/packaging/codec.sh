#!/usr/bin/env bash
# Uses the codec as a firmware's author would: outside the checkout, with a cross compiler and nothing else.
set -euo pipefail
build=$1
source=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "failed in line $LINENO" >&2' ERR
cd "$work"
cross=(-G Ninja --toolchain "$source/drivers/codec/firmware/cortex-m0.cmake")

cmake -S "$source" -B alone "${cross[@]}" -DPOWERMETER_CODEC_ONLY=ON >/dev/null
cmake --install alone --prefix codec >/dev/null
cmake --install "$build" --prefix whole >/dev/null
diff -r {codec,whole}/include/powermeter/codec
for header in codec/include/powermeter/codec/*.hpp; do
  echo "#include <${header#codec/include/}>" | arm-none-eabi-g++ -std=c++20 -mcpu=cortex-m0 -ffreestanding -fno-exceptions \
    -fno-rtti -Wall -Wextra -Wconversion -Werror -I codec/include -fsyntax-only -x c++ -
done

mkdir consumer
cp "$source/tests/packaging/CMakeLists.txt" "$build/tests/codec_example.cpp" consumer
"$source/tests/packaging/snapshot.sh" repository
for from in "CMAKE_PREFIX_PATH=$work/"{codec,whole} "REPOSITORY=file://$work/repository"; do
  rm -rf built
  cmake -S consumer -B built "${cross[@]}" -DPOWERMETER_CODEC_ONLY=ON "-D$from" >/dev/null
  cmake --build built >/dev/null
  arm-none-eabi-nm --demangle built/libconsumer.a >symbols
  grep -q 'ardupower::FrameDecoder::decode' symbols
  # Neither the heap nor floating point.
  if grep -E 'operator (new|delete)|malloc|__aeabi_[df]' symbols; then exit 1; fi
done

"$source/scripts/codec-sizes"
