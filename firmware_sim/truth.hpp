#pragma once

#include <span>
#include <string>

#include "drivers/base/file.hpp"
#include "drivers/base/host_clock.hpp"
#include "firmware_sim/model.hpp"

// What the simulator knows and a reader has to find out.

namespace powermeter::sim {

/// The calibration table of a simulated meter.
std::string calibration_csv(const Model& model, std::size_t lines);

/// A CSV of every frame that the meter made, whether or not it arrived. Lines that were not asked for are empty.
class TruthFile {
 public:
  TruthFile(std::string path, std::size_t lines);

  void add(Nanos unix_time, const Frame& frame);
  void flush();

 private:
  std::string path_;
  UniqueFd file_;
  std::size_t lines_;
  std::string unwritten_;
};

}  // namespace powermeter::sim
