#include "firmware_sim/model.hpp"

#include "drivers/base/file.hpp"
#include "tests/support/checks.hpp"

namespace powermeter::test {
namespace {

using namespace std::string_literals;

std::unique_ptr<sim::Model> make(std::string_view name, sim::Load load,
                                 std::map<std::string, std::string> options = {}) {
  const sim::ModelType& type = sim::find_model_type(name);
  for (const sim::ModelOption& option : type.options) options.emplace(option.name, option.default_value);
  return type.make({.baud = type.baud, .noise = 0, .load = std::move(load), .options = std::move(options)});
}

/// What the meter sends from a command until a later time.
std::string answer(sim::Model& model, std::string_view command, double from_seconds, double to_seconds) {
  for (const std::uint8_t byte : as_bytes(command)) model.receive(byte, from_seconds);
  model.run_until(to_seconds);
  std::vector<std::uint8_t> bytes;
  model.uart().take(to_seconds, bytes);
  return std::string(as_text(bytes));
}

}  // namespace

TEST_CASE("sim: a load has exactly its energy") {
  std::vector<double> watts(2);
  const sim::Load square = sim::Load::square(50, 80, 2);
  square.mean_watts(0.5, 1.25, watts);
  CHECK(watts[1] == doctest::Approx(60));
  square.mean_watts(101, 111, watts);
  CHECK(watts[0] == doctest::Approx(65));
}

TEST_CASE("sim: the Ardupower obeys its mask and fills the line") {
  const auto sensors = make("ardupower", sim::Load::constant(0))->sensors();
  const auto watts_at = [&](std::size_t line, double count) {
    return (count - sensors[line].zero_count) / sensors[line].counts_per_ampere * sensors[line].volts;
  };
  const auto board = make("ardupower", sim::Load({{1, {watts_at(0, 700), 0, watts_at(2, 300)}}, {1, {0}}}));
  CHECK(answer(*board, "", 0, 1).empty());
  const std::string bytes = answer(*board, "\x00\x05"s, 1, 2);
  CHECK(bytes.size() == 11764);
  CHECK(bytes.starts_with("\xBC\x2C\x2A\xBC\x2C\x2A"));
  CHECK(answer(*board, "\x00\x00"s, 2, 3).size() <= 3);
}

TEST_CASE("sim: the LMG needs the short language and sends a frame a cycle") {
  const auto meter = make("lmg450", sim::Load::constant(1), {{"eos", "crlf"}});
  CHECK(answer(*meter, "CONT ON\n:SYST:ERR:ALL?\n", 0, 1).starts_with("-100,"));
  CHECK(answer(*meter, ":SYST:LANG SHORT\nFRMT PACKED\n*OPC?\n", 1, 2) == "#5000011\r\n");
  const std::string frame = "#500008\x00\x00\x80\x3F\x00\x00\x80\x3F\r\n"s;
  CHECK(answer(*meter, "ACTN;P1?;P4?\nCONT ON\n", 2, 3.1) == frame + frame);
  CHECK(meter->state() == "streaming, packed, remote");
}

}  // namespace powermeter::test
