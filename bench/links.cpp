// The table of docs/performance.md on links that delay bytes. Arguments: the first seed, and how many.

#include <cmath>
#include <string>

#include <fmt/core.h>

#include "tests/support/made_links.hpp"

namespace powermeter::bench {
namespace {

using test::LinkOutcome;
using test::MadeLink;

void print_lossless(std::string_view name, MadeLink (*make)(std::uint64_t), std::uint64_t first, std::uint64_t count) {
  int with_gap = 0;
  int with_dropped_row = 0;
  int with_wrong_time = 0;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    const LinkOutcome outcome = play(make(seed));
    with_gap += outcome.gaps.empty() ? 0 : 1;
    with_dropped_row += outcome.rows_missing != 0 ? 1 : 0;
    with_wrong_time += outcome.worst_error_seconds > outcome.bound_seconds() ? 1 : 0;
  }
  fmt::print("| {} | {} | {} | {} | |\n", name, with_gap, with_dropped_row, with_wrong_time);
}

void print_with_loss(std::uint64_t first, std::uint64_t count) {
  int with_more_gaps = 0;
  int with_wrong_time = 0;
  int misjudged = 0;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    const LinkOutcome outcome = play(MadeLink::of(seed).with_loss(1));
    const auto is_the_loss = [&](const Event& gap) {
      return std::fabs(static_cast<double>(gap.frames_lost) * outcome.period_seconds - 1) <=
             3 * outcome.bound_seconds();
    };
    with_more_gaps += outcome.gaps.size() > 1 ? 1 : 0;
    with_wrong_time += outcome.worst_error_seconds > outcome.bound_seconds() ? 1 : 0;
    // A second can fit between two frames of the slowest meter.
    misjudged += outcome.rows_missing > 0 && std::ranges::none_of(outcome.gaps, is_the_loss) ? 1 : 0;
  }
  fmt::print("| Batches or jitter, and 1 s lost | {} | | {} | {} |\n", with_more_gaps, with_wrong_time, misjudged);
}

}  // namespace
}  // namespace powermeter::bench

int main(int argc, char** argv) {
  using namespace powermeter::bench;
  const std::uint64_t first = argc > 1 ? std::stoull(argv[1]) : 100001;
  const std::uint64_t count = argc > 2 ? std::stoull(argv[2]) : 5000;
  fmt::print("| Of {} links | A false gap | A row dropped | A time too far off | The loss missed or mismeasured |\n",
             count);
  fmt::print("|---|--:|--:|--:|--:|\n");
  print_lossless("Batches or jitter", MadeLink::of, first, count);
  print_with_loss(first, count);
  print_lossless("One stall", MadeLink::stalling, first, count);
  return 0;
}
