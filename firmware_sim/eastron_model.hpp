#pragma once

#include <array>

#include "firmware_sim/modbus_model.hpp"

namespace powermeter::sim {

inline constexpr std::array eastron_options{
    address_option,
    echo_option,
    ModelOption{"words", "high", "Which word of a float comes first: high or low"},
};

std::unique_ptr<Model> make_eastron(const ModelSetup& setup, std::size_t phases);

}  // namespace powermeter::sim
