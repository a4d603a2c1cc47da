#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "drivers/base/file.hpp"

namespace powermeter::host {

/// One line of this machine's own. Its name says what it lies in, as package-0.core does.
struct Sensor {
  std::string name;
  std::function<double()> read;  ///< Joules so far, or else watts. Throws `Error`.
  bool counts_joules = true;
  double wraps_at = 0;     ///< In joules, or 0 for never.
  bool is_extra = false;   ///< It may overlap the others in a way that is not known, so it is read only on request.
  std::string identity{};  ///< For the record.
};

using Sensors = std::vector<Sensor>;

/// The codes of the errors that say why there are none.
inline constexpr const char* no_sensor = "no_sensor";
inline constexpr const char* no_permission = "no_permission";

/// A file of /sys that holds a number. It stays open, since finding it costs more than reading it.
class NumberFile {
 public:
  explicit NumberFile(std::filesystem::path path) : path_(std::move(path)) {}

  /// Throws `Error`.
  [[nodiscard]] double read() const;

 private:
  std::filesystem::path path_;
  std::shared_ptr<UniqueFd> fd_ = std::make_shared<UniqueFd>();
};

}  // namespace powermeter::host
