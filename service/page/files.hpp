#pragma once

#include <span>
#include <string_view>

namespace powermeter::service {

struct PageFile {
  std::string_view name;
  std::string_view type;
  std::string_view content;
};

/// The files of this folder, which the build puts into the program.
std::span<const PageFile> page_files();

}  // namespace powermeter::service
