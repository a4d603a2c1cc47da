#include "drivers/base/wait.hpp"
#include "tests/support/checks.hpp"

namespace powermeter::test {

TEST_CASE("backoff: pauses double up to the longest and a stop cuts them short") {
  using namespace std::chrono_literals;
  Backoff backoff(10s, 30s);
  for (const Nanos pause : {10s, 20s, 30s, 30s}) CHECK(backoff.next_pause() == pause);
  backoff.reset();
  CHECK(backoff.next_pause() == 10s);
  Flag stop;
  stop.raise();
  CHECK_THROWS_AS(backoff.wait(stop), Interrupted);
}

}  // namespace powermeter::test
