// A meter's side of the start: what a driver makes of any replies, and a simulator of any commands.

#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "drivers/meters/devices.hpp"
#include "firmware_sim/model.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::fuzz {
namespace {

/// Answers each query with the next piece of the script, and closes when that runs out.
class ScriptedPort final : public Port {
 public:
  explicit ScriptedPort(std::string_view script) : Port("script"), script_(script.substr(0, 4096)) {
    std::array<int, 2> ends{};
    ensure(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
    ours_ = UniqueFd(ends[0]);
    theirs_ = UniqueFd(ends[1]);
  }

  [[nodiscard]] int fd() const override { return ours_.get(); }

 protected:
  ssize_t write_some(Bytes bytes) override {
    if (as_text(bytes).ends_with("?\n") && theirs_) {
      const std::string_view reply = script_.substr(0, script_.find('\0'));
      script_.remove_prefix(std::min(reply.size() + 1, script_.size()));
      ensure(write_all(theirs_.get(), reply));
      if (script_.empty()) theirs_.reset();
    }
    return static_cast<ssize_t>(bytes.size());
  }

 private:
  std::string_view script_;
  UniqueFd ours_;
  UniqueFd theirs_;
};

/// Nothing comes later than at once, so there is no need to wait.
class HastyLink final : public Link {
 public:
  using Link::Link;

 protected:
  [[nodiscard]] Nanos time_until(Nanos /*deadline*/) const override { return {}; }
};

}  // namespace

void run(std::string_view input) {
  const Device& device = devices()[take_choice(input) % devices().size()];
  const sim::ModelType& type = sim::find_model_type(device.name);
  sim::ModelSetup setup{.baud = type.baud};
  for (const sim::ModelOption& option : type.options) setup.options.emplace(option.name, option.default_value);
  const std::unique_ptr<sim::Model> model = type.make(setup);
  for (const std::uint8_t byte : as_bytes(input)) model->receive(byte, 0);
  model->run_until(0.06);

  ScriptedPort port(input);
  const Flag never;
  const HostClock clock;
  HastyLink link(port, never, clock);
  std::string said;
  try {
    const std::unique_ptr<Driver> driver = device.make_driver(test::setup_of(device.name, 1).request);
    said = driver->identify(link);
    driver->start(link);
  } catch (const Error& error) {
    said = error.what();
  }
  // A meter's words reach the user's terminal.
  ensure(said.find_first_of("\n\r\x1B") == std::string::npos);
}

}  // namespace powermeter::fuzz
