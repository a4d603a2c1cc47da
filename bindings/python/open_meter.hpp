#pragma once

#include <map>

#include <powermeter/meter.hpp>

namespace powermeter::python {

/// From the arguments of Python's `Meter`, as text, and the configuration. Throws `InputError`.
Options options_of(const std::string& source, std::map<std::string, std::string> given,
                   const std::function<void(const Event&)>& on_event);

/// A live one has begun to give rows. Throws `Error`.
Meter open_meter(const Options& options);

}  // namespace powermeter::python
