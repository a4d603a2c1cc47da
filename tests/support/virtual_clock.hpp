#pragma once

namespace powermeter::test {

/// From now on, this process and those that it starts share a clock that all but stands while any of their threads
/// works, and jumps ahead when all of them wait. So waiting takes little time, and a busy machine delays nothing.
/// Timers inside the kernel, file times, and programs that bypass the C library stay in real time.
/// Both must be called while the process has one thread.
void start_virtual_clock();
void stop_virtual_clock();

}  // namespace powermeter::test
