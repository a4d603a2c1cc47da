#pragma once

#include <array>

#include "firmware_sim/modbus_model.hpp"

namespace powermeter::sim {

inline constexpr std::array pzem_options{
    address_option,
    echo_option,
};

std::unique_ptr<Model> make_pzem(const ModelSetup& setup);

}  // namespace powermeter::sim
