#pragma once

#include "firmware_sim/cycle_mean.hpp"
#include "firmware_sim/model.hpp"

namespace powermeter::sim {

inline constexpr ModelOption address_option{"address", "1", "Addresses of the meters on the bus, such as 1,2,5-7"};
inline constexpr ModelOption echo_option{"echo", "off", "Whether the adapter echoes requests: on or off"};

/// Meters of one kind on a Modbus RTU bus. They work out new values each second, and say nothing of that.
class ModbusModel : public Model {
 public:
  void set_load(Load load, double seconds) override;
  void receive(std::uint8_t byte, double seconds) override;
  void run_until(double seconds) override;
  void reboot(double /*seconds*/) override { request_.clear(); }
  void leave_streaming(double /*seconds*/) override {}
  [[nodiscard]] std::vector<int> fitted_lines() const override;
  [[nodiscard]] std::string state() const override { return was_written_ ? "written to" : "stopped"; }

 protected:
  using Registers = std::vector<std::uint16_t>;

  struct Request {
    unsigned function;
    unsigned first;
    unsigned count;
  };

  /// `rest_seconds` of silence must precede a request. A lone meter also answers to `general_address`.
  ModbusModel(const ModelSetup& setup, std::size_t phases, double rest_seconds, int general_address);

  /// One meter's input registers. It rounds `watts` as they have them.
  virtual Registers registers_for(std::span<double> watts) = 0;
  /// Empty to refuse.
  [[nodiscard]] virtual Registers read(const Request& request, const Registers& inputs) const;

 private:
  void answer(double seconds);
  void update(std::vector<double> watts, double seconds);

  std::vector<int> addresses_;
  std::size_t phases_;
  double rest_seconds_;
  int general_address_;
  bool echoes_;
  CycleMean mean_;
  std::vector<Registers> inputs_;
  std::vector<std::uint8_t> request_;
  double request_began_ = 0;
  bool was_written_ = false;
};

}  // namespace powermeter::sim
