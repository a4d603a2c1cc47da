#include <unistd.h>

#include <cmath>
#include <csignal>
#include <filesystem>
#include <fstream>

#include <fmt/core.h>

#include "drivers/base/host_clock.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/fake_system.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/simulated_meter.hpp"

namespace powermeter::test {
namespace {

/// Two sockets. Their total is 250 W, and the first one's counter wraps twice a second.
class TwoSockets : public FakeSystem {
 public:
  TwoSockets() {
    for (const Zone& zone : zones_) {
      root().write(zone.path() + "/energy_uj", "");
      root().write(zone.path() + "/name", zone.name + "\n");
      root().write(zone.path() + "/max_energy_range_uj", fmt::format("{:.0f}\n", 1e6 * zone.range));
    }
    count();
  }

  /// The counters move for as long as the program runs. `meanwhile` gets the seconds so far.
  Outcome run_counting(const Arguments& arguments, const std::function<void(double, Child&)>& meanwhile = {}) {
    Child child(program(arguments), in_use());
    for (const Nanos began = boot_time(); !child.has_ended(); sleep_seconds(0.0025)) {
      if (meanwhile) meanwhile(to_seconds(boot_time() - began), child);
      count();
    }
    return child.wait();
  }

  void count() {
    const double seconds = to_seconds(boot_time() - counted_);
    counted_ += from_seconds(seconds);
    for (Zone& zone : zones_) {
      zone.joules = std::fmod(zone.joules + load * zone.watts * seconds, zone.range);
      // In place and at one length, so that no reader finds it half written.
      std::fstream(root() / (zone.path() + "/energy_uj")) << fmt::format("{:015.0f}\n", 1e6 * zone.joules);
    }
  }

  void reset_second_package() {
    zones_[3].joules = 0;
    count();
  }

  double load = 1;

 private:
  struct Zone {
    std::string folder;
    std::string name;
    double watts;
    double range = 262143.328850;
    double joules = 1000;

    [[nodiscard]] std::string path() const { return "sys/class/powercap/" + folder; }
  };

