// A program of its own, since it replaces the global allocator.

#include <array>
#include <atomic>
#include <cstdlib>
#include <new>

#include <powermeter/meter.hpp>

#include "drivers/recording/csv_log.hpp"
#include "drivers/recording/description.hpp"
#include "drivers/stream/pipeline.hpp"
#include "drivers/stream/row_queue.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/simulated_meter.hpp"
#include "tests/support/wire.hpp"

namespace {

std::atomic<std::size_t>& allocations() {
  static std::atomic<std::size_t> count = 0;
  return count;
}

}  // namespace

// Not inlined, or the compiler takes malloc and free for a mismatch with new and delete.
[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations();
  if (void* const memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}

[[gnu::noinline]] void operator delete(void* memory) noexcept {
  std::free(memory);
}

[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}

namespace powermeter::test {

TEST_CASE("allocation: none from bytes to the file in steady state" * doctest::test_suite("plain")) {
  for (const bool is_lmg : {false, true}) {
    const Setup setup = is_lmg ? setup_of("lmg450", 4) : setup_of("ardupower", 16);
    const std::string packet = is_lmg ? lmg_frame(std::array{1.5F, 2.F, 3.F, 4.F}) : ardupower_frames(48, 16);
    const std::unique_ptr<Driver> driver = setup.device->make_driver(setup.request);
    Pipeline pipeline(setup, *driver, {});
    RowQueue queue;
    CsvLog log(powermeter::schema_of(setup, 0.05), {.sum = true}, {.path = "/dev/null"});
    log.open(nullptr);
    Rows produced;
    Rows consumed;

    std::size_t when_warm = 0;
    for (int read = 0; read < 5000; ++read) {
      if (read == 100) when_warm = allocations();
      std::copy(packet.begin(), packet.end(), pipeline.space().begin());
      pipeline.apply(
          {Input::Kind::fresh, from_seconds(read * (is_lmg ? 0.05 : 0.1)), pipeline.space().first(packet.size())});
      if (pipeline.take(produced) && queue.push(produced, 1000) && queue.pop(consumed))
        log.write(consumed.view(setup.lines.size()));
    }
    const std::size_t since_warm = allocations() - when_warm;
    CHECK(when_warm > 0);
    CHECK(since_warm == 0);
    CHECK(log.rows_written() >= 4999 * packet.size() / 24);
  }
}

TEST_CASE("allocation: a live stream makes none but to grow for a larger batch" * doctest::test_suite("plain")) {
  const SimulatedMeter simulated("ardupower");
  Meter meter({.device = "ardupower", .port = simulated.port(), .lines = "0", .calibration = simulated.calibration()});
  for (int batch = 0; batch < 15; ++batch) meter.read();
  int batches_with_none = 0;
  for (int batch = 0; batch < 25; ++batch) {
    const std::size_t before = allocations();
    const bool has_rows = meter.read().has_value();
    batches_with_none += has_rows && allocations() == before ? 1 : 0;
  }
  CHECK(batches_with_none >= 18);
}

}  // namespace powermeter::test
