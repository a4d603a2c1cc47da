#include "analysis/logs/series_spool.hpp"

#include <algorithm>
#include <cstring>

#include <powermeter/error.hpp>

#include "drivers/base/temporary.hpp"

namespace powermeter {

SeriesSpool::SeriesSpool() : file_(nameless_file(temporary_folder())) {}

void SeriesSpool::add(const Labels& labels, std::span<const SeriesSample> samples) {
  constexpr std::size_t most_series = 200000;
  constexpr std::uint64_t most_samples = 1'000'000'000;
  if (samples.empty()) return;
  Series& series = series_[labels];
  if (series_.size() > most_series || file_bytes_ > most_samples * sizeof(SeriesSample))
    throw InputError(
        "that is over the limit of 200,000 series or a billion samples; narrow it with --query, --from and --to");
  while (!samples.empty() && samples.front().time <= series.last) samples = samples.subspan(1);
  if (samples.empty()) return;
  if (!write_all(file_.get(), {reinterpret_cast<const char*>(samples.data()), samples.size_bytes()}))
    throw_errno("cannot write in " + temporary_folder());
  series.parts.emplace_back(std::exchange(file_bytes_, file_bytes_ + samples.size_bytes()), samples.size());
  series.samples += samples.size();
  series.last = samples.back().time;
}

Time SeriesSpool::Cursor::next_time() {
  if (next_ == part_.size() && next_part_ < series_->parts.size()) {
    const auto [offset, count] = series_->parts[next_part_++];
    const std::string bytes = read_at(spool_->file_.get(), offset, count * sizeof(SeriesSample), temporary_folder());
    part_.resize(bytes.size() / sizeof(SeriesSample));
    std::memcpy(part_.data(), bytes.data(), part_.size() * sizeof(SeriesSample));
    next_ = 0;
  }
  return next_ < part_.size() ? part_[next_].time : Time::max();
}

std::optional<double> SeriesSpool::Cursor::take(Time time) {
  return next_time() == time ? std::optional(part_[next_++].value) : std::nullopt;
}

}  // namespace powermeter