  // A zone's number is not its socket's.
  std::vector<Zone> zones_{{"intel-rapl:a", "package-0", 100, 50},
                           {"intel-rapl:a:0", "core", 60},
                           {"intel-rapl:a:1", "dram", 20},
                           {"intel-rapl:0", "package-1", 120},
                           {"intel-rapl:0/intel-rapl:0:0", "dram", 10},
                           {"intel-rapl:1", "psys", 300},
                           {"intel-rapl-mmio:0", "package-0", 100}};
  Nanos counted_ = boot_time();
};

ChildOptions with_stand_in(const Arguments& environment = {}) {
  return {.environment = environment + Arguments{"LD_LIBRARY_PATH=" POWERMETER_NVML_FOLDER}};
}

void add_hwmon(const FakeSystem& system, int number, const std::map<std::string, std::string>& files) {
  for (const auto& [name, text] : files)
    system.root().write(fmt::format("sys/class/hwmon/hwmon{}/{}", number, name), text + "\n");
}

}  // namespace

TEST_SUITE_BEGIN("plain");

TEST_CASE("rapl: two sockets with overlapping zones and a counter that wraps") {
  TwoSockets system;
  const std::string log = system.root() / "run.csv";
  const Outcome outcome =
      system.run_counting({"run", "--device", "rapl", "--strict", "--json", "-", "-o", log, "--", "sleep", "3"});
  const JsonObject json = json_of(outcome);
  MESSAGE("off by ", 100 * (json.number("mean_watts") / 250 - 1), "%");
  CHECK(json.number("joules") == near(250 * json.number("seconds"), 0.005));
  CHECK(json.list("lines", "name") == Arguments{"package-0", "package-1", "dram-0", "dram-1", "package-0.core"});
  CHECK(json.text("lines/4/inside") == "package-0");
  CHECK(json.has("lines/0/chip_estimate"));
  check_contains(outcome.err, "the machine's own estimates");
  const JsonObject report = report_of({log});
  CHECK(report.number("sections/0/joules") == near(json.number("joules"), 1e-4));
  CHECK(report.has("lines/0/chip_estimate"));
}

TEST_CASE("rapl: a short run gets only its own joules") {
  TwoSockets system;
  const std::string busy = system.root() / "busy";
  const JsonObject json = json_of(system.run_counting(
      {"run", "--meter", "rapl", "--lines", "package-1", "--cycle", "0.8s", "--runs", "2", "--cooldown", "0.33s",
       "--json", "-", "-c", fmt::format("touch {0}; sleep 1; rm {0}", busy)},
      [&](double /*seconds*/, Child& /*child*/) { system.load = std::filesystem::exists(busy) ? 1 : 0.1; }));
  CHECK(json.number("mean_watts") == near(120, 0.01));
  CHECK(json.number("coverage") == 1);
}

TEST_CASE("rapl: a reset or a wrap that may be hidden gives no number") {
  TwoSockets system;
  const std::string log = system.root() / "log.csv";
  int step = 0;
  const Outcome outcome = system.run_counting({"stream", "--device", "rapl", "--duration", "4s", "-o", log},
                                              [&](double seconds, Child& child) {
                                                if (seconds < 1 + 0.75 * step) return;
                                                if (++step == 1) system.reset_second_package();
                                                if (step == 2 || step == 3) child.signal(step == 2 ? SIGSTOP : SIGCONT);
                                              });
  check_contains(outcome.err, "package-1 has no value: its counter was reset");
  check_contains(outcome.err, "package-0 has no value: its counter may have wrapped unseen");
  const Table table = Table::load(log);
  REQUIRE(table.header.starts_with("time,package-0_W,package-0.core_W,package-1_W"));
  for (const std::vector<double>& row : table.rows) {
    CHECK((std::isnan(row[1]) || row[1] == near(100, 0.05)));
    CHECK((std::isnan(row[3]) || row[3] == near(120, 0.05)));
  }
  // The other counters have missed nothing.
  CHECK(report_of({log, "--lines", "dram-0"}).number("coverage") == 1);
}

TEST_CASE("rapl: after a long pause a counter that went back or could have wrapped gives no number") {
  TwoSockets system;
  const std::string log = system.root() / "log.csv";
  int step = 0;
  const Outcome outcome = system.run_counting({"stream", "--device", "rapl", "--duration", "94s", "-o", log},
                                              [&](double seconds, Child& child) {
                                                if (seconds < 1 || step++ > 0) return;
                                                child.signal(SIGSTOP);
                                                sleep_seconds(90);
                                                system.count();
                                                system.reset_second_package();
                                                child.signal(SIGCONT);
                                              });
  check_contains(outcome.err, "package-1 has no value: its counter was reset");
  CHECK(report_of({log, "--lines", "package-1"}).number("peak_watts") < 130);
  CHECK(report_of({log, "--lines", "dram-0"}).number("coverage") < 0.1);
}

TEST_CASE("rapl: a counter that would wrap within the cycle is read sooner") {
  TwoSockets system;
  const JsonObject json =
      json_of(system.run_counting({"run", "--device", "rapl", "--cycle", "1s", "--json", "-", "--", "sleep", "3"}));
  CHECK(json.number("lines/0/mean_watts") == near(100, 0.005));
  CHECK(json.number("coverage") == 1);
}

TEST_CASE("rapl: counters that never move are no zero watts") {
  const Outcome outcome = TwoSockets().run({"run", "--device", "rapl", "--strict", "--", "sleep", "3"});
  CHECK(outcome.status == 3);
  check_contains(outcome.err, "the counters have never moved");
  check_contains(TwoSockets().run({"run", "rapl", "--", "true"}).err, "--device rapl");
}

TEST_CASE("rapl: it lies inside a mains meter unless the configuration says otherwise") {
  const SimulatedMeter wall("lmg95", {"--load", "constant:400", "--noise", "0"});
  TwoSockets system;
  const std::string section = fmt::format("[socket]\ndevice = lmg95\nport = {}\n", wall.port());
  system.root().write(FakeSystem::config_name, section);
  const Arguments both{"run", "--meter", "socket", "--meter", "rapl", "--json", "-"};
  const Outcome outcome = system.run_counting(both + Arguments{"-o", system.root() / "run.csv", "--", "sleep", "1.5"});
  const JsonObject json = json_of(outcome);
  CHECK(json.number("mean_watts") == near(400));
  CHECK(json.number("meters/1/share") == near(0.625, 0.005));
  CHECK_FALSE(json.has("lines/0/chip_estimate"));
  check_contains(outcome.err, "Share of rapl");
  CHECK(report_of({system.root() / "run.socket.csv", system.root() / "run.rapl.csv"}).number("sections/0/mean_watts") ==
        near(400));
  CHECK(report_of({system.root() / "run.socket.csv", system.root() / "run.rapl.csv", "--apart"})
            .number("sections/0/mean_watts") == near(650, 0.005));

  system.root().write(FakeSystem::config_name, section + "[rapl]\napart = true\n");
  CHECK(json_of(system.run_counting(both + Arguments{"--", "sleep", "1.5"})).number("mean_watts") == near(650, 0.005));
}

TEST_CASE("rapl: every command takes it") {
  TwoSockets system;
  check_contains(system.run({"list"}).out, "package-0, package-0.core, package-1, dram-0, dram-1");
  check_contains(system.run({"doctor"}).out, "--device rapl reads package-0");
  check_contains(system.run_counting({"doctor", "--device", "rapl"}).out, "dram-1 reads 10.0 W");
  CHECK(json_of(system.run_counting({"bench", "--meter", "rapl", "--duration", "1s", "--json", "-"}))
            .number("results/0/frames_per_second") == near(10, 0.05));
  const std::string capture = system.root() / "capture";
  const Outcome live = system.run_counting(
      {"stream", "--device", "rapl", "--lines", "psys,package-0", "--count", "3", "--capture", capture});
  CHECK(Table::parse(live.out).rows.at(2).at(2) == near(300, 0.05));
  CHECK(run(program({"stream", capture})).out == live.out);
  check_contains(system.run({"stream", "--device", "rapl", "/dev/null"}).err, "leave the port out");
  check_contains(system.run({"stream", "--device", "rapl", "--lines", "core"}).err, "there are 'package-0', ");
}

TEST_CASE("rapl: no permission and no sensor are errors with their remedies") {
  const TwoSockets system;
  std::filesystem::permissions(system.root() / "sys/class/powercap/intel-rapl:a:1/energy_uj",
                               std::filesystem::perms::none);
  std::filesystem::remove_all(system.root() / "sys/class/powercap/intel-rapl-mmio:0");
  const Arguments as_user =
      ::geteuid() == 0 ? Arguments{"setpriv", "--bounding-set=-all", "--inh-caps=-all"} : Arguments{};
  const Outcome refused = run(as_user + program({"stream", "--device", "rapl"}), system.in_use());
  CHECK(refused.status == 1);
  CHECK(refused.out.empty());
  check_contains(refused.err, "sudo chmod a+r /sys/class/powercap/intel-rapl:*/energy_uj");
  check_contains(run(as_user + program({"doctor"}), system.in_use()).out, "to fix: until the next boot");

  const FakeSystem empty;
  check_contains(empty.run({"run", "--device", "rapl", "--", "true"}).err,
                 "this machine has no RAPL counters; virtual machines");
  check_contains(empty.run({"stream", "--meter", "hwmon"}).err, "this machine has no hwmon sensor");
}

TEST_CASE("rapl: perf events stand in for powercap in real time") {
  // The kernel's own clock event, whose nanoseconds pass for 50 W.
  const FakeSystem system;
  for (const auto& [name, text] : {std::pair{"type", "1"},
                                   {"cpumask", "0"},
                                   {"events/energy-pkg", "event=0x00"},
                                   {"events/energy-pkg.scale", "5e-8"}})
    system.root().write(std::string("sys/bus/event_source/devices/power/") + name, text);
  const Outcome outcome = system.run({"run", "--device", "rapl", "--json", "-", "--", "sleep", "1"});
  if (contains(outcome.err, "perf events; ") || contains(outcome.err, "no RAPL counters")) {
    MESSAGE("SKIPPED: this kernel gives us no perf events");
    return;
  }
  CHECK(json_of(outcome).number("mean_watts") == near(50, 0.05));
}

TEST_CASE("hwmon: its lines are named so that none counts twice") {
  const auto names_and_watts = [](const FakeSystem& system) {
    const JsonObject json = json_of(system.run({"run", "--device", "hwmon", "--json", "-", "--", "sleep", "1"}));
    return json.list("lines", "name") + Arguments{fmt::format("{:g}", json.number("mean_watts"))};
  };
  const FakeSystem system;
  add_hwmon(system, 0, {{"name", "coretemp"}, {"temp1_input", "40000"}});
  add_hwmon(system, 1, {{"name", "amdgpu"}, {"power1_average", "80000000"}});
  add_hwmon(system, 2, {{"name", "ina226"}, {"power1_input", "2500000"}, {"in0_input", "5"}});
  add_hwmon(system, 3, {{"name", "BAT0"}, {"power1_input", "9000000"}});
  CHECK(names_and_watts(system) == Arguments{"amdgpu", "ina226", "82.5"});
  add_hwmon(system, 4, {{"name", "power_meter"}, {"device/power1_average", "300000000"}});
  CHECK(names_and_watts(system) ==
        Arguments{"power_meter", "power_meter.amdgpu", "power_meter.ina226", "power_meter.BAT0", "300"});

  const FakeSystem grace;
  for (int number = 0; const char* const part : {"Module", "Grace", "CPU", "SysIO"}) {
    add_hwmon(grace, number,
              {{"name", "power_meter"},
               {"device/power1_oem_info", part + std::string(" Power Socket 0")},
               {"device/power1_average", std::to_string(400'000'000 >> number)}});
    ++number;
  }
  CHECK(names_and_watts(grace) ==
        Arguments{"module0", "module0.grace", "module0.grace.cpu", "module0.grace.sysio", "400"});
  const Outcome summed =
      grace.run({"stream", "--device", "hwmon", "--lines", "module0,module0.grace.cpu", "--sum", "--count", "1"});
  CHECK(Table::parse(summed.out).rows.at(0).back() == 400);

  const FakeSystem jetson;
  add_hwmon(jetson, 0,
            {{"name", "ina3221"},
             {"in1_label", "VDD_IN"},
             {"in1_input", "5000"},
             {"curr1_input", "1200"},
             {"in2_label", "3V3"},
             {"in2_input", "5000"},
             {"curr2_input", "300"},
             {"in4_input", "6"},
             {"curr4_input", "1500"}});
  CHECK(names_and_watts(jetson) == Arguments{"VDD_IN", "VDD_IN._3V3", "6"});
  add_hwmon(jetson, 0, {{"in1_label", "VIN_SYS_5V0"}, {"in2_label", "VDDQ_VDD2_1V8AO"}});
  CHECK(names_and_watts(jetson).back() == "6");
}

TEST_CASE("hwmon: a sensor that fails from the start or is read late is told of") {
  const FakeSystem system;
  add_hwmon(system, 0, {{"name", "amdgpu"}, {"power1_average", "80000000"}});
  add_hwmon(system, 1, {{"name", "amdgpu"}, {"power1_average", ""}});
  const Outcome outcome = system.run({"run", "--device", "hwmon", "--strict", "--", "sleep", "1"});
  CHECK(outcome.status == 3);
  check_contains(outcome.err, "amdgpu-1 has no value");

  Child paused(program({"stream", "--device", "hwmon", "--lines", "0", "--duration", "4s", "--strict"}),
               system.in_use());
  sleep_seconds(1);
  paused.signal(SIGSTOP);
  sleep_seconds(2);
  paused.signal(SIGCONT);
  CHECK(paused.wait().status == 3);
}

TEST_CASE("nvml: a counter is used where there is one and a lost GPU is told") {
  const Arguments command = program({"run", "--device", "nvml", "--json", "-", "--", "sleep", "5"});
  const JsonObject json = json_of(run(command, with_stand_in()));
  CHECK(json.number("lines/0/mean_watts") == near(250, 0.001));
  CHECK(json.number("mean_watts") == near(320, 0.001));
  CHECK(json.number("coverage") == 1);
  CHECK(json.text("method/meters/0/settings/gpu1") == "Made-up GPU, GPU-1");

  const Outcome lost = run(command, with_stand_in({"NVML_LOST=3"}));
  check_contains(lost.err, "gpu0 has no value: the GPU is lost");
  CHECK(json_of(lost).number("lines/0/coverage") < 0.6);
  CHECK(json_of(lost).number("lines/1/coverage") == 1);
  check_contains(run(command, with_stand_in({"NVML_INIT=18"})).err, "different versions");
}

TEST_CASE("nvml: it adds to RAPL") {
  TwoSockets system;
  system.environment = with_stand_in().environment;
  const JsonObject json =
      json_of(system.run_counting({"run", "--meter", "rapl", "--meter", "nvml", "--json", "-", "--", "sleep", "2"}));
  CHECK(json.number("mean_watts") == near(570, 0.005));
}

TEST_SUITE_END();

}  // namespace powermeter::test
