#pragma once

#include <fcntl.h>

#include <algorithm>
#include <stdexcept>

#include "drivers/base/host_clock.hpp"
#include "tests/support/child.hpp"

namespace powermeter::bench {

struct Replay {
  double seconds = 1e9;
  double elapsed_seconds = 1e9;
  double mebibytes = 0;
};

/// The best of three. `seconds` is CPU time over all threads. time(1) reports the memory: a child of ours would inherit
/// our peak.
inline Replay replay(const test::Arguments& command, const std::string& input, const std::string& output) {
  Replay best;
  for (int repetition = 0; repetition < 3; ++repetition) {
    const UniqueFd in = open_input(input);
    const UniqueFd out = open_output(output, O_TRUNC);
    const Nanos began = boot_time();
    const test::Outcome outcome =
        test::run(test::operator+({"/usr/bin/time", "-f", "peak %M"}, command), {.in = in.get(), .out = out.get()});
    if (outcome.status != 0) throw std::runtime_error(outcome.err);
    best = {std::min(best.seconds, outcome.cpu_seconds()),
            std::min(best.elapsed_seconds, to_seconds(boot_time() - began)),
            std::stod(outcome.err.substr(outcome.err.rfind("peak ") + 5)) / 1024};
  }
  return best;
}

}  // namespace powermeter::bench
