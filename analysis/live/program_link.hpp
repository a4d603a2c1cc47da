#pragma once

// The side of `run` in drivers/recording/run_folder.hpp.

#include <mutex>
#include <string>
#include <vector>

#include "analysis/energy/account.hpp"
#include "drivers/core/rows.hpp"
#include "drivers/transport/file.hpp"

namespace powermeter {

/// The folder, which is removed at the end.
class ProgramLink {
 public:
  /// With nowhere to make it, the path is empty, and a command's sections find no meter.
  ProgramLink();
  ProgramLink(const ProgramLink&) = delete;
  ProgramLink& operator=(const ProgramLink&) = delete;
  ~ProgramLink();

  [[nodiscard]] const std::string& path() const { return path_; }
  /// Those that have been left since the last call, in order. Throws `Error`.
  [[nodiscard]] std::vector<Event> take_markers() const;

 private:
  std::string path_;
};

/// One meter's rows, once the command has asked for them. It gets their sums. They are also kept whole, on disk, since
/// its sections are known only when it ends. One thread adds, and another may replay.
class SharedRows {
 public:
  /// `columns` are those of a batch that count. Throws `Error`.
  SharedRows(const ProgramLink& link, std::size_t meter, std::vector<std::size_t> columns, double period_seconds);

  [[nodiscard]] bool is_wanted() const;
  /// `boot` is when this machine booted, on the clock of the rows. Throws `Error`.
  void add(const Batch& batch, Time boot);
  /// Gives `account` the rows since the last call. Throws `Error`.
  void replay(EnergyAccount& account);

 private:
  std::string folder_;
  std::vector<std::size_t> columns_;
  UniqueFd sums_;
  std::int64_t last_sum_ = 0;
  std::mutex mutex_;
  UniqueFd rows_;
};

}  // namespace powermeter
