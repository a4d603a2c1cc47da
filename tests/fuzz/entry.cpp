#include <sys/mman.h>

#include <powermeter/error.hpp>

#include "tests/fuzz/fuzz.hpp"

namespace powermeter::fuzz {

UniqueFd file_with(std::string_view content) {
  UniqueFd file(::memfd_create("fuzz", MFD_CLOEXEC));
  ensure(write_all(file.get(), content));
  return file;
}

}  // namespace powermeter::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    powermeter::fuzz::run(powermeter::as_text({data, size}));
  } catch (const powermeter::InputError&) {
    return 0;
  }
  return 0;
}
