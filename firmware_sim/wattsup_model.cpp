#include "firmware_sim/wattsup_model.hpp"

#include <array>
#include <cmath>

#include <fmt/core.h>

#include "drivers/base/file.hpp"
#include "firmware_sim/cycle_mean.hpp"

namespace powermeter::sim {
namespace {

class WattsUp final : public Model {
 public:
  explicit WattsUp(const ModelSetup& setup) : Model(setup, 10 / (setup.baud * setup.speed)), mean_(setup_.load, 1) {}

  void set_load(Load load, double seconds) override {
    run_until(seconds);
    mean_.set_load(std::move(load), seconds);
  }

  void receive(std::uint8_t byte, double seconds) override {
    if (byte == '#') command_.clear();
    if (command_.size() < 100) command_ += static_cast<char>(byte);
    if (command_ == "#L,W,3,E,,1;") leave_streaming(seconds);
    if (command_ == "#L,R,0;") is_streaming_ = false;
  }

  void run_until(double seconds) override {
    while (is_streaming_ && mean_.began() + 1 / setup_.speed <= seconds) send_reading();
  }

  void reboot(double /*seconds*/) override { is_streaming_ = false; }

  void leave_streaming(double seconds) override {
    is_streaming_ = true;
    mean_.begin(seconds);
  }

  [[nodiscard]] std::string state() const override { return is_streaming_ ? "streaming" : "stopped"; }

 private:
  void send_reading() {
    const double mean = mean_.end(mean_.began() + 1 / setup_.speed).front();
    const double tenths = std::round(10 * mean + setup_.noise / 10 * random_.noise());
    const std::string packet =
        fmt::format("#d,-,18,{},2301,{},0,_,_,_,_,_,_,_,_,_,100,_,_,500,_;",
                    std::isnan(tenths) ? "_" : std::to_string(std::llround(tenths)), random_.below(2000));
    const double ends = uart_.send(as_bytes(packet), mean_.began());
    uart_.send(std::array<std::uint8_t, 3>{'\r', '\n', 0}, ends);
    if (setup_.on_frame) setup_.on_frame({ends, std::array{0}, std::array{tenths / 10}});
  }

  CycleMean mean_;
  std::string command_;
  bool is_streaming_ = false;
};

}  // namespace

std::unique_ptr<Model> make_wattsup(const ModelSetup& setup) {
  return std::make_unique<WattsUp>(setup);
}

}  // namespace powermeter::sim
