#include <modbus.h>
#include <poll.h>

#include <thread>

#include <fmt/core.h>
#include <powermeter/codec/modbus.hpp>

#include "drivers/base/wait.hpp"
#include "drivers/transport/pseudo_terminal.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/simulated_meter.hpp"

namespace powermeter::test {
namespace {

/// A meter at address 1 that is built on libmodbus.
class LibraryMeter {
 public:
  explicit LibraryMeter(const std::vector<std::uint16_t>& inputs)
      : registers_(::modbus_mapping_new(0, 0, 0, static_cast<int>(inputs.size())), ::modbus_mapping_free) {
    std::ranges::copy(inputs, registers_->tab_input_registers);
    ::modbus_set_slave(context_.get(), 1);
    ::modbus_set_socket(context_.get(), terminal_.master.get());
    thread_ = std::jthread([this](const std::stop_token& stop) {
      std::array<std::uint8_t, MODBUS_RTU_MAX_ADU_LENGTH> request{};
      for (pollfd readable{terminal_.master.get(), POLLIN, 0}; !stop.stop_requested(); sleep_seconds(0.005)) {
        const bool has_request = wait_for_any({&readable, 1}, {}) && (readable.revents & POLLIN) != 0;
        const int size = has_request ? ::modbus_receive(context_.get(), request.data()) : 0;
        if (size > 0) ::modbus_reply(context_.get(), request.data(), size, registers_.get());
      }
    });
  }

  [[nodiscard]] Outcome read(const std::string& device, const std::string& quantities = "W") const {
    return run(program({"stream", "--device", device, terminal_.path, "--count", "1", "--cycle", "0.9", "--baud",
                        "9600", "--quantities", quantities}));
  }

