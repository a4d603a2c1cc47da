#pragma once

#include "analysis/experiment/experiment.hpp"
#include "cli/result_files.hpp"

namespace powermeter::cli {

/// The files of a `run`, which get each run as soon as it has finished. Everything throws `Error`.
class SavedExperiment {
 public:
  /// `files` must outlive it.
  explicit SavedExperiment(ResultFiles& files) : files_(files) {}

  /// For --append and --resume: what the JSON file has, if it is there and was measured as `now` will be.
  std::optional<Results> take_over(const Results& now, const std::vector<PlannedCommand>& jobs, bool has_baseline,
                                   bool resumes);

  /// Writing all again costs more with each run. So once that takes long, it is done less often, and a journal has the
  /// runs in between.
  void add_run(const Results& run, const std::function<const Results&()>& all);

  void finish(const Results& all);

 private:
  ResultFiles& files_;
  UniqueFd journal_;
  Nanos next_full_write_{};
};

}  // namespace powermeter::cli
