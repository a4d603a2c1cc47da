// Saved results: what is accepted can be shown, compared and saved again.

#include "analysis/render/comparison_formats.hpp"
#include "analysis/render/result_formats.hpp"
#include "analysis/render/tables.hpp"
#include "analysis/results/result_reader.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace powermeter::fuzz {

void try_results(std::string_view input) {
  const Results results = parse_results(input, "result");
  ensure(!results_text(results, true).empty() && !results_latex(results).empty() && !results_csv(results).empty());
  ensure(!results_json(results).empty() && !comparison_json(Comparison::of(results, results, 0.05)).empty());
}

}  // namespace powermeter::fuzz
