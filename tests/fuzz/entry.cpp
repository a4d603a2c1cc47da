#include <sys/mman.h>

#include <map>

#include <powermeter/error.hpp>

#include "tests/fuzz/fuzz.hpp"

namespace powermeter::fuzz {
namespace {

using FuzzTarget = void (*)(std::string_view);

FuzzTarget chosen_target = nullptr;

FuzzTarget target_of(std::string_view flag) {
  const std::map<std::string_view, FuzzTarget> targets{
      {"--arguments", try_arguments}, {"--capture", try_capture},
      {"--checks", try_checks},       {"--configuration", try_configuration},
      {"--decoders", try_decoders},   {"--job", try_job},
      {"--log_tail", try_log_tail},   {"--logs", try_logs},
      {"--pmlib", try_pmlib},         {"--replies", try_replies},
      {"--requests", try_requests},   {"--results", try_results},
      {"--store", try_store},         {"--tables", try_tables}};
  return targets.at(flag);
}

}  // namespace

UniqueFd file_with(std::string_view content) {
  UniqueFd file(::memfd_create("fuzz", MFD_CLOEXEC));
  ensure(write_all(file.get(), content));
  return file;
}

}  // namespace powermeter::fuzz

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  powermeter::fuzz::chosen_target = powermeter::fuzz::target_of(*argc > 1 ? (*argv)[1] : "");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    powermeter::fuzz::chosen_target(powermeter::as_text({data, size}));
  } catch (const powermeter::InputError&) {
    return 0;
  }
  return 0;
}
