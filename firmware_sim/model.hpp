#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "firmware_sim/load.hpp"
#include "firmware_sim/random.hpp"
#include "firmware_sim/uart.hpp"

// Times in a model are seconds since the simulator began.

namespace powermeter::sim {

/// The truth about one frame.
struct Frame {
  double seconds = 0;  ///< When its last byte left the meter or, if it had to queue, was made.
  std::span<const int> lines;
  std::span<const double> watts;  ///< What those lines read, noise and rounding included. NaN if missing.
};

/// A line's sensor, on a meter that sends counts.
struct Sensor {
  double volts = 0;
  double counts_per_ampere = 0;
  double zero_count = 0;
};

struct ModelSetup {
  int baud = 0;
  double speed = 1;  ///< How fast the meter's crystal runs.
  double noise = 1;  ///< Deviation: in counts, or in hundredths of a watt.
  std::uint64_t seed = 1;
  Load load = Load::constant(0);
  std::map<std::string, std::string> options{};  ///< Has every option that the model declares.
  std::function<void(const Frame&)> on_frame{};
};

/// A meter's firmware.
class Model {
 public:
  virtual ~Model() = default;

  Uart& uart() { return uart_; }
  virtual void receive(std::uint8_t byte, double seconds) = 0;

  /// Queues everything that begins by then.
  virtual void run_until(double seconds) = 0;

  virtual void set_load(Load load, double /*seconds*/) { setup_.load = std::move(load); }

  /// As after a power cut.
  virtual void reboot(double seconds) = 0;

  /// Starts streaming every line, as a program that crashed would leave it.
  virtual void leave_streaming(double seconds) = 0;

  /// Those that are fitted. Empty for all that its row allows.
  [[nodiscard]] virtual std::vector<int> fitted_lines() const { return {}; }

  /// One for each of those. Empty for a meter that needs no table.
  [[nodiscard]] virtual std::vector<Sensor> sensors() const { return {}; }

  /// Of a meter that can be told to change it.
  [[nodiscard]] virtual std::optional<int> present_baud() const { return std::nullopt; }

  /// What a user would see on the meter, such as "streaming".
  [[nodiscard]] virtual std::string state() const = 0;

 protected:
  Model(const ModelSetup& setup, double seconds_per_byte)
      : setup_(setup), uart_(seconds_per_byte), random_(setup.seed) {}

  ModelSetup setup_;
  Uart uart_;
  Random random_;
};

/// Throws `InputError` unless the option is one of the `words`.
std::size_t choice_of(const ModelSetup& setup, const std::string& option,
                      std::initializer_list<std::string_view> words);

/// The watts of the option "range".
double range_of(const ModelSetup& setup);

/// The seconds of the option "interval".
double interval_of(const ModelSetup& setup);

/// The pieces between the separators.
std::vector<std::string> fields_of(const std::string& text, char separator);

struct ModelOption {
  std::string_view name;
  std::string_view default_value;
  std::string_view help;
};

/// A row of the table of simulated meters.
struct ModelType {
  std::string_view name;
  int baud = 0;
  std::size_t lines = 0;
  bool is_powered_by_usb = false;  ///< So unplugging it reboots it.
  std::span<const ModelOption> options;
  std::unique_ptr<Model> (*make)(const ModelSetup&) = nullptr;  ///< Throws `InputError`.
  bool ignores_baud = false;
};

std::span<const ModelType> model_types();

/// Throws `InputError`.
const ModelType& find_model_type(std::string_view name);

}  // namespace powermeter::sim
