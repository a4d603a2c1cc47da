#pragma once

// C++11 on top of sections.h, which has `powermeter_init`, `powermeter_work` and the reports.

#include <string>

#include <powermeter/sections.h>

namespace powermeter {

/// A section that lasts as long as this object, and ends on the thread that made it.
class Section {
 public:
  explicit Section(const char* name) noexcept : name_(powermeter_start(name)) {}
  explicit Section(const std::string& name) noexcept : Section(name.c_str()) {}
  Section(const Section&) = delete;
  Section& operator=(const Section&) = delete;
  ~Section() { powermeter_stop(name_); }

 private:
  const char* name_;
};

/// The meter at one moment. Reading one takes only a timestamp.
struct State {
  int64_t timestamp;
};

inline State read_state() noexcept {
  return {powermeter_now()};
}

using Energy = PowermeterEnergy;

inline Energy energy_between(State from, State to) noexcept {
  return powermeter_between(from.timestamp, to.timestamp);
}

}  // namespace powermeter
