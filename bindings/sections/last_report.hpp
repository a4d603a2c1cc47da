#pragma once

namespace powermeter::sections {

/// A batch system ends a job at its limit with SIGTERM or SIGXCPU, and kills it a little later. If the program leaves
/// those signals to end it, `report` is called first, on a thread that sleeps until then. The program then ends as it
/// would have.
void report_before_termination(void (*report)());

}  // namespace powermeter::sections
