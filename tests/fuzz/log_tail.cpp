// The end of a log that is to be appended to: only whole rows are kept.

#include "drivers/recording/log_tail.hpp"

#include "tests/fuzz/fuzz.hpp"

namespace powermeter::fuzz {

void try_log_tail(std::string_view input) {
  const auto compression = static_cast<Compression>(take_choice(input) % 3);
  const LogTail tail = inspect_log(file_with(input).get(), "log", compression);
  ensure(tail.intact_bytes <= input.size());
  ensure(tail.salvaged.empty() || tail.salvaged.ends_with('\n'));
  ensure(tail.torn_row.find('\n') == std::string::npos);
  if (compression == Compression::none) ensure(tail.intact_bytes == input.rfind('\n') + 1);
}

}  // namespace powermeter::fuzz
