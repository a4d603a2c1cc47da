#include "cli/saved_experiment.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include <fmt/core.h>

#include "analysis/render/result_formats.hpp"
#include "analysis/results/method.hpp"
#include "analysis/results/result_reader.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::cli {

std::optional<Results> SavedExperiment::take_over(const Results& now, const std::vector<PlannedCommand>& jobs,
                                                  bool has_baseline, bool resumes) {
  const std::string& path = files_.json;
  if (!files_.kept(path).take_over()) return std::nullopt;
  Results saved = read_results(path);
  const auto refuse = [&](std::string_view why) {
    throw InputError(fmt::format("{} is left as it is, since {}", path, why));
  };
  for (const Series& series : saved.series) {
    const auto is_it = [&](const PlannedCommand& job) {
      return job.series.name == series.name && job.series.command == series.command &&
             job.series.parameters == series.parameters;
    };
    if (std::none_of(jobs.begin(), jobs.end(), is_it))
      refuse(fmt::format("its command '{}' differs from those that are given now",
                         printable(series.command.empty() ? series.name : series.command, 200)));
  }
  if (!resumes && jobs.size() > saved.series.size())
    refuse("it lacks some of these commands; --resume finishes a sweep that was interrupted");
  if (const std::string difference = meter_difference(saved.method, now.method); !difference.empty())
    refuse("this run has " + difference);
  if (full_line_names(saved.meters) != full_line_names(now.meters)) refuse("it has other lines");
  if (saved.idle.has_value() != has_baseline)
    refuse(has_baseline ? "it has no baseline; leave out --idle" : "it has a baseline; give --idle");
  for (const auto& [key, what] : {std::pair{"prepare", "--prepare"}, {"total_of", "total, by --inside and --apart,"}}) {
    if (saved.method.contains(key) && saved.method[key] != now.method[key]) refuse(fmt::format("its {} differs", what));
  }
  if (saved.method.is_null())
    saved.warnings.push_back(
        {"method_unknown",
         "the earliest runs do not say how they were measured, so their meter and calibration were not checked"});
  return saved;
}

void SavedExperiment::add_run(const Results& run, const std::function<const Results&()>& all) {
  using namespace std::chrono_literals;
  const KeptFile& file = files_.kept(files_.json);
  if (const Nanos began = boot_time(); began >= next_full_write_) {
    files_.write(all(), false, false);
    const Nanos cost = boot_time() - began;
    next_full_write_ = cost < 200ms ? 0ns : boot_time() + 20 * cost;
    journal_.reset();
    if (file.is_ours()) ::unlink(journal_path_of(file.path()).c_str());
    return;
  }
  if (!file.is_ours()) return;
  if (!journal_) journal_ = open_output(journal_path_of(file.path()), O_TRUNC);
  if (!write_all(journal_.get(), results_json(run, -1)) || !sync_data(journal_.get()))
    throw_errno("cannot write " + journal_path_of(file.path()));
}

void SavedExperiment::finish(const Results& all) {
  files_.write(all, false);
  if (const KeptFile& file = files_.kept(files_.json); file.is_ours()) ::unlink(journal_path_of(file.path()).c_str());
}

}  // namespace powermeter::cli
