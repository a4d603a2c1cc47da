#include "analysis/live/program_link.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include <fmt/core.h>

#include "drivers/recording/event_reader.hpp"
#include "drivers/recording/run_folder.hpp"
#include "drivers/transport/directory.hpp"
#include "drivers/transport/temporary.hpp"

namespace powermeter {
namespace {

using run_folder::PowerRecord;

struct KeptBatch {
  std::size_t columns = 0;
  std::size_t times = 0;
  std::size_t counts = 0;
  std::size_t values = 0;
};

template <typename Element>
std::string_view bytes_in(std::span<const Element> elements) {
  return {reinterpret_cast<const char*>(elements.data()), elements.size_bytes()};
}

}  // namespace

ProgramLink::ProgramLink() : path_(temporary_folder() + "/powermeter-run-XXXXXX") {
  std::error_code error;
  // The command may change its directory.
  path_ = ::mkdtemp(path_.data()) != nullptr ? std::filesystem::absolute(path_, error).string() : "";
  if (!path_.empty())
    std::ofstream(path_ + std::string(run_folder::clock_name)) << run_folder::clock_identity() << '\n';
}

ProgramLink::~ProgramLink() {
  std::error_code error;
  if (!path_.empty()) std::filesystem::remove_all(path_, error);
}

std::vector<Event> ProgramLink::take_markers() const {
  LoggedEvents events;
  bool is_missing = !path_.empty() && ::unlink((path_ + std::string(run_folder::wanted_name)).c_str()) == 0;
  for (const std::filesystem::path& file : list_directory(path_)) {
    if (file.extension() != run_folder::markers_suffix) continue;
    auto input = std::make_unique<InputStream>(file.string());
    ::unlink(file.c_str());
    is_missing = false;
    read_events(std::move(input), events, [](const Event& /*notice*/) {});
  }
  if (is_missing) throw Error("it began to record them, but was killed or could not hand them over");
  std::stable_sort(events.markers.begin(), events.markers.end(),
                   [](const Event& a, const Event& b) { return a.time < b.time; });
  return std::move(events.markers);
}

SharedRows::SharedRows(const ProgramLink& link, std::size_t meter, std::vector<std::size_t> columns,
                       double period_seconds)
    : folder_(link.path()),
      columns_(std::move(columns)),
      sums_(open_output(fmt::format("{}/{}{}", folder_, meter, run_folder::power_suffix), O_APPEND)) {
  const PowerRecord period{std::llround(period_seconds * 1e6)};
  if (!write_all(sums_.get(), bytes_in(std::span(&period, 1)))) throw_errno("cannot write in " + folder_);
}

bool SharedRows::is_wanted() const {
  return ::access((folder_ + std::string(run_folder::wanted_name)).c_str(), F_OK) == 0;
}

void SharedRows::add(const Batch& batch, Time boot) {
  std::vector<PowerRecord> sums;
  for (std::size_t row = 0; row < batch.rows(); ++row) {
    double watts = 0;
    for (const std::size_t column : columns_) watts += batch.value(row, column);
    last_sum_ = std::max(last_sum_ + 1, (batch.times[row] - boot).count());
    if (std::isfinite(watts)) sums.push_back({last_sum_, watts});
  }
  const KeptBatch head{batch.columns, batch.times.size(), batch.counts.size(), batch.values.size()};
  std::string kept(bytes_in(std::span(&head, 1)));
  kept.append(bytes_in(batch.times)).append(bytes_in(batch.counts)).append(bytes_in(batch.values));

  const std::lock_guard lock(mutex_);
  if (!rows_) rows_ = nameless_file(folder_);
  if (!write_all(rows_.get(), kept) || !write_all(sums_.get(), bytes_in<PowerRecord>(sums)))
    throw_errno("cannot write in " + folder_);
}

void SharedRows::replay(EnergyAccount& account) {
  std::unique_lock lock(mutex_);
  const UniqueFd file = std::exchange(rows_, {});
  lock.unlock();
  std::uint64_t offset = 0;
  const auto read = [&](auto& cells, std::size_t count) {
    const std::string bytes = read_at(file.get(), offset, count * sizeof cells[0], folder_);
    cells.resize(bytes.size() / sizeof cells[0]);
    std::copy_n(bytes.data(), cells.size() * sizeof cells[0], reinterpret_cast<char*>(cells.data()));
    offset += bytes.size();
    return cells.size() == count;
  };
  std::vector<KeptBatch> head;
  for (Rows rows; file && read(head, 1) && read(rows.times, head[0].times) && read(rows.counts, head[0].counts) &&
                  read(rows.values, head[0].values);) {
    account.add(rows.view(head[0].columns));
  }
}

}  // namespace powermeter
