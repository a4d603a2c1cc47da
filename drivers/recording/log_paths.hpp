#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace powermeter {

/// What to do about an output file that is already there.
enum class IfExists { refuse, replace, append };

/// Checks, without touching it, that a file could be written. Throws `InputError`. Devices and pipes may exist.
/// `hint` ends the message for a file that exists.
void check_output_path(const std::string& path, IfExists if_exists, std::string_view hint = {});

/// Whether both lead to one regular file, or would once it is created.
bool is_same_file(const std::string& a, const std::string& b);

/// Options, and the paths that they name. An empty path is none.
using NamedPaths = std::vector<std::pair<std::string_view, std::string>>;

/// Throws `InputError` if a file that is to be written is also named for something else.
void refuse_shared_files(const NamedPaths& written, const NamedPaths& others);

/// The path without its extension, nor that of its compression.
std::string stem_of(const std::string& path);

/// Where a log's events are, unless the user says otherwise.
std::string events_path_of(const std::string& path);

struct Part {
  std::string log;
  int number = 0;
};

/// The reverse of `part_path`.
std::optional<Part> as_part(const std::string& path);

/// A part of a rotated log: run.csv.gz has run.part0001.csv.gz and so on.
std::string part_path(const std::string& path, int number);

/// The numbers of the parts that exist, rising.
std::vector<int> existing_parts(const std::string& path);

}  // namespace powermeter
