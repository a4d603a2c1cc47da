#include "service/store/segment.hpp"

#include <fcntl.h>

#include <filesystem>

namespace powermeter::service {

UniqueFd open_if_there(const std::string& path) {
  UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno != ENOENT) throw_errno("cannot read " + path);
  return file;
}

void Segment::measure_files() {
  const auto size_of = [](const std::string& file) -> std::uint64_t {
    std::error_code error;
    const std::uint64_t size = std::filesystem::file_size(file, error);
    return error ? 0 : size;
  };
  other_bytes = size_of(index()) + size_of(events());
  if (form != Form::plain) packed_bytes = size_of(path);
}

}  // namespace powermeter::service
