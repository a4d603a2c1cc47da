#include "firmware_sim/model.hpp"

#include <strings.h>

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <powermeter/error.hpp>

#include "drivers/base/strings.hpp"
#include "firmware_sim/ardupower2_model.hpp"
#include "firmware_sim/ardupower_model.hpp"
#include "firmware_sim/lmg_model.hpp"
#include "firmware_sim/pmd_model.hpp"
#include "firmware_sim/powersensor3_model.hpp"
#include "firmware_sim/wattsup_model.hpp"

namespace powermeter::sim {
namespace {

constexpr std::array table{
    ModelType{"ardupower", 115200, 16, true, {}, make_ardupower},
    ModelType{"ardupower2", 115200, 15, true, ardupower2_options, make_ardupower2},
    ModelType{"lmg95", 57600, 1, false, lmg_options,
              [](const ModelSetup& setup) { return make_lmg(setup, "LMG95", 1); }},
    ModelType{"lmg450", 57600, 4, false, lmg_options,
              [](const ModelSetup& setup) { return make_lmg(setup, "LMG450", 4); }},
    ModelType{"lmg500", 57600, 8, false, lmg_options,
              [](const ModelSetup& setup) { return make_lmg(setup, "LMG500", 8); }},
    ModelType{"powersensor3", 115200, 4, true, powersensor3_options, make_powersensor3, true},
    ModelType{"wattsup", 115200, 1, false, {}, make_wattsup},
    ModelType{"pmd", 921600, 4, true, {}, make_pmd},
};

}  // namespace

std::size_t choice_of(const ModelSetup& setup, const std::string& option,
                      std::initializer_list<std::string_view> words) {
  const auto* const found = std::find(words.begin(), words.end(), setup.options.at(option));
  if (found == words.end()) throw InputError(fmt::format("--{} must be {}", option, fmt::join(words, " or ")));
  return static_cast<std::size_t>(found - words.begin());
}

std::vector<std::string> fields_of(const std::string& text, char separator) {
  std::vector<std::string> fields(text.empty() ? 0 : 1);
  for (const char letter : text) {
    if (letter == separator) fields.emplace_back();
    if (letter != separator) fields.back() += letter;
  }
  return fields;
}

std::span<const ModelType> model_types() {
  return table;
}

const ModelType& find_model_type(std::string_view name) {
  for (const ModelType& type : table) {
    if (::strcasecmp(std::string(type.name).c_str(), std::string(name).c_str()) == 0) return type;
  }
  throw InputError("--device must name the meter to simulate: " + join(table, ", ", &ModelType::name));
}

}  // namespace powermeter::sim
