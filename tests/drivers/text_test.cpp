#include <unistd.h>

#include <fmt/core.h>

#include "drivers/make_setup.hpp"
#include "drivers/transport/pseudo_terminal.hpp"
#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/pipeline_run.hpp"
#include "tests/support/simulated_meter.hpp"

namespace powermeter::test {
namespace {

struct TextRead {
  std::vector<double> watts;
  std::uint64_t lost = 0;
};

TextRead read_text(const std::string& fields, std::string_view printed) {
  const Setup setup = setup_from_options({.device = "text", .device_options = {{"fields", fields}}}, {}, {});
  PipelineRun run(setup, 1.0);
  sim::Random random(printed.size());
  run.feed(printed, [&] { return 1 + random.below(40); });
  for (double& value : run.values) value = std::round(value * 1e9) / 1e9;
  return {run.values, run.pipeline.totals().frames_lost};
}

std::string thrice(const std::string& reading) {
  return "Sketch 2.1 starts\r\nFound 1 device\r\n" + reading + reading + reading;
}

std::string refusal_of_text(const std::string& fields, const std::string& printed) {
  const TempDir dir;
  const Outcome outcome = run(program({"stream", "--device", "text", dir.write("sketch.txt", printed)}) +
                              (fields.empty() ? Arguments{} : Arguments{"--fields", fields}));
  CHECK(outcome.status == 2);
  CHECK(outcome.out.empty());
  return outcome.err;
}

constexpr const char* labelled =
    "Bus Voltage:   12.00 V\r\nShunt Voltage: 5.10 mV\r\nLoad Voltage:  12.01 V\r\nCurrent:       51.00 mA\r\nPower:   "
    "      612.00 mW\r\n\r\n";
constexpr const char* bracketed =
    "Shunt Voltage [mV]: 5.10\nBus Voltage [V]: 12.00\nCurrent[mA]: 51.00\nBus Power [mW]: 612.00\nAll fine\n\n";
constexpr const char* tabbed = "\nBUS\tSHUNT\tCURRENT\tPOWER\n12.000\t5.100\t51.000\t612.000\n";
constexpr const char* sensor_row = "1 64 INA226 12.0000V 5.1000mV 51.0000mA 612.0000mW\n";

}  // namespace

TEST_CASE("text: every shape gives its watts") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"Power=mW", labelled},
      {"current=mA, Bus Voltage:=V", labelled},
      {"Power=mW", bracketed},
      {"Bus Power [mW]=mW", bracketed},
      {"Bus Voltage=V,Current=mA", bracketed},
      {"-,-,-,mW", tabbed},
      {"V,-,mA,-", tabbed},
      {"-,-,-,-,-,mW", sensor_row},
      {"1,-,V,-,mA,-", sensor_row},
      {"uW", "612000\n"},
      {"kW", "6.12e-4\n"},
      {"V,A", "12,0.051\n"},
      {"p=W", "{\"t\":17,\"p\":0.612}\n"},
      {"V=V,A=A", "V 12.0 A 0.051\n"},
      {"Leistung=\u00B5W", "Temp: 25 C Leistung: 612000 \u00B5W\n"},
      {"Power=mW", "Max Power: 900 mW\nPower: 612 mW\n"},
      {"Power=W", "Power: 0.612 Watts\n"},
      {"bus_volts=V,bus_amps=A", "bus_volts=12 bus_amps=0.051\n"},
      {"Bus Volts=V,Bus Amps=A", "Bus Volts: 12\nBus Amps: 0.051\n"},
      {"Volts=V,Amps=A", "Volts 12 Amps 0.051\n"},
      {"power=mW", "power_mW=612;n=7\n"}};
  for (const auto& one : cases) {
    INFO(one.first, " on ", one.second);
    const TextRead read = read_text(one.first, thrice(one.second));
    CHECK(read.watts == std::vector{0.612, 0.612, 0.612});
    CHECK(read.lost == 0);
  }
}

TEST_CASE("text: fields make lines") {
  CHECK(read_text("V,A,cpu:mW,-", "v a p t\n12 2 500 7\n").watts == std::vector{24, 0.5});
  CHECK(read_text("V,cpu:A,gpu:A", "v a b\n12 2 3\n").watts == std::vector<double>{24, 36});
  CHECK(read_text("V,A,W", "v a w\n12 2 23\n").watts == std::vector<double>{23});
  CHECK(read_text("1,a:W;2,b:W", "1 3\n3 9\n2 4\n1 5\n2 6\n").watts == std::vector<double>{3, 4, 5, 6});
  for (const char* const fields : {"V", "mV,-", "-", "MW", "W,P=W", "=W", "W;W", "W,,W"})
    check_contains(refusal_of([&] { read_text(fields, ""); }), "--fields: ");
}

