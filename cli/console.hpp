#pragma once

#include <string>
#include <string_view>

// Standard error, for one thread. What a blocked terminal or pipe will not take is dropped: a message is never
// worth holding up a log for.

namespace powermeter::cli {

void print_to_stderr(std::string_view text);

/// For what must not be dropped, such as results. It waits as long as it takes.
void print_whole_to_stderr(std::string_view text);

/// "powermeter: `message`" on a line of its own.
void say(std::string_view message);

/// Whether a status line would be seen: on a terminal, and in the foreground.
bool can_show_status();

/// Shows a line that the next status or message replaces. Empty removes it.
void show_status(std::string_view status);

std::string progress_bar(double fraction, std::string_view label);
void show_progress(double fraction, std::string_view label);

/// Such as "1:02:03".
std::string format_elapsed(double seconds);

/// Writes a result to a file, replacing it, or to standard output for "-". Throws `Error`.
void write_result(const std::string& path, std::string_view text);

}  // namespace powermeter::cli
