#pragma once

#include "drivers/open_stream.hpp"

namespace powermeter::service {

/// Opens `options.port`, which is http://host:port/NAME, as a live meter. After a broken connection its rows go on
/// where they ended, as far as the daemon still has them.
OpenStream open_remote(const Options& options, const StreamExtras& extras);

}  // namespace powermeter::service
