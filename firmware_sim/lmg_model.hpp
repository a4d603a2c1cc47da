#pragma once

#include <array>

#include "firmware_sim/model.hpp"

namespace powermeter::sim {

inline constexpr std::array lmg_options{
    ModelOption{"eos", "lf", "End of string, as set on the front panel: lf or crlf"},
    ModelOption{"echo", "off", "Echo, as set on the front panel: on or off"},
    ModelOption{"blocks", "one", "Packed replies in one block, or several"},
    ModelOption{"identity", "own", "The reply to *IDN?"},
    ModelOption{"range", "auto", "The watts beyond which a channel is overrange"},
};

std::unique_ptr<Model> make_lmg(const ModelSetup& setup, std::string_view name, int channels);

}  // namespace powermeter::sim
