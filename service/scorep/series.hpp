#pragma once

#include <vector>

#include "service/client/piece_reader.hpp"

namespace powermeter::scorep {

/// The samples of one metric, each of which stands for the time since the one before. They begin and end with the run,
/// and a hole ends in a NaN.
class Series {
 public:
  struct Sample {
    Time time;
    double watts = 0;
  };

  /// Values are averaged until they cover `every`.
  Series(const Span& run, std::chrono::microseconds every) : run_(run), every_(every), open_{run.from, run.from} {}

  void add(const service::Piece& piece);
  [[nodiscard]] bool is_complete() const { return open_.to >= run_.to; }
  /// Empty if there was no value at all.
  std::vector<Sample> finish();

 private:
  void end_interval();
  void skip_to(Time time);
  void keep(Time time, double watts);

  Span run_;
  std::chrono::microseconds every_;
  Span open_;
  double joules_ = 0;
  std::vector<Sample> samples_;
};

}  // namespace powermeter::scorep
