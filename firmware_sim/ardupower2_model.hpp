#pragma once

#include <array>

#include "firmware_sim/model.hpp"

namespace powermeter::sim {

inline constexpr std::array ardupower2_options{
    ModelOption{"probes", "0:20:12,1:20:12,2:40:12,3:40:5",
                "Each probe's line, amperes and volts, then perhaps phantom; or none"},
};

std::unique_ptr<Model> make_ardupower2(const ModelSetup& setup);

}  // namespace powermeter::sim