 private:
  PseudoTerminal terminal_ = PseudoTerminal::create(9600);
  std::unique_ptr<modbus_t, void (*)(modbus_t*)> context_{::modbus_new_rtu("unused", 9600, 'N', 8, 1), ::modbus_free};
  std::unique_ptr<modbus_mapping_t, void (*)(modbus_mapping_t*)> registers_;
  std::jthread thread_;
};

std::vector<double> only_row(const Outcome& outcome) {
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  const std::vector<double> row = Table::parse(outcome.out).rows.at(0);
  return {row.begin() + 1, row.end()};
}

}  // namespace

TEST_CASE("modbus: the requests and replies of real meters") {
  using Frame = std::vector<std::uint8_t>;
  const auto request_of = [](const modbus::Read& read) {
    const std::array bytes = modbus::request(read);
    return Frame(bytes.begin(), bytes.end());
  };
  CHECK(request_of({1, 0, 10}) == Frame{0x01, 0x04, 0, 0, 0, 0x0A, 0x70, 0x0D});
  CHECK(request_of({0xF8, 0, 10}) == Frame{0xF8, 0x04, 0, 0, 0, 0x0A, 0x64, 0x64});
  CHECK(request_of({1, 0x0C, 2}) == Frame{0x01, 0x04, 0, 0x0C, 0, 0x02, 0xB1, 0xC8});

  Frame wire{0x01, 0x04, 0, 0, 0, 0x02, 0x71, 0xCB, 0x01, 0x04, 0x04, 0x43, 0x66, 0x33, 0x34, 0x1B, 0x38};
  CHECK(modbus::register_in(modbus::find_reply(wire, {1, 0, 2}), 0) == 0x4366);
  CHECK(modbus::find_reply(wire, {2, 0, 2}).empty());
  CHECK(modbus::find_reply(wire, {1, 0, 4}).empty());
  for (std::size_t bit = 64; bit < 8 * wire.size(); ++bit) {
    Frame damaged = wire;
    damaged[bit / 8] ^= static_cast<std::uint8_t>(1U << bit % 8);
    CHECK(modbus::find_reply(damaged, {1, 0, 2}).empty());
  }
  CHECK(modbus::is_refusal(modbus::find_reply(Frame{0x01, 0x84, 0x02, 0xC2, 0xC1}, {1, 0, 2})));
  const Frame pzem{0x01, 0x04, 0x14, 0x08, 0xD1, 0,    0x6C, 0,    0, 0, 0xF4, 0,   0,
                   0,    0x26, 0,    0,    0x01, 0xF4, 0,    0x64, 0, 0, 0x51, 0x34};
  CHECK(modbus::register_in(modbus::find_reply(pzem, {0xF8, 0, 10}), 3) == 244);
}

TEST_CASE("modbus: a PZEM built on libmodbus is read and is no Eastron") {
  const LibraryMeter meter({0x08D1, 0x006C, 0, 0x00F4, 0, 0x0026, 0, 0x01F4, 0x0064, 0});
  CHECK(only_row(meter.read("pzem004", "W,V,A,PF,Hz")) == std::vector{24.4, 225.7, 0.108, 1.0, 50.0});
  const Outcome refused = meter.read("sdm120");
  CHECK(refused.status == 1);
  check_contains(refused.err, "refused the request with code 2: it has no such registers; check --device");
  CHECK(only_row(LibraryMeter({2300, 0, 0, 0x86A0, 1, 0, 0, 500, 100, 0}).read("pzem004")) == std::vector{10000.0});
}

TEST_CASE("modbus: mbpoll reads the models") {
  const auto poll_with = [](const std::string& device, const Arguments& options) {
    const SimulatedMeter meter(device, {"--load", "constant:123.5", "--noise", "0", "--baud", "9600"});
    return run(Arguments{"mbpoll", "-m", "rtu", "-b", "9600", "-P", "none", "-0", "-1"} + options +
               Arguments{meter.port()})
        .out;
  };
  check_contains(poll_with("pzem004", {"-t", "3", "-r", "3"}), "\t1235\n");
  check_contains(poll_with("sdm120", {"-t", "3:float", "-B", "-r", "12"}), "\t123.5\n");
  check_contains(poll_with("sdm630", {"-t", "3:float", "-B", "-r", "52"}), "\t370.5\n");
}

TEST_CASE("modbus: an Eastron built on libmodbus is read and is no PZEM") {
  std::vector<std::uint16_t> inputs(80);
  inputs[0] = 0x4366;
  inputs[1] = 0x3334;
  inputs[12] = 0x42F7;
  const LibraryMeter meter(inputs);
  const std::vector<double> row = only_row(meter.read("sdm120", "W,V"));
  CHECK(row[0] == 123.5);
  CHECK(row[1] == near(230.2, 1e-6));
  CHECK(only_row(meter.read("sdm630")) == std::vector{123.5, 0.0, 0.0});
  check_contains(meter.read("pzem004").err, "is no PZEM-004T: it would read 1725.4 V");
}

TEST_CASE("modbus: an idle Eastron's word order is found from its frequency") {
  // These volts are 2.0 the other way round.
  std::vector<std::uint16_t> inputs(80);
  inputs[0] = 0x4000;
  inputs[1] = 0x4366;
  inputs[0x47] = 0x4248;
  CHECK(only_row(LibraryMeter(inputs).read("sdm120", "W,V")) == std::vector{0.0, 230.25});
}

TEST_SUITE_BEGIN("live");

TEST_CASE("modbus: several addresses are the lines of one meter") {
  SimulatedMeter meter("pzem004", {"--address", "1,4-5", "--noise", "50", "--echo", "on"});
  const Outcome outcome = run(meter.stream_to_log({"--address", "1,4-5", "--count", "20", "--strict"}));
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  const Arguments read = program({"stream", "--device", "pzem004", meter.port(), "--count", "1", "--address"});
  CHECK(run(read + Arguments{"5,1"}).out.starts_with("time,address5_W,address1_W\n"));
  check_contains(Child(read + Arguments{"1,2"}).wait(std::chrono::seconds(5)).err, "no PZEM-004T answers at address 2");
  check_contains(run(read + Arguments{"1,1"}).err, "1 is there twice");
  check_contains(run(read + Arguments{"0"}).err, "'0' is no address from 1 to 248");
  check_contains(run(read + Arguments{"1,4,5", "--cycle", "0.1"}).err, "raise --cycle");
  const Match match = Match::of(Table::load(meter.log()), meter.truth(), 0.25);
  CHECK(match.frame_of_row.size() == 20);
  CHECK(match.frames_skipped() == 0);
  CHECK(meter.final_state() == "stopped");

  const SimulatedMeter lone("pzem004", {"--address", "17", "--load", "constant:5", "--noise", "0"});
  CHECK(only_row(run(lone.stream({"--address", "248", "--count", "1"}))) == std::vector{5.0});
}

TEST_CASE("modbus: a meter that misses its turn leaves empty cells and an event") {
  SimulatedMeter meter("pzem004", {"--address", "1-4", "--load", "constant:10", "--fault", "mute=0.9s/3s"});
  run(meter.stream_to_log({"--address", "1-4", "--duration", "60s"}));
  const std::vector<JsonObject> gaps = load_events(meter.events(), "gap");
  int incomplete = 0;
  for (const std::vector<double>& row : Table::load(meter.log()).rows) {
    if (std::ranges::none_of(row, [](double cell) { return std::isnan(cell); })) continue;
    ++incomplete;
    CHECK(std::ranges::any_of(gaps, [&](const JsonObject& gap) {
      return gap.has("message") && contains(gap.text("message"), "gave no reply") &&
             std::fabs(gap.number("time") - row[0]) < 4;
    }));
  }
  CHECK(incomplete > 0);
}

TEST_CASE("modbus: an Eastron's word order is found and its phases are not mistaken") {
  const SimulatedMeter meter("sdm630", {"--words", "low", "--load", "constant:77.7", "--noise", "0"});
  CHECK(only_row(run(meter.stream({"--count", "1"}))) == std::vector{77.7, 77.7, 77.7});
  check_contains(run(program({"stream", "--device", "sdm120", meter.port(), "--baud", "9600"})).err,
                 "it has more phases than one");
  const SimulatedMeter single("sdm120", {"--baud", "9600"});
  check_contains(run(program({"stream", "--device", "sdm630", single.port()})).err, "it says that it is an SDM120");
}

TEST_SUITE_END();

}  // namespace powermeter::test
