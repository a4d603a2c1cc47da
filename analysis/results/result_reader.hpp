#pragma once

// Results that were saved as JSON, by any release. Everything throws `InputError`.

#include "analysis/results/results.hpp"

namespace powermeter {

/// It begins as JSON does, which no log does.
bool is_result_file(const std::string& path);

/// Where `run` keeps each finished run until it is in the file itself: a whole result on each line.
inline std::string journal_path_of(const std::string& path) {
  return path + ".journal";
}

/// With the runs of its journal, if a crash has left one.
Results read_results(const std::string& path);

/// The commands of several files, side by side.
Results read_results_side_by_side(const std::vector<std::string>& paths);

/// For text that is in no file. `source` is what to call it.
Results parse_results(std::string_view bytes, const std::string& source);

}  // namespace powermeter
