#pragma once

#include "firmware_sim/model.hpp"

namespace powermeter::sim {

/// It powers up at 115,200 baud. The setup's rate is the one at which a crashed program leaves it streaming.
std::unique_ptr<Model> make_pmd(const ModelSetup& setup);

}  // namespace powermeter::sim
