#pragma once

#include <string_view>
#include <vector>

#include "analysis/energy/warning.hpp"
#include "analysis/results/results.hpp"

namespace powermeter {

/// The reasons to doubt the figures that the figures themselves show. `subject` is what was measured, such as "the
/// run". `has_cut_edges` says that its ends do not fall on samples.
std::vector<Warning> quality_warnings(const Results& results, std::string_view subject, bool has_cut_edges);

/// For an experiment that has gained runs, or was read from a file: those take the place of its old ones of their
/// kinds.
void renew_quality_warnings(Results& results);

/// For a warning that was saved.
bool fails_strict_by_code(std::string_view code);

/// Of those, the ones about time that was not measured.
std::vector<Warning> coverage_warnings(const Figures& figures, std::span<const MeterNames> meters,
                                       const std::string& subject);

/// For a window that begins before `until`, up to which a store has thinned its rows.
Warning means_warning(Time until);

/// A share from 0 to 1, such as "99.2%". One that is short never rounds up to 100%.
std::string format_coverage(double coverage);

/// The same, but a small one does not round down to nothing.
std::string format_share(double share);

/// Such as "64.0%, and 36.0% estimated".
std::string describe_coverage(const LineFigures& figures);

}  // namespace powermeter
