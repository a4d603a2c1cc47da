#pragma once

// pmlib's protocol, as its C client speaks it.

#include <cstring>

#include "tests/support/checks.hpp"
#include "tests/support/running_daemon.hpp"

namespace powermeter::test {

class PmlibClient {
 public:
  enum Op { create, start, resume, stop, get, finalize, info, list, status, read };

  struct Samples {
    int lines = 0;
    std::vector<int> offsets;
    std::vector<double> watts;
  };

  PmlibClient(const RunningDaemon& daemon, int op, bool has_floats = false)
      : socket_(daemon.pmlib_port()), has_floats_(has_floats) {
    put(op);
  }

  PmlibClient& put(std::int32_t value) {
    socket_.send({reinterpret_cast<const char*>(&value), sizeof value});
    return *this;
  }
  PmlibClient& put(const std::string& text) {
    put(static_cast<std::int32_t>(text.size())).socket_.send(text);
    return *this;
  }

  template <typename Value = std::int32_t>
  Value take() {
    const std::string bytes = socket_.receive(sizeof(Value));
    REQUIRE(bytes.size() == sizeof(Value));
    Value value{};
    std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }
  std::string take_text() { return socket_.receive(static_cast<std::size_t>(take())); }
  double take_watts() { return has_floats_ ? take<float>() : take<double>(); }
  std::string take_rest() { return socket_.receive(); }

  int create_counter(const std::string& device, int frequency, bool aggregates, const std::string& mask = {}) {
    return put(device).put(frequency).put(aggregates ? 1 : 0).put(mask + std::string(16 - mask.size(), 0)).take();
  }
  int ask(Op op) { return put(op).take(); }

  void measure(Op op, double seconds) {
    CHECK(ask(op) == 0);
    sleep_seconds(seconds);
    CHECK(ask(stop) == 0);
  }

  Samples get_samples() {
    const int count = ask(get);
    REQUIRE(count >= 0);
    Samples samples;
    samples.offsets.resize(static_cast<std::size_t>(take()));
    samples.lines = take();
    for (int& offset : samples.offsets) offset = take();
    samples.watts.resize(static_cast<std::size_t>(count));
    for (double& watts : samples.watts) watts = take_watts();
    return samples;
  }

 private:
  Socket socket_;
  bool has_floats_;
};

}  // namespace powermeter::test
