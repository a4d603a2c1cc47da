#include "firmware_sim/model.hpp"

#include <strings.h>

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>
#include <powermeter/error.hpp>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "firmware_sim/ardupower2_model.hpp"
#include "firmware_sim/ardupower_model.hpp"
#include "firmware_sim/eastron_model.hpp"
#include "firmware_sim/lmg_model.hpp"
#include "firmware_sim/pmd_model.hpp"
#include "firmware_sim/powersensor3_model.hpp"
#include "firmware_sim/pzem_model.hpp"
#include "firmware_sim/smartpower3_model.hpp"
#include "firmware_sim/text_model.hpp"
#include "firmware_sim/wattsup_model.hpp"
#include "firmware_sim/yokogawa_model.hpp"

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
    ModelType{"wt310", 9600, 1, false, yokogawa_options,
              [](const ModelSetup& setup) { return make_yokogawa(setup, "WT310E", 1); }},
    ModelType{"wt330", 9600, 3, false, yokogawa_options,
              [](const ModelSetup& setup) { return make_yokogawa(setup, "WT333E", 3); }},
    ModelType{"smartpower3", 115200, 3, false, smartpower3_options, make_smartpower3},
    ModelType{"text", 115200, 2, true, text_options, make_text},
    ModelType{"pzem004", 9600, 32, false, pzem_options, make_pzem},
    ModelType{"sdm120", 2400, 32, false, eastron_options,
              [](const ModelSetup& setup) { return make_eastron(setup, 1); }},
    ModelType{"sdm630", 9600, 96, false, eastron_options,
              [](const ModelSetup& setup) { return make_eastron(setup, 3); }},
};

}  // namespace

std::size_t choice_of(const ModelSetup& setup, const std::string& option,
                      std::initializer_list<std::string_view> words) {
  const auto* const found = std::find(words.begin(), words.end(), setup.options.at(option));
  if (found == words.end()) throw InputError(fmt::format("--{} must be {}", option, fmt::join(words, " or ")));
  return static_cast<std::size_t>(found - words.begin());
}

double range_of(const ModelSetup& setup) {
  const std::string& text = setup.options.at("range");
  const double watts = text == "auto" ? HUGE_VAL : parse_number(text).value_or(0);
  if (watts <= 0) throw InputError("--range must be auto, or a number of watts");
  return watts;
}

double interval_of(const ModelSetup& setup) {
  const double seconds =
      std::chrono::duration<double>(parse_duration(setup.options.at("interval")).value_or(std::chrono::seconds(0)))
          .count();
  if (seconds < 0.001) throw InputError("--interval must be a time of at least 1ms");
  return seconds;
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