TEST_CASE("text: a first partial line gives no row") {
  CHECK(read_text("W,-", "2.5,1\n12.5,2\n12.5,3\n").watts == std::vector{12.5, 12.5});
  const std::string whole = thrice(labelled);
  for (std::size_t cut = 0; cut < whole.size() / 2; ++cut) {
    const TextRead read = read_text("Bus Voltage=V,Current=mA", whole.substr(cut));
    CHECK(read.watts == std::vector(std::max<std::size_t>(read.watts.size(), 1), 0.612));
    CHECK(read.lost == 0);
  }
}

TEST_CASE("text: a reading that does not fit is one counted gap") {
  for (const std::string& bad :
       {std::string("1,2"), std::string("1,2,3,4"), std::string("1,nan,3"), std::string("1,ovf,3"),
        std::string("1,2x5,3"), std::string("1,61200,3"), std::string("1,612.00V,3"), std::string("1,6\x01,3"),
        std::string(5000, '1'), "1,612.00,3" + std::string(20000, ' ')}) {
    INFO(bad.substr(0, 20));
    const TextRead read = read_text("-,mW,-", "1,612.00,3\n1,612.00,3\n" + bad + "\nSensor reset\n1,612.00,3\n");
    CHECK(read.watts == std::vector{0.612, 0.612, 0.612});
    CHECK(read.lost == 1);
  }
  for (const char* const bad : {"V: 12.00\n\n", "A: 1.00\n\n", "V: 12.00\nA: oops\n\n", "V: nan\nA: 1.00\n\n",
                                "V: 12,5\nA: 1.00\n\n", "V: 12.00\n"}) {
    INFO(std::string(bad));
    const TextRead read = read_text("V=V,A=A", fmt::format("V: 5.00\nA: 2.00\n\n{}V: 5.00\nA: 3.00\n\n", bad));
    CHECK(read.watts == std::vector<double>{10, 15});
    CHECK(read.lost == 1);
  }
}

TEST_CASE("text: after a damaged line the readings are not joined crosswise") {
  for (const char* const bad : {"A: 9.00\n", "X 7.00\nA: 9.00\n", "V: nan\nA: 9.00\n", "V:\x01\nA: 9.00\n"}) {
    INFO(std::string(bad));
    const TextRead read =
        read_text("A=A,V=V", fmt::format("V: 5.00\nA: 2.00\n{}V: 6.00\nA: 3.00\nV: 7.00\nA: 4.00\n", bad));
    CHECK(read.watts == std::vector<double>{10, 18, 28});
    CHECK(read.lost == 1);
  }
}

TEST_CASE("text: several sensors under one label are not taken for one") {
  for (const char* const reading :
       {"Sensor 1 Power: 612.0 mW\nSensor 2 Power: 80.0 mW\n", "Channel 1\nPower: 612 mW\nChannel 2\nPower: 80 mW\n",
        "900 Sensor 1 Power: 612 mW\n905 Sensor 2 Power: 80 mW\n"})
    check_contains(refusal_of_text("Power=mW", thrice(reading)), "come after 1, 2 in turn");
  check_contains(refusal_of_text("Power=mW", thrice("CPU\nPower: 612 mW\nDisk\nPower: 80 mW\n\n")),
                 "after CPU, Disk in turn");
  check_contains(refusal_of_text("-,-,mW", thrice("900,1,612\n905,2,80\n")), "after 1, 2 in turn");
  check_contains(refusal_of_text("P=mW", thrice("P: 612 mW P: 80 mW\n")), "comes twice in a line");
  CHECK(read_text("P=W", "t=1 P=5\nt=2 P=6\nt=3 P=5\nt=4 P=6\nt=5 P=5\n").watts == std::vector<double>{5, 6, 5, 6, 5});
}

