#pragma once

#include <array>

#include "drivers/base/file.hpp"
#include "firmware_sim/cycle_mean.hpp"
#include "firmware_sim/model.hpp"

namespace powermeter::sim {

/// A meter that prints its readings from the moment it has power, and takes no commands.
class PrintingModel : public Model {
 public:
  void set_load(Load load, double seconds) override {
    run_until(seconds);
    mean_.set_load(std::move(load), seconds);
  }

  void receive(std::uint8_t /*byte*/, double /*seconds*/) override { is_disturbed_ = true; }

  void run_until(double seconds) override {
    while (mean_.began() + interval_ / setup_.speed <= seconds) {
      std::vector<double> watts = mean_.end(mean_.began() + interval_ / setup_.speed);
      // A wire that is too slow holds the firmware up.
      if (uart_.idle_at() > mean_.began()) continue;
      const double ends =
          uart_.send(as_bytes(print(watts, (mean_.began() - booted_at_) * setup_.speed)), mean_.began());
      ++printed_;
      if (setup_.on_frame) setup_.on_frame({ends, std::span(lines).first(watts.size()), watts});
    }
  }

  void reboot(double seconds) override {
    booted_at_ = seconds;
    printed_ = 0;
  }

  void leave_streaming(double /*seconds*/) override {}
  [[nodiscard]] std::string state() const override { return is_disturbed_ ? "disturbed" : "printing"; }

 protected:
  PrintingModel(const ModelSetup& setup, std::size_t printed_lines)
      : Model(setup, 10 / (setup.baud * setup.speed)), interval_(interval_of(setup)), mean_(setup.load, printed_lines) {
    mean_.begin(0);
  }

  /// It turns `watts` into what it has printed. `uptime` is by its own clock.
  virtual std::string print(std::vector<double>& watts, double uptime) = 0;

  /// Since it was switched on.
  [[nodiscard]] std::size_t printed() const { return printed_; }

 private:
  static constexpr std::array lines{0, 1, 2};

  double interval_;
  CycleMean mean_;
  double booted_at_ = -1000;
  std::size_t printed_ = 0;
  bool is_disturbed_ = false;
};

}  // namespace powermeter::sim
