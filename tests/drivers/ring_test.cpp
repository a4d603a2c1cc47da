#include "drivers/stream/ring.hpp"

#include <algorithm>
#include <numeric>

#include "tests/support/checks.hpp"

namespace powermeter::test {

TEST_CASE("ring: contents are contiguous across the wrap") {
  Ring ring(1);
  const std::size_t capacity = ring.space().size();
  const std::uint8_t* const origin = ring.space().data();
  ring.commit(capacity - 3);
  ring.consume(capacity - 3);

  REQUIRE(ring.space().size() == capacity);
  std::iota(ring.space().begin(), ring.space().begin() + 10, 1);
  ring.commit(10);
  CHECK(ring.contents()[9] == 10);

  ring.consume(4);
  CHECK(ring.contents().data() == origin + 1);
  CHECK(ring.contents()[0] == 5);
  CHECK(ring.contents().size() == 6);
}

}  // namespace powermeter::test