TEST_CASE("text: what is ambiguous is refused and no unit is guessed") {
  check_contains(refusal_of_text("", thrice(labelled)), "try --fields 'Power=mW'");
  check_contains(refusal_of_text("", thrice(sensor_row)), "try --fields '-,-,-,-,-,mW'");
  check_contains(refusal_of_text("", thrice(tabbed)), "'12.000 5.100 51.000 612.000', with no unit of power");
  check_contains(refusal_of_text("", thrice("CPU Power: 5 W\nDisk Power: 80 mW\n")), "'CPU Power=W,Disk Power=mW'");
  check_contains(refusal_of_text("", thrice("Bus Voltage: 5 V\nShunt Voltage: 1 mV\nCurrent: 9 mA\n")),
                 "'Bus Voltage=V,Current=mA'");
  check_contains(refusal_of_text("", thrice("600,5.02,122.0,612.0\n")), "give --fields -,-,-,mW");
  check_contains(refusal_of_text("Power=mW", thrice("Power: 612 Watt\n")), "it prints 612 Watt where");
  check_contains(refusal_of_text("Power=W", thrice("Power: 612 Milliwatts\n")), "it prints 612 Milliwatts where");
  check_contains(refusal_of_text("Watts=mW", thrice(labelled)), "the label 'Watts' never appears");
  check_contains(refusal_of_text("Power=W", thrice(labelled)), "it prints 612 mW where --fields says W");
  check_contains(refusal_of_text("Power=W", thrice(bracketed)), "it prints 612 mW where --fields says W");
  check_contains(refusal_of_text("Voltage=V,Current=mA", thrice(labelled)), "choose by the whole label");
  check_contains(refusal_of_text("mW", thrice(labelled)), "choose by the whole label");
  check_contains(refusal_of_text("-,mW", thrice(tabbed)), "no line has 2 numbers");
  check_contains(refusal_of_text("P=W", thrice("P: 1,5\n")), "decimal point");
  check_contains(refusal_of_text("", thrice("P: 612,50 mW\n")), "may have a comma for a decimal point");
  check_contains(refusal_of_text("-,mW", thrice("1 5.0\n2 7.0\n")), "its readings come after 1, 2 in turn");
}

TEST_SUITE_BEGIN("live");

TEST_CASE("text: each shape of the model is read from a port") {
  const std::vector<std::pair<std::string, std::string>> cases{{"labels", "Power=mW"},
                                                               {"brackets", "Power=mW"},
                                                               {"columns", "V,-,mA,-"},
                                                               {"rows", "-,-,-,-,-,mW"},
                                                               {"two-rows", "1,-,-,-,-,a:mW;2,-,-,-,-,b:mW"}};
  for (const auto& one : cases) {
    INFO(one.first);
    SimulatedMeter meter("text", {"--shape", one.first, "--load", "constant:0.612", "--noise", "0", "--baud", "9600",
                                  "--interval", "200ms", "--boot-delay", "1.6s"});
    const Outcome outcome = run(program({"stream", "--device", "text", meter.port(), "--baud", "9600", "--fields",
                                         one.second, "--count", "30", "--strict"}));
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    for (const std::vector<double>& row : Table::parse(outcome.out).rows) CHECK(row.back() == 0.612);
    CHECK(meter.final_state() == "printing");
  }
}

TEST_CASE("text: any pace is measured and gives no false gap" * doctest::test_suite("plain")) {
  for (const double seconds : {0.003, 0.02, 1.0, 10.0}) {
    const std::string interval = fmt::format("{}s", seconds);
    INFO(interval);
    SimulatedMeter meter("text", {"--shape", "columns", "--interval", interval, "--noise", "50", "--lump", "16ms"});
    const Outcome outcome =
        run(program({"stream", "--device", "text", meter.port(), "--fields", "-,-,-,mW", "--count",
                     seconds < 1 ? "900" : "6", "--strict", "-o", meter.log(), "--cycle", interval}));
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    const Match match = Match::of(Table::load(meter.log()), meter.truth(), 0.025);
    CHECK(match.wrong_row_times.size() == 0);
    CHECK(match.frames_skipped() == 0);
    CHECK(load_events(meter.events(), "start").at(0).number("period_seconds") == near(seconds, 0.15));
  }
}

TEST_CASE("text: a slow sketch may begin its rows with a counter or its clock") {
  for (const int step : {1, 1000}) {
    CAPTURE(step);
    const PseudoTerminal terminal = PseudoTerminal::create(115200);
    Child child(program({"stream", "--device", "text", terminal.path, "--fields", "-,W", "--count", "20", "--strict"}));
    for (int row = 0; row < 60 && !child.has_ended(); ++row, sleep_seconds(1)) {
      const std::string printed = fmt::format("{},10\r\n", row * step);
      REQUIRE(::write(terminal.master.get(), printed.data(), printed.size()) == std::ssize(printed));
    }
    const Outcome outcome = child.wait();
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    CHECK(Table::parse(outcome.out).rows.size() == 20);
  }
}

TEST_CASE("text: a port with no fields or a wrong label says what it prints") {
  const SimulatedMeter meter("text");
  const Arguments stream = program({"stream", "--device", "text", meter.port()});
  const Outcome unasked = Child(stream).wait(std::chrono::seconds(3));
  CHECK(unasked.status == 2);
  check_contains(unasked.err, "'Bus Voltage:   12.00 V'");
  check_contains(unasked.err, "try --fields 'Power=mW'");
  check_contains(Child(stream + Arguments{"--fields", "Watts=W"}).wait(std::chrono::seconds(8)).err,
                 "the label 'Watts' never appears");
}

TEST_SUITE_END();

}  // namespace powermeter::test
