#pragma once

#include "firmware_sim/model.hpp"

namespace powermeter::sim {

std::unique_ptr<Model> make_wattsup(const ModelSetup& setup);

}  // namespace powermeter::sim
