// Stands in for libFuzzer in the ordinary tests: runs a target on its seeds, and on seeded mutations of them.

#include <cstdio>

#include "drivers/base/directory.hpp"
#include "firmware_sim/random.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tests/support/files.hpp"

int main(int argc, char** argv) {
  using namespace powermeter;
  LLVMFuzzerInitialize(&argc, &argv);
  sim::Random random(1);
  const auto seeds = list_directory(argc == 3 ? argv[2] : "");
  for (const auto& path : seeds) {
    const std::string seed = test::slurp(path);
    for (int round = 0; round < 300; ++round) {
      std::string input = seed;
      for (int edit = 0; edit < round % 5 && !input.empty(); ++edit) {
        const std::string other = random.below(2) == 0 ? std::string(random.below(2), static_cast<char>(random.byte()))
                                                       : seed.substr(random.below(seed.size()), random.below(12));
        input.replace(random.below(input.size()), random.below(3), other);
      }
      LLVMFuzzerTestOneInput(as_bytes(input).data(), input.size());
    }
  }
  return seeds.empty() ? 1 : 0;
}
