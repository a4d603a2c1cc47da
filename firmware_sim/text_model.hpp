#pragma once

#include <array>

#include "firmware_sim/model.hpp"

namespace powermeter::sim {

inline constexpr std::array text_options{
    ModelOption{"interval", "100ms", "Time between readings"},
    ModelOption{"shape", "labels", "How it prints: labels, brackets, columns, rows, or two-rows for two sensors"},
};

std::unique_ptr<Model> make_text(const ModelSetup& setup);

}  // namespace powermeter::sim
