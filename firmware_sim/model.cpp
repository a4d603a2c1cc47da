#include "firmware_sim/model.hpp"

#include <strings.h>

#include <array>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "firmware_sim/ardupower_model.hpp"
#include "firmware_sim/lmg_model.hpp"

namespace powermeter::sim {
namespace {

constexpr std::array table{
    ModelType{"ardupower", 115200, 16, true, {}, make_ardupower},
    ModelType{"lmg450", 57600, 4, false, lmg_options, make_lmg450},
};

}  // namespace

std::span<const ModelType> model_types() {
  return table;
}

const ModelType& find_model_type(std::string_view name) {
  std::string names;
  for (const ModelType& type : table) {
    if (::strcasecmp(std::string(type.name).c_str(), std::string(name).c_str()) == 0) return type;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", type.name);
  }
  throw InputError(fmt::format("--device must name the meter to simulate: {}", names));
}

}  // namespace powermeter::sim
