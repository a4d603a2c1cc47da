#pragma once

#include <string>
#include <vector>

namespace powermeter {

/// What to do about an output file that is already there.
enum class IfExists { refuse, replace, append };

/// Checks, without touching it, that a file could be written. Throws `InputError`. Devices and pipes may exist.
/// `hint` ends the message for a file that exists.
void check_output_path(const std::string& path, IfExists if_exists, std::string_view hint = {});

/// Whether both lead to one regular file, or would once it is created.
bool is_same_file(const std::string& a, const std::string& b);

/// A part of a rotated log: run.csv.gz has run.part0001.csv.gz and so on.
std::string part_path(const std::string& path, int number);

/// The numbers of the parts that exist, rising.
std::vector<int> existing_parts(const std::string& path);

}  // namespace powermeter
