#pragma once

// Giving a finished log a smaller form. A crash at any moment leaves the old form, the new one, or both.

#include <functional>

#include "service/store/history.hpp"

namespace powermeter::service {

/// It is called after each frame, and may pause or throw `Interrupted`.
using Rest = std::function<void()>;

/// Both throw `Error`, and then change nothing.
void compress_segment(Store& store, const Segment& segment, const Rest& rest);
void thin_segment(const History& history, const Segment& segment, const Rest& rest);

}  // namespace powermeter::service
