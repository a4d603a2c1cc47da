#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <powermeter/samples.hpp>

namespace powermeter {

struct QuantityName {
  std::string_view symbol;   ///< As --quantities takes it.
  std::string_view suffix;   ///< Of a log's column.
  std::string_view aliases;  ///< In lower case, separated by spaces.
};

inline constexpr std::array all_quantities{
    Quantity::watts,        Quantity::volts, Quantity::amperes, Quantity::volt_amperes, Quantity::reactive_volt_amperes,
    Quantity::power_factor, Quantity::hertz};

/// In the order of `Quantity`.
inline constexpr std::array<QuantityName, 7> quantity_names{{{"W", "_W", "p watts power"},
                                                             {"V", "_V", "u volts voltage"},
                                                             {"A", "_A", "i amperes current"},
                                                             {"S", "_VA", "va"},
                                                             {"Q", "_var", "var"},
                                                             {"PF", "_PF", "pf"},
                                                             {"Hz", "_Hz", "f freq frequency"}}};

inline const QuantityName& name_of(Quantity quantity) {
  return quantity_names.at(static_cast<std::size_t>(quantity));
}

/// In the order of `Quantity`, whatever that of the list. Throws `InputError` for one that `meter` does not offer.
std::vector<Quantity> parse_quantities(std::string_view list, std::span<const Quantity> offered,
                                       std::string_view meter);

/// Such as "W,V,A".
std::string format_quantities(std::span<const Quantity> quantities);

/// What a count means in a calibrated column.
inline double value_of_count(const Line& column, double count) {
  const Calibration& calibration = column.calibration.value();
  return column.quantity == Quantity::amperes ? calibration.amperes(count) : calibration.watts(count);
}

}  // namespace powermeter
