#pragma once

#include <array>

#include "firmware_sim/model.hpp"

namespace powermeter::sim {

inline constexpr std::array powersensor3_options{
    ModelOption{"board", "f411", "The microcontroller: f411, the slower f401, or the faster f407"},
    ModelOption{"pairs", "on,on,on,on", "Each pair of sensors: on, off, or its name"},
};

std::unique_ptr<Model> make_powersensor3(const ModelSetup& setup);

}  // namespace powermeter::sim
