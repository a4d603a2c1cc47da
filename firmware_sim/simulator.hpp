#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "drivers/base/wait.hpp"
#include "firmware_sim/delay_line.hpp"
#include "firmware_sim/endpoint.hpp"
#include "firmware_sim/model.hpp"
#include "firmware_sim/random.hpp"
#include "firmware_sim/truth.hpp"

namespace powermeter::sim {

struct Fault {
  enum class Kind {
    lose,    ///< `amount` bytes in a row vanish.
    add,     ///< `amount` random bytes appear, each below 0x80.
    noise,   ///< `amount` random bytes of any value appear.
    flip,    ///< One bit flips.
    stall,   ///< Bytes are held up for `amount` seconds, and none is lost.
    batch,   ///< From now on, bytes are handed over only every `amount` seconds.
    jitter,  ///< From now on, each packet is delayed at random, by `amount` seconds on average. Their order is kept.
    mute,    ///< Bytes vanish for `amount` seconds.
    unplug,  ///< The port is gone for `amount` seconds.
    reboot,  ///< The meter forgets what it was asked for.
    hang,    ///< Nothing passes, either way, until the host opens the port again.
  };

  Kind kind = Kind::lose;
  double amount = 1;
  double at_seconds = 0;                     ///< After the first frame.
  std::optional<double> mean_gap_seconds{};  ///< If set, it recurs at random instead.
};

struct SimulatorOptions {
  std::string device{};
  std::string link{};
  std::optional<TcpAddress> tcp{};
  ModelSetup model{};  ///< A baud rate of 0, and options that are left out, take the model's defaults.
  double packet_seconds = 0.004;
  double boot_seconds = 0;  ///< If above 0, opening the port resets the meter into a bootloader.
  bool is_streaming = false;
  std::vector<Fault> faults{};
};

/// A meter, its cable and its USB bridge, in real time.
class Simulator {
 public:
  /// Throws `InputError`.
  explicit Simulator(SimulatorOptions options);

  /// Makes the port appear. Call it once, before `address` and `run`.
  void plug_in();

  [[nodiscard]] int fd() const { return endpoint_->fd(); }

  /// Serves until `stop` is raised.
  void run(const Flag& stop);

  /// Any thread may call these.
  void inject(Fault fault);
  void set_load(Load load);
  [[nodiscard]] std::string address() const;
  [[nodiscard]] std::string state() const;
  [[nodiscard]] std::string calibration() const { return calibration_csv(*model_, type_.lines); }
  [[nodiscard]] Nanos unix_time(double seconds) const { return began_ + from_seconds(seconds); }

 private:
  void tick(double seconds);
  void listen(double seconds);
  void start_due_faults(double seconds);
  bool start(const Fault& fault, double seconds);
  void schedule_next(Fault& fault, double after_seconds);
  void garble(std::vector<std::uint8_t>& bytes);

  const ModelType& type_;
  SimulatorOptions options_;
  HostClock clock_;
  Nanos began_;
  Random random_;
  std::unique_ptr<Model> model_;
  std::unique_ptr<Endpoint> endpoint_;

  mutable std::mutex mutex_;
  std::optional<double> first_frame_;
  std::vector<std::uint8_t> incoming_;
  std::vector<std::uint8_t> packet_;
  DelayLine delay_line_;
  std::vector<std::uint8_t> stalled_;
  std::size_t bytes_to_lose_ = 0;
  double stalled_until_ = 0;
  double muted_until_ = 0;
  double booted_at_ = 0;
  std::optional<double> unplugged_until_;
  bool is_hung_ = false;
};

}  // namespace powermeter::sim
