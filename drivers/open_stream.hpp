#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <powermeter/meter.hpp>

#include "drivers/meters/lmg/driver.hpp"
#include "drivers/recording/input_stream.hpp"
#include "drivers/stream/input.hpp"
#include "drivers/stream/schema.hpp"
#include "drivers/stream/setup.hpp"
#include "drivers/stream/source.hpp"

namespace powermeter {

struct OpenStream {
  Schema schema;
  std::unique_ptr<Source> source;
  bool is_live = false;
  Setup setup{};  ///< How the meter's bytes become these rows, for those who test the meter itself.
};

/// What the command line can supply beyond the public `Options`.
struct StreamExtras {
  std::vector<Line> default_table{};                                ///< Used if no table is named.
  std::function<std::unique_ptr<InputRecorder>()> make_recorder{};  ///< In place of a capture.
  HostClock clock{};
  const Flag* stop = nullptr;  ///< Cuts the opening short, with `Interrupted`.
  /// Opens a port that begins with http://.
  std::function<OpenStream(const Options&, const StreamExtras&)> open_remote{};
  bool is_simulated = false;
  bool is_for_file = false;      ///< Nobody waits for the rows, and no latency was asked for.
  bool keeps_host_time = false;  ///< A daemon's rows are moved to `clock`, so that they line up with other meters'.
};

/// Checks the options and picks the kind of source. Throws `InputError`. It touches a live port only to ask a meter
/// that describes itself, and then may throw `Error`.
OpenStream open_stream(const Options& options, const StreamExtras& extras = {});

/// For a command that needs joules. Throws `InputError`.
void require_watts(const Schema& schema, const std::string& port);

/// The checks for a live port, as far as they go without touching it.
Setup check_options(const Options& options);

/// As `open_stream`, for a capture or bare bytes that are open already.
OpenStream open_recorded(const Options& options, std::unique_ptr<InputStream> stream);

}  // namespace powermeter
