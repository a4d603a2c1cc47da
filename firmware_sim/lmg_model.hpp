#pragma once

#include <array>

#include "firmware_sim/model.hpp"

namespace powermeter::sim {

inline constexpr std::array lmg_options{
    ModelOption{"eos", "lf", "End of string, as set on the front panel: lf or crlf"},
    ModelOption{"echo", "off", "Echo, as set on the front panel: on or off"},
    ModelOption{"identity", "ZES ZIMMER Electronic Systems GmbH,LMG450,00000001,simulated", "The reply to *IDN?"},
};

std::unique_ptr<Model> make_lmg450(ModelSetup setup);

}  // namespace powermeter::sim
