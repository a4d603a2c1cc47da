#pragma once

#include "analysis/check/check.hpp"
#include "analysis/check/inspection.hpp"

namespace powermeter::check {

/// Follows each job on its own nodes, in one pass over the logs, and adds to the verdict. Throws `InputError`.
void follow_jobs(const CheckRequest& request, Inspector& inspector, Verdict& verdict);

}  // namespace powermeter::check
