#include "analysis/experiment/program_link.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>

#include <fmt/core.h>

#include "analysis/energy/account.hpp"
#include "analysis/logs/text_slices.hpp"
#include "drivers/base/directory.hpp"
#include "drivers/base/strings.hpp"
#include "drivers/base/temporary.hpp"
#include "drivers/recording/event_reader.hpp"
#include "drivers/recording/run_folder.hpp"

namespace powermeter {

ProgramLink::ProgramLink() : path_(temporary_folder() + "/powermeter-run-XXXXXX") {
  std::error_code error;
  for (const std::filesystem::path& folder : list_directory(temporary_folder())) {
    struct stat status {};
    if (!folder.filename().string().starts_with("powermeter-run-") || ::lstat(folder.c_str(), &status) != 0 ||
        !S_ISDIR(status.st_mode) || status.st_uid != ::geteuid())
      continue;
    const UniqueFd lock(::open((folder / "lock").c_str(), O_RDWR | O_CLOEXEC));
    if (lock && ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0) std::filesystem::remove_all(folder, error);
  }
  // The command may change its directory.
  path_ = ::mkdtemp(path_.data()) != nullptr ? std::filesystem::absolute(path_, error).string() : "";
  if (path_.empty()) return;
  // It gets its name only once it is locked.
  lock_ = UniqueFd(::open((path_ + "/lock.new").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (::flock(lock_.get(), LOCK_EX) == 0) std::filesystem::rename(path_ + "/lock.new", path_ + "/lock", error);
  std::ofstream(path_ + std::string(run_folder::clock_name)) << run_folder::clock_identity() << '\n';
}

ProgramLink::~ProgramLink() {
  std::error_code error;
  if (!path_.empty()) std::filesystem::remove_all(path_, error);
}

std::vector<Event> ProgramLink::take_markers(bool& was_killed) const {
  LoggedEvents events;
  bool is_missing = !path_.empty() && ::unlink((path_ + std::string(run_folder::wanted_name)).c_str()) == 0;
  for (const std::filesystem::path& file : list_directory(path_)) {
    was_killed = was_killed || file.extension() == run_folder::early_markers_suffix;
    if (file.extension() != run_folder::markers_suffix && file.extension() != run_folder::early_markers_suffix)
      continue;
    auto input = std::make_unique<InputStream>(file.string());
    ::unlink(file.c_str());
    is_missing = false;
    read_events(std::move(input), events, [](const Event& /*notice*/) {});
  }
  if (is_missing) throw Error("it began to record them, but was killed or could not hand them over");
  std::set<std::string> incomplete;
  for (const Event& marker : events.markers) {
    if (marker.edge == Event::Edge::none) incomplete.insert(marker.message);
  }
  std::erase_if(events.markers, [&](const Event& marker) { return incomplete.contains(marker.message); });
  std::stable_sort(events.markers.begin(), events.markers.end(), is_earlier);
  return std::move(events.markers);
}

SharedRows::SharedRows(const ProgramLink& link, std::size_t meter, const Schema& schema,
                       std::vector<std::size_t> columns, const MeterNames& names)
    : folder_(link.path()),
      schema_(schema),
      columns_(std::move(columns)),
      path_(fmt::format("{}/{}.{}.{}{}", folder_, meter, columns_.size(), schema.period().count(),
                        run_folder::rows_suffix)),
      file_(open_output(path_, O_APPEND)),
      formatter_({.columns = std::vector<Line>(columns_.size())}, {}) {
  const std::string marks =
      join(names.places, "", [](const LinePlace& place) { return place.inside.empty() ? '1' : '0'; });
  write_whole(std::filesystem::path(path_).replace_extension(run_folder::summed_suffix),
              std::ranges::any_of(names.places, &LinePlace::may_overlap) ? run_folder::no_total : marks);
}

bool SharedRows::is_wanted() const {
  return ::access((folder_ + std::string(run_folder::wanted_name)).c_str(), F_OK) == 0;
}

void SharedRows::add(const Batch& batch, Time boot) {
  constexpr std::size_t most_clipped = 1000000;
  const std::lock_guard lock(mutex_);
  rows_.clear();
  for (std::size_t row = 0; row < batch.rows(); ++row) {
    last_row_ = rows_.times.emplace_back(std::max(last_row_ + Micros(1), Time(batch.times[row] - boot)));
    for (const std::size_t column : columns_) {
      rows_.values.push_back(batch.value(row, column));
      if (is_clipped(batch, row, column, schema_.max_count) && clipped_.size() < most_clipped)
        clipped_.push_back(last_row_);
    }
  }
  if (!write_all(file_.get(), formatter_.format(rows_.view(columns_.size()))))
    throw_errno("cannot write in " + folder_);
}

std::vector<MeterFigures> SharedRows::figures_of(const std::vector<Sections::Section>& sections) {
  EnergyAccount account(columns_.size());
  for (std::size_t index = 0; index < sections.size(); ++index) account.add_spans(index + 1, sections[index].spans);
  TextSlices read = read_slices(path_, columns_.size(), schema_.period(), sections.front().spans.front().from);
  while (const Slices* const slices = read()) account.add(*slices);

  const std::lock_guard lock(mutex_);
  const auto clipped_until = [&](Time time) { return std::upper_bound(clipped_.begin(), clipped_.end(), time); };
  std::vector<MeterFigures> figures;
  for (const Sections::Section& section : sections) {
    LineFigures& sum = figures.emplace_back(account.take(1 + figures.size(), total_seconds(section.spans))).sum;
    for (const Span& span : section.spans)
      sum.clipped += static_cast<std::uint64_t>(clipped_until(span.to) - clipped_until(span.from));
  }
  clipped_.clear();
  return figures;
}

}  // namespace powermeter
