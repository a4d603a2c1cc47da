#pragma once

#include <map>

#include "drivers/stream/schema.hpp"
#include "service/store/segment.hpp"

namespace powermeter::service {

/// Opens a segment that some run has left, and repairs it if that run was cut short. `segment` has what its
/// name tells. `known` are schemas to share, by their origins. Returns false if it has no rows. Throws `Error`.
bool load_segment(Segment& segment, const std::optional<Time>& follows, std::map<std::string, SchemaPtr>& known);

}  // namespace powermeter::service
