// Stands in for libnvidia-ml.so.1, by NVIDIA's description of it. GPU 0 takes 250 W and counts its energy. GPU 1 is
// older, and only tells its 70 W. $NVML_INIT is the result of starting, and GPU 0 is lost after $NVML_LOST seconds.

#include <chrono>
#include <cstdio>
#include <cstdlib>

namespace {

struct Gpu {
  unsigned index;
};

bool is_started = false;
std::chrono::steady_clock::time_point began;

double number_in(const char* variable, double otherwise) {
  const char* const text = ::secure_getenv(variable);
  return text == nullptr ? otherwise : std::strtod(text, nullptr);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

int nvmlInit_v2() {
  began = std::chrono::steady_clock::now();
  is_started = true;
  return static_cast<int>(number_in("NVML_INIT", 0));
}

int nvmlShutdown() {
  is_started = false;
  return 0;
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = 2;
  return is_started ? 0 : 1;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** gpu) {
  static Gpu counting{0};
  static Gpu older{1};
  *gpu = index == 0 ? &counting : &older;
  return index < 2 ? 0 : 2;
}

int nvmlDeviceGetName(void* /*gpu*/, char* text, unsigned size) {
  return std::snprintf(text, size, "Made-up GPU") > 0 ? 0 : 999;
}

int nvmlDeviceGetUUID(void* gpu, char* text, unsigned size) {
  return std::snprintf(text, size, "GPU-%u", static_cast<Gpu*>(gpu)->index) > 0 ? 0 : 999;
}

int nvmlDeviceGetPowerUsage(void* gpu, unsigned* milliwatts) {
  // Of a GPU with a counter, this must not be what counts.
  *milliwatts = static_cast<Gpu*>(gpu)->index == 0 ? 111'000 : 70'000;
  return is_started ? 0 : 1;
}

int nvmlDeviceGetTotalEnergyConsumption(void* gpu, unsigned long long* millijoules) {
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  *millijoules = static_cast<unsigned long long>(5e12 + 250'000 * seconds);
  if (!is_started) return 1;
  return static_cast<Gpu*>(gpu)->index == 1 ? 3 : seconds > number_in("NVML_LOST", 1e9) ? 15 : 0;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
