#include "drivers/configuration/pmlib_settings.hpp"

#include <fmt/format.h>

#include "drivers/calibration/lines.hpp"
#include "tests/support/checks.hpp"

namespace powermeter::test {

TEST_CASE("pmlib: settings.py is read as text and what needs running is skipped") {
  const PmlibSettings settings = parse_pmlib_settings(R"py(from daemon.devices import *
RAIL = 12
# old = ArduPowerDevice(name="Old", url="/dev/ttyACM9", max_frequency=100)
'''
older = ArduPowerDevice(name="Older", url="/dev/ttyACM8")
'''
a = ArduPowerDevice(name="Board #1", computer=Computer(name="n", ip="x"),
                    url="file://dev/ttyACM0", max_frequency=100)  # in use
a.add_line(number= 1, name='it\'s "cpu",12v', voltage= RAIL, description="", slope=70., offset=1.935e2,)
a.add_line(number=2, name="computed", voltage=5, slope=2*35, offset=190)
a.add_line(number=3, name="flat", voltage=5, slope=0, offset=190)
a.add_line(number=4, name="twice", voltage=5, slope=70, offset=190)
a.add_line(number=4, name="twice", voltage=5, slope=71, offset=190)
RAIL += 1
a.add_line(number=5, name="changed", voltage=RAIL, slope=70, offset=190)
for i in range(6, 8):
    a.add_line(number=7, name="looped", voltage=5, slope=70, offset=190)
w = WattsUpDevice(name="Plug", computer=node, url="/dev/ttyUSB0", max_frequency=1)
a = LMG450Device(name="Rack", url="/dev/ttyUSB1", max_frequency=20)
a.add_line(number=0, name="Outlet %d" % 1, computer=node, voltage=220, description="")
p = PDUDevice(name="Strip", url="/dev/ttyUSB2")
)py",
                                                      "settings.py");
  REQUIRE(settings.meters.size() == 3);
  CHECK(settings.meters[0].name == "Board #1");
  CHECK(settings.meters[0].port == "/dev/ttyACM0");
  CHECK(format_calibration(settings.meters[0].table, *settings.meters[0].device) ==
        "line,name,voltage,slope,offset_counts\n1,\"it's \"\"cpu\"\",12v\",12,70,193.5\n");
  CHECK(settings.meters[1].device->name == "wattsup");
  CHECK(format_calibration(settings.meters[2].table, *settings.meters[2].device) == "line,name\n0,Outlet 1\n");

  const std::string skipped = fmt::format("{}", fmt::join(settings.skipped, "\n"));
  CHECK(settings.skipped.size() == 7);
  for (const char* part :
       {"row 10: its slope", "row 11: the slope", "row 12: line 4", "row 13: line 4", "row 15: its voltage",
        "row 17: add_line stands in a loop", "row 21: 'Strip' is of the type PDU"}) {
    check_contains(skipped, part);
  }
}

TEST_CASE("pmlib: a value that the file changes later is not taken for known") {
  const PmlibSettings settings = parse_pmlib_settings(
      "a = ArduPowerDevice(name='b', url='/dev/x')\nV = 12\nfor V in [5]: pass\n"
      "a.add_line(number=0, voltage=V, slope=70, offset=190)\na.lines[1].slope = 70\n",
      "settings.py");
  CHECK(settings.meters.at(0).table.empty());
  CHECK(settings.skipped.size() == 2);
}

TEST_CASE("pmlib: settings.json keeps lines whose names repeat") {
  const PmlibSettings settings = parse_pmlib_settings(R"(// ours
      {"computers": {"n": {"ip": "x"}}, "devices": {
      "Big": {"type": "LMG500", "url": "/dev/ttyUSB0"},
      "Board": {"lines": {"cpu": {"number": 3, "voltage": 12, "slope": 70, "offset": 193.5},
                          "cpu": {"number": 0, "voltage": "3.3", "slope": 68, "offset": 190}},
                "type": "ArduPower", "url": "file:///dev/ttyACM0", "max_freq": 100}}})",
                                                      "settings.json");
  REQUIRE(settings.meters.size() == 2);
  CHECK(settings.meters[0].device->name == "lmg500");
  CHECK(settings.meters[1].port == "/dev/ttyACM0");
  CHECK(format_calibration(settings.meters[1].table, *settings.meters[1].device) ==
        "line,name,voltage,slope,offset_counts\n0,cpu,3.3,68,190\n3,cpu,12,70,193.5\n");
}

TEST_CASE("pmlib: a file that is not well formed is refused") {
  check_contains(refusal_of([] { parse_pmlib_settings("a = 1\nb = 'open\n", "s.py"); }),
                 "s.py, row 2: a string is never closed");
  check_contains(refusal_of([] { parse_pmlib_settings("\na = f(1,\n", "s.py"); }),
                 "s.py, row 2: a bracket is never closed");
  check_contains(refusal_of([] { parse_pmlib_settings("{\"devices\": ", "s.json"); }), "s.json is not valid JSON");
}

}  // namespace powermeter::test
