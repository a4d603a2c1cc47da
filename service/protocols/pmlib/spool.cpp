#include "service/protocols/pmlib/spool.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include <powermeter/error.hpp>

#include "drivers/base/temporary.hpp"

namespace powermeter::service {
namespace {

constexpr std::size_t page_samples = 1024;

}  // namespace

void Spool::clear() {
  file_.reset();
  room_.used -= std::exchange(file_bytes_, 0);
  samples_ = 0;
}

void Spool::add(std::span<const double> sample) {
  page_.resize(series_ * page_samples);
  for (std::size_t series = 0; series < series_; ++series)
    page_[series * page_samples + samples_ % page_samples] = sample[series];
  if (++samples_ % page_samples != 0) return;
  file_bytes_ += page_.size() * sizeof(double);
  if ((room_.used += page_.size() * sizeof(double)) > room_.most)
    throw Error("the open counters together are over their limit, which is a fifth of --keep-size");
  if (!file_) file_ = nameless_file(folder_);
  if (!write_all(file_.get(), {reinterpret_cast<const char*>(page_.data()), page_.size() * sizeof(double)}))
    throw_errno("cannot write in " + folder_);
}

void Spool::for_each_piece(const std::function<void(std::span<const double>)>& visit) const {
  std::vector<double> run(page_samples);
  constexpr std::size_t run_bytes = page_samples * sizeof(double);
  for (std::size_t series = 0; series < series_ && samples_ > 0; ++series) {
    for (std::uint64_t page = 0; page < samples_ / page_samples; ++page) {
      const std::string bytes = read_at(file_.get(), (page * series_ + series) * run_bytes, run_bytes, folder_);
      if (bytes.size() != run_bytes) throw Error("a counter's file in " + folder_ + " was cut short");
      std::memcpy(run.data(), bytes.data(), run_bytes);
      visit(run);
    }
    visit(std::span(page_).subspan(series * page_samples, samples_ % page_samples));
  }
}

}  // namespace powermeter::service
