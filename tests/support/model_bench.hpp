#pragma once

#include <functional>

#include "drivers/stream/setup.hpp"
#include "firmware_sim/model.hpp"
#include "tests/support/files.hpp"

// A simulator's model in this process, with no real time.

namespace powermeter::test {

using ModelOptions = std::map<std::string, std::string>;

/// A port whose answer to each write is there at once.
class AnsweringPort final : public Port {
 public:
  /// `answer` gives nothing to hang up.
  explicit AnsweringPort(std::function<std::optional<std::string>(Bytes)> answer);

  [[nodiscard]] int fd() const override { return ours_.get(); }

 protected:
  ssize_t write_some(Bytes bytes) override;

 private:
  std::function<std::optional<std::string>(Bytes)> answer_;
  UniqueFd ours_;
  UniqueFd theirs_;
};

/// Nothing comes later than at once, so there is no need to wait.
class HastyLink final : public Link {
 public:
  explicit HastyLink(Port& port);

 protected:
  [[nodiscard]] Nanos time_until(Nanos /*deadline*/) const override { return {}; }
};

std::unique_ptr<sim::Model> model_of(std::string_view device, sim::ModelSetup setup = {});

/// Those that its driver needs to read its model.
ModelOptions options_for(const Device& device);

/// What the device's model says of its sensors, if it does.
std::string report_of_model(const Device& device, const ModelOptions& options = {});

/// A model that was left streaming: its bytes, and what they stand for.
struct Recording {
  Setup setup;  ///< For all its lines, calibrated.
  std::string wire;
  Table truth;                       ///< Times are from 0. The columns are those of `setup`.
  std::vector<double> byte_seconds;  ///< When each byte of `wire` left the meter.

  static Recording of(const Device& device, std::size_t frames, const ModelOptions& options = {});
};

}  // namespace powermeter::test
