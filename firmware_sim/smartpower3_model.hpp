#pragma once

#include <array>

#include "firmware_sim/model.hpp"

namespace powermeter::sim {

inline constexpr std::array smartpower3_options{
    ModelOption{"interval", "10ms", "Time between lines, as set on the panel"},
    ModelOption{"firmware", "2.2", "2.2, 1.7, or 1.6 with no checksums"},
};

std::unique_ptr<Model> make_smartpower3(const ModelSetup& setup);

}  // namespace powermeter::sim
