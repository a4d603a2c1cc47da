#include "bench/printf_loop.hpp"
#include "tests/support/wire.hpp"

int main() {
  return powermeter::bench::printf_loop(stdin, stdout, powermeter::test::setup_of("ardupower", 16).lines) > 0 ? 0 : 1;
}
