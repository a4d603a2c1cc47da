#pragma once

#include <array>

#include "firmware_sim/model.hpp"

namespace powermeter::sim {

inline constexpr std::array yokogawa_options{
    ModelOption{"range", "auto", "The watts beyond which a channel is overrange"},
    ModelOption{"panel", "fixed", "What is set on the panel: fixed, auto-range, averaging or integrating"},
};

std::unique_ptr<Model> make_yokogawa(const ModelSetup& setup, std::string_view name, std::size_t elements);

}  // namespace powermeter::sim
