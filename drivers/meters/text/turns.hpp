#pragma once

#include "drivers/meters/text/survey.hpp"

namespace powermeter::text {

/// Whether what passes for one sensor's readings is of several in turn. A word or a small number that comes before each
/// then goes round.
struct Turns {
  static Turns of(std::string_view text, const Fields& fields, const Survey& survey);

  bool is_settled = true;  ///< More readings would hardly change it.
  std::string problem{};
};

}  // namespace powermeter::text
