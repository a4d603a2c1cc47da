// Sections in OpenMP's threads, and the energy between two states, in C++.

#include <chrono>
#include <cmath>
#include <iostream>

#include <powermeter/sections.hpp>

namespace {

double compute_for(std::chrono::milliseconds duration) {
  double sum = 0;
  for (const auto end = std::chrono::steady_clock::now() + duration; std::chrono::steady_clock::now() < end;) {
    for (int i = 0; i < 1000; ++i) sum += std::sqrt(i);
    powermeter_work(2000, 0);
  }
  return sum;
}

}  // namespace

int main(int argc, char** argv) {
  powermeter_init(nullptr);
  const powermeter::State before = powermeter::read_state();
  double sum = 0;
  {
    const powermeter::Section section("prepare");
    sum += compute_for(std::chrono::milliseconds(300));
  }
#pragma omp parallel for schedule(static, 1) reduction(+ : sum)
  for (int part = 1; part <= 2; ++part) {
    const powermeter::Section section("solve");
    sum += compute_for(std::chrono::milliseconds(300 * part));
  }
  const powermeter::Energy energy = powermeter::energy_between(before, powermeter::read_state());

  std::cout << energy.joules << " J in " << energy.seconds << " s, for a sum of " << sum << '\n';
  return argc > 1 ? powermeter_report_json(argv[1]) : powermeter_report(POWERMETER_BY_THREAD);
}
