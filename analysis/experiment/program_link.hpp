#pragma once

// The side of `run` in drivers/recording/run_folder.hpp.

#include <mutex>
#include <string>
#include <vector>

#include "analysis/energy/figures.hpp"
#include "analysis/energy/sections.hpp"
#include "drivers/base/file.hpp"
#include "drivers/recording/csv_formatter.hpp"
#include "drivers/stream/rows.hpp"

namespace powermeter {

/// The folder, which is removed at the end, or by the next `run` if this one is killed.
class ProgramLink {
 public:
  /// With nowhere to make it, the path is empty, and a command's sections find no meter.
  ProgramLink();
  ProgramLink(const ProgramLink&) = delete;
  ProgramLink& operator=(const ProgramLink&) = delete;
  ~ProgramLink();

  [[nodiscard]] const std::string& path() const { return path_; }
  /// Those that have been left since the last call, in order. Throws `Error`.
  [[nodiscard]] std::vector<Event> take_markers(bool& was_killed) const;

 private:
  std::string path_;
  UniqueFd lock_;
};

/// One meter's rows, in a file, once the command has asked for them. Its sections are known only when it ends, so `run`
/// reads that file too. One thread adds, and another may ask for figures.
class SharedRows {
 public:
  /// `columns` are those of a batch that count. Throws `Error`.
  SharedRows(const ProgramLink& link, std::size_t meter, const Schema& schema, std::vector<std::size_t> columns,
             const MeterNames& names);

  [[nodiscard]] bool is_wanted() const;

  /// `boot` is when this machine booted, on the clock of the rows. Throws `Error`.
  void add(const Batch& batch, Time boot);

  /// The sections' times count from the boot. Throws `Error`.
  std::vector<MeterFigures> figures_of(const std::vector<Sections::Section>& sections);

 private:
  std::string folder_;
  Schema schema_;
  std::vector<std::size_t> columns_;
  std::string path_;
  UniqueFd file_;
  CsvFormatter formatter_;
  Rows rows_;
  Time last_row_{};
  std::mutex mutex_;
  std::vector<Time> clipped_;  // Text does not show which values clipped.
};

}  // namespace powermeter
