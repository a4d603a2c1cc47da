#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "drivers/base/file.hpp"

namespace powermeter::fuzz {

// The targets. An `InputError` is a proper answer to bad input; anything else that escapes is a fault.
void try_arguments(std::string_view input);
void try_capture(std::string_view input);
void try_checks(std::string_view input);
void try_configuration(std::string_view input);
void try_decoders(std::string_view input);
void try_job(std::string_view input);
void try_log_tail(std::string_view input);
void try_logs(std::string_view input);
void try_pmlib(std::string_view input);
void try_replies(std::string_view input);
void try_requests(std::string_view input);
void try_store(std::string_view input);
void try_tables(std::string_view input);
void try_results(std::string_view input);

inline void ensure(bool condition) {
  if (!condition) std::abort();
}

/// Takes a byte off the front, to choose between ways of reading the rest.
inline unsigned take_choice(std::string_view& input) {
  if (input.empty()) return 0;
  const auto choice = static_cast<unsigned char>(input.front());
  input.remove_prefix(1);
  return choice;
}

/// A file in memory.
UniqueFd file_with(std::string_view content);

}  // namespace powermeter::fuzz

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
/// Chooses the target that the first argument names, as `--NAME`: libFuzzer leaves such flags alone.
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv);
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);
// NOLINTEND(readability-identifier-naming)
