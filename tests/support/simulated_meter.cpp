#include "tests/support/simulated_meter.hpp"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <stdexcept>

#include <fmt/core.h>

#include "drivers/base/text.hpp"
#include "drivers/meters/devices.hpp"
#include "tests/support/model_bench.hpp"

namespace powermeter::test {
namespace {

/// For each column of the log after its time, that of the truth.
std::vector<std::size_t> true_columns(const Table& log, const Table& truth) {
  const std::vector<std::string_view> known = split(truth.header, ',');
  std::vector<std::size_t> columns;
  for (const std::string_view name : split(log.header, ',')) {
    const auto place = std::find(known.begin() + 1, known.end(), name);
    if (place != known.end()) columns.push_back(static_cast<std::size_t>(place - known.begin()));
  }
  if (columns.empty()) throw std::runtime_error("no column of the log is in the truth: " + log.header);
  return columns;
}

}  // namespace

SimulatedMeter::SimulatedMeter(std::string device, const Arguments& options)
    : device_(std::move(device)),
      child_(program({"sim", "--device", device_, "--control", "--truth", dir_ / "truth.csv", "--write-calibration",
                      calibration()}) +
                 (std::count(options.begin(), options.end(), "--tcp") > 0 ? Arguments{}
                                                                          : Arguments{"--link", dir_ / "meter"}) +
                 options,
             {.in = faults_.read_end.get()}) {
  wait_until("the simulator", [&] { return child_.out().ends_with('\n') || contains(child_.err(), "error"); });
  port_ = trim(child_.out());
  if (port_.empty()) throw std::runtime_error(child_.err());
}

Arguments SimulatedMeter::stream(const Arguments& options) const {
  return command("stream") + options;
}

Arguments SimulatedMeter::command(const std::string& name) const {
  const Device& device = find_device(device_);
  Arguments command = program({name, "--device", device_, port_});
  for (const auto& [option, value] : options_for(device)) command = command + Arguments{"--" + option, value};
  return command +
         (device.describes_itself() && device.max_count > 0 ? Arguments{} : Arguments{"--calibration", calibration()});
}

Arguments SimulatedMeter::stream_to_log(const Arguments& options) const {
  return stream({"-o", log()}) + options;
}

Arguments SimulatedMeter::run(const Arguments& options) const {
  return command("run") + Arguments{"--json", dir_ / "results.json"} + options;
}

void SimulatedMeter::wait_for_more_rows(std::size_t rows) const {
  const auto count = [&] {
    const std::string text = slurp(log());
    return std::max<std::size_t>(static_cast<std::size_t>(std::count(text.begin(), text.end(), '\n')), 1);
  };
  const std::size_t wanted = count() + rows;
  wait_until("more rows", [&] { return count() >= wanted; });
}

void SimulatedMeter::inject(std::string_view fault) const {
  if (!write_all(faults_.write_end.get(), std::string(fault) + "\n")) throw_errno("cannot reach the simulator");
}

std::string SimulatedMeter::injection(std::string_view fault) const {
  return fmt::format("echo '{}' >/proc/{}/fd/0", fault, child_.pid());
}

const Outcome& SimulatedMeter::outcome() {
  if (!outcome_) outcome_ = child_.stop(SIGTERM);
  return *outcome_;
}

const Table& SimulatedMeter::truth() {
  outcome();
  if (!truth_) truth_ = Table::load(dir_ / "truth.csv");
  return *truth_;
}

std::string SimulatedMeter::final_state() {
  constexpr std::string_view before = "was left ";
  const std::string& said = outcome().err;
  return std::string(trim(std::string_view(said).substr(said.rfind(before) + before.size())));
}

std::size_t Match::frames_skipped() const {
  return frame_of_row.empty() ? 0 : frame_of_row.back() - frame_of_row.front() + 1 - frame_of_row.size();
}

Match Match::of(const Table& log, const Table& truth, double within_seconds) {
  const std::vector<std::size_t> columns = true_columns(log, truth);
  const auto equals = [&](const std::vector<double>& row, const std::vector<double>& frame) {
    for (std::size_t column = 0; column < columns.size(); ++column) {
      const double logged = row[column + 1];
      const double made = frame[columns[column]];
      // Half of the third decimal, and what the truth's own nine digits leave open.
      if (!(std::fabs(logged - made) <= 0.000501) && !(std::isnan(logged) && std::isnan(made))) return false;
    }
    return true;
  };

  // With few lines many frames look alike, so the rows that follow have a say.
  const auto agreement = [&](std::size_t row, std::size_t frame) {
    std::size_t rows = 0;
    while (rows < 6 && row + rows < log.rows.size() && frame + rows < truth.rows.size() &&
           equals(log.rows[row + rows], truth.rows[frame + rows])) {
      ++rows;
    }
    return rows;
  };

  Match match;
  std::size_t next = 0;
  for (std::size_t index = 0; index < log.rows.size(); ++index) {
    const std::vector<double>& row = log.rows[index];
    const auto error_of = [&](std::size_t frame) { return std::fabs(truth.rows[frame][0] - row[0]); };
    const auto rank = [&](std::size_t frame) { return std::pair(agreement(index, frame), -error_of(frame)); };
    const bool is_next = next < truth.rows.size() && error_of(next) <= within_seconds && !match.frame_of_row.empty() &&
                         equals(row, truth.rows[next]);
    while (next < truth.rows.size() && truth.rows[next][0] < row[0] - within_seconds) ++next;
    const std::size_t none = truth.rows.size();
    std::size_t best = is_next ? next : none;
    for (std::size_t frame = next; !is_next && frame < truth.rows.size() && error_of(frame) <= within_seconds;
         ++frame) {
      if (equals(row, truth.rows[frame]) && (best == none || rank(frame) > rank(best))) best = frame;
    }
    if (best == none) {
      match.wrong_row_times.push_back(row[0]);
      continue;
    }
    match.frame_of_row.push_back(best);
    match.time_errors.push_back(error_of(best));
    next = best + 1;
  }
  return match;
}

}  // namespace powermeter::test
