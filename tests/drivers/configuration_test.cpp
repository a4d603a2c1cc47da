#include "drivers/configuration/configuration.hpp"

#include "tests/support/checks.hpp"

namespace powermeter::test {

TEST_CASE("configuration: a file as people save it reads like a clean one") {
  std::string utf16 = "\xFF\xFE";
  for (const char letter :
       std::string_view("[r\xE4"
                        "ck]\r\ndevice=lmg450\r\nusb_serial=A#1\r\ncalibration=t.csv\r\nlines=0,2\r\n"))
    utf16 += {letter, '\0'};
  for (const std::string& text : std::vector<std::string>{
           "[räck]\ndevice = lmg450\nusb_serial = A#1\ncalibration = t.csv\nlines = 0,2\n",
           utf16,
           "[r\xE4"
           "ck]\rdevice=lmg450\rusb_serial=A#1\rcalibration=t.csv\rlines=0,2",
           "\xEF\xBB\xBFOur meters\n\n; the wall\n [ Räck ] # left\n\tDEVICE\t=\tLMG450 ; new\n\nUSB-Serial = 'A#1'\n"
           "# baud = 1\nLines = 0,2\ncalibration = \"t.csv\"\n",
       }) {
    const Configuration configuration("/site/meters.conf", text);
    REQUIRE(configuration.find("räck") != nullptr);
    Options options;
    apply_settings(configuration.find("räck")->settings, options);
    CHECK(options.device == "lmg450");
    CHECK(options.usb_serial == "A#1");
    CHECK(options.calibration == "/site/t.csv");
    CHECK(options.lines == "0,2");
  }
}

TEST_CASE("configuration: a fault is refused with its row") {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"[a]\n\ncalibraton = x", "conf, row 3: there is no key 'calibraton'; did you mean 'calibration'?"},
           {"[a]\nserial = x", "did you mean 'usb_serial'?"},
           {"[a]\nbaudrate = 1", "did you mean 'baud'?"},
           {"[a]\ncolour = red", "the keys are device, port"},
           {"device = lmg450", "row 1: 'device' must come after a meter's name"},
           {"[a]\nport: x", "row 2: 'port: x' is neither"},
           {"[a\nport = x", "row 1: '[a' is neither"},
           {"[a]\nport =", "row 2: 'port' has no value"},
           {"[a]\nport = x\nPort = y", "row 3: 'port' is also in row 2"},
           {"[a]\n[A]", "row 2: [A] is also in row 1"},
           {"[a]\nbaud = fast", "row 2: expected a baud rate"},
           {"[a]\ndevice = lmg", "row 2: there is no device 'lmg'"},
           {"line,name\n0,cpu\n", "is no configuration"},
       }) {
    check_contains(refusal_of([&text = text] { return Configuration("conf", text); }), message);
  }
}

TEST_CASE("configuration: an edit keeps the comments and the previous file") {
  const TempDir dir;
  const std::string before = "# ours\n[a]\nport = x # old\nbaud = 9600\n\n# theirs\n[b]\nport = y\n";
  Configuration configuration = Configuration::load(dir.write("conf", before));
  configuration.set("A", "lines", "1");
  configuration.remove("a", "baud");
  configuration.set("b", "port", "z");
  configuration.set("c", "port", "w");
  check_contains(refusal_of([&] { configuration.set("c", "port", "x\n[d]"); }), "cannot be written");
  configuration.save();
  CHECK(slurp(dir / "conf") == "# ours\n[a]\nport = x # old\nlines = 1\n\n# theirs\n[b]\nport = z\n\n[c]\nport = w\n");
  CHECK(slurp(dir / "conf.previous") == before);
}

}  // namespace powermeter::test
