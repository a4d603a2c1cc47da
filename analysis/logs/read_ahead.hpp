#pragma once

#include <future>

#include "analysis/energy/slices.hpp"

namespace powermeter {

/// Calls `use` with all that `read` gives. Of a long log, the next part is read on another thread meanwhile, so the two
/// must share nothing.
inline void read_ahead(const std::function<const Slices*()>& read, const std::function<void(const Slices&)>& use) {
  // So many at once that starting a thread costs little.
  constexpr std::size_t batches = 8;
  const auto fill = [&](std::vector<Slices>& part) {
    std::size_t count = 0;
    for (const Slices* slices = nullptr; count < batches && (slices = read()) != nullptr; ++count)
      count < part.size() ? part[count] = *slices : part.emplace_back(*slices);
    part.erase(part.begin() + static_cast<std::ptrdiff_t>(count), part.end());
  };
  std::vector<Slices> ready;
  std::vector<Slices> next;
  for (fill(ready); ready.size() == batches; std::swap(ready, next)) {
    std::future<void> reading = std::async(std::launch::async, fill, std::ref(next));
    std::for_each(ready.begin(), ready.end(), use);
    reading.get();
  }
  std::for_each(ready.begin(), ready.end(), use);
}

}  // namespace powermeter
