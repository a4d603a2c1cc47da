#include "drivers/meters/nvml/sensors.hpp"

#include <array>

#include <fmt/core.h>

#include "drivers/base/loaded_library.hpp"

namespace powermeter::nvml {
namespace {

using Gpu = void*;

constexpr int unsupported = 3;
constexpr int no_driver = 9;

void check(int result) {
  switch (result) {
    case 0:
      return;
    case 4:
      throw Error(
          "no permission to use the GPU; join the group that owns /dev/nvidiactl, or start the container with --gpus "
          "all",
          host::no_permission);
    case no_driver:
      throw Error("NVIDIA's driver is not running; `nvidia-smi` may say why", host::no_sensor);
    case 15:
      throw Error("the GPU is lost; it has fallen off its bus, and `sudo dmesg` may say why");
    case 18:
      throw Error("NVIDIA's library and driver are of different versions; restart the machine to end the upgrade");
    default:
      throw Error(fmt::format("NVML has failed with code {}; `nvidia-smi` may say why", result));
  }
}

class Library {
 public:
  Library() {
    if (!library_.is_loaded())
      throw Error("this machine has no libnvidia-ml.so.1; it comes with NVIDIA's driver", host::no_sensor);
    check(call("nvmlInit_v2"));
  }
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library() {
    try {
      static_cast<void>(call("nvmlShutdown"));
    } catch (const Error&) {
      // Then there is nothing to give back.
    }
  }

  template <typename... Arguments>
  [[nodiscard]] int call(const char* name, Arguments... arguments) const {
    return library_.find<int (*)(Arguments...)>(name)(arguments...);
  }

  [[nodiscard]] std::string text_of(const char* name, Gpu gpu) const {
    std::array<char, 97> text{};
    return call(name, gpu, text.data(), 96U) == 0 ? text.data() : "";
  }

 private:
  LoadedLibrary library_{"libnvidia-ml.so.1", "nvidia-driver"};
};

/// Nothing if this GPU lacks the function, which gives thousandths.
template <typename Number>
std::function<double()> reader_of(const std::shared_ptr<Library>& library, const char* function, Gpu gpu) {
  Number number = 0;
  const int result = library->call(function, gpu, &number);
  if (result == unsupported) return {};
  check(result);
  return [=] {
    Number value = 0;
    check(library->call(function, gpu, &value));
    return static_cast<double>(value) / 1000;
  };
}

}  // namespace

host::Sensors find_sensors() {
  const auto library = std::make_shared<Library>();
  unsigned count = 0;
  check(library->call("nvmlDeviceGetCount_v2", &count));
  host::Sensors sensors;
  std::size_t readable = 0;
  std::string trouble = count == 0 ? "NVIDIA's driver has found no GPU; `nvidia-smi` may say why"
                                   : "no GPU of this machine reports its power; try --device rapl";
  for (unsigned index = 0; index < count; ++index) {
    host::Sensor& sensor = sensors.emplace_back(host::Sensor{fmt::format("gpu{}", index), {}});
    try {
      Gpu gpu = nullptr;
      check(library->call("nvmlDeviceGetHandleByIndex_v2", index, &gpu));
      sensor.identity = library->text_of("nvmlDeviceGetName", gpu) + ", " + library->text_of("nvmlDeviceGetUUID", gpu);
      sensor.read = reader_of<unsigned long long>(library, "nvmlDeviceGetTotalEnergyConsumption", gpu);
      sensor.counts_joules = sensor.read != nullptr;
      if (!sensor.read) sensor.read = reader_of<unsigned>(library, "nvmlDeviceGetPowerUsage", gpu);
      if (!sensor.read) throw Error("this GPU does not report its power", host::no_sensor);
      ++readable;
    } catch (const Error& error) {
      // It stays a line with no values, so that no total passes for that of all the GPUs.
      if (error.code() != host::no_sensor) trouble = error.what();
      sensor.read = [error]() -> double { throw Error(error.what()); };
    }
  }
  if (readable == 0) throw Error(trouble, count == 0 ? host::no_sensor : "");
  return sensors;
}

}  // namespace powermeter::nvml
