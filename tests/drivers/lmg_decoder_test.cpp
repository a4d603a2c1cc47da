#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/pipeline_run.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::test {
namespace {

using Watts = std::array<float, 4>;

/// A believable reading, most of whose lower bytes are `#`, LF or CR.
float awkward_watts(sim::Random& random) {
  std::uint32_t bits = 0x42 + static_cast<std::uint32_t>(random.below(2));
  for (int byte = 0; byte < 3; ++byte) {
    bits = bits << 8U | std::array<std::uint8_t, 4>{'#', '\n', '\r', random.byte()}[random.below(4)];
  }
  return std::bit_cast<float>(bits);
}

std::string frame_of(std::string_view payload, std::string_view terminator = "\n") {
  return std::string("#500016").append(payload).append(terminator);
}

}  // namespace

TEST_CASE("lmg decoder: cases") {
  struct Case {
    const char* name;
    std::string wire;
    std::size_t frames;
    std::uint64_t discarded;
  };
  const std::string one = lmg_frame(Watts{1, 2, 3, 4});
  const std::string one_crlf = lmg_frame(Watts{1, 2, 3, 4}, "\r\n");
  const std::string payload = one.substr(7, 16);
  const std::string line_feeds = frame_of(std::string(16, '\n'));
  const std::string returns = frame_of(std::string(16, '\r'));
  const std::string nested = frame_of("#500016\n#500016\n");
  for (const Case& test : std::vector<Case>{
           {"LF", one + one, 2, 0},
           {"CR LF", one_crlf + one_crlf, 2, 0},
           {"an echo before the first frame is no loss", "ACTN;P1?\nCONT ON\n" + one, 1, 0},
           {"two blocks", "#500006" + payload.substr(0, 6) + "#210" + payload.substr(6) + "\n" + one, 2, 0},
           {"payloads of LF", line_feeds + line_feeds + one, 3, 0},
           {"payloads of CR", returns + returns + one, 3, 0},
           {"payloads that hold a header", nested + nested + one + nested, 4, 0},
           {"a wrong length", one + "#500012" + payload.substr(4) + "\n" + one, 2, 20},
           {"a wrong terminator", one + frame_of(payload, "x") + one, 2, 24},
           {"noise between frames", one + "\n#5\n" + one, 2, 4},
           {"a cut frame that runs on to an LF in the next", one + one.substr(0, 12) + line_feeds + one, 3, 12},
           {"a CR LF frame that lost a byte", one_crlf + frame_of(payload.substr(1), "\r\n") + one_crlf, 2, 24},
           {"the same, first of all", frame_of(payload.substr(1), "\r\n") + one_crlf, 1, 24},
           {"an added byte pushes an LF into place", one + frame_of(std::string(17, '\n')) + one, 2, 25},
           {"a frame cut short by the end of a file", one + one.substr(0, 20), 1, 20},
       }) {
    for (const std::size_t read_size : {1U, 5U, 1000U}) {
      INFO(std::string(test.name), ", in reads of ", read_size);
      PipelineRun run(setup_of("lmg450", 4), 1.0);
      run.feed(test.wire, [&] { return read_size; });
      CHECK(run.times.size() == test.frames);
      CHECK(run.pipeline.totals().bytes_discarded == test.discarded);
    }
  }
}

TEST_CASE("lmg decoder: the marks for no value and overflow are missing values") {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  PipelineRun run(setup_of("lmg450", 4), 1.0);
  run.feed(
      lmg_frame(Watts{9.91e37F, 9.9e37F, -9.9e37F, std::nanf("")}) + lmg_frame(Watts{infinity, -infinity, -0.5F, 0}),
      [] { return 100; });
  REQUIRE(run.values.size() == 8);
  for (std::size_t cell = 0; cell < 6; ++cell) CHECK(std::isnan(run.values[cell]));
  CHECK(run.values[6] == -0.5);
  CHECK(run.values[7] == 0);
}

TEST_CASE("lmg decoder: faults give no wrong row and cost no undamaged frame") {
  for (const std::string_view terminator : {"\n", "\r\n"}) {
    sim::Random random(terminator.size());
    std::string wire;
    std::vector<double> undamaged;
    for (int frame = 0; frame < sweep(200000); ++frame) {
      Watts watts{};
      for (float& value : watts) value = awkward_watts(random);
      std::string bytes = lmg_frame(watts, terminator);
      if (frame % 100 != 50) {
        undamaged.insert(undamaged.end(), watts.begin(), watts.end());
      } else if (const std::size_t kind = random.below(3); kind == 0) {
        bytes.erase(random.below(23), 1);
      } else if (kind == 1) {
        bytes.insert(2 + random.below(21), 1, static_cast<char>(random.byte()));
      } else {
        bytes.resize(1 + random.below(22));
      }
      wire += bytes;
    }
    for (const std::size_t longest_read : {64U, 60000U}) {
      INFO("a terminator of ", terminator.size(), ", in reads of up to ", longest_read);
      PipelineRun run(setup_of("lmg450", 4), 1.0);
      run.feed(wire, [&] { return 1 + random.below(longest_read); });
      CHECK(run.values.size() == undamaged.size());
      CHECK(run.values == undamaged);
      CHECK(run.pipeline.totals().resyncs == sweep(2000));
    }
  }
}

}  // namespace powermeter::test
