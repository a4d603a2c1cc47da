#pragma once

#include <memory>

#include "analysis/energy/sums.hpp"
#include "drivers/transport/tcp.hpp"
#include "service/protocols/http/url.hpp"

namespace powermeter::service {

/// The server has answered, and has not taken all of the points.
class PushRefused : public Error {
 public:
  enum class Remedy {
    try_again,
    send_less,
    none,  ///< It has taken those that it ever will.
  };

  PushRefused(const std::string& message, Remedy its_remedy, std::chrono::seconds its_pause = {})
      : Error(message, "push_refused"), remedy(its_remedy), pause(its_pause) {}

  Remedy remedy;
  std::chrono::seconds pause;  ///< That it has asked for.
};

/// A time-series system's format, and the way to its server.
class Sink {
 public:
  virtual ~Sink() = default;

  /// One word, for labels and file names.
  [[nodiscard]] virtual std::string_view kind() const = 0;

  /// What `append` needs to know of each line, escaped once and for all.
  [[nodiscard]] virtual std::vector<std::string> name_series(const std::string& meter,
                                                             const std::vector<Line>& lines) const = 0;
  /// `sums` are of one `interval`, or of one row if that is empty.
  virtual void append(const std::vector<std::string>& series, const MeterSums& sums, const Span& interval,
                      std::string& out) const = 0;

  /// Returns once the server has it all. Throws `Error`, or `Interrupted` after `stop`.
  virtual void deliver(std::string_view text, const Flag& stop) = 0;
};

std::unique_ptr<Sink> make_graphite_sink(TcpAddress address, const std::string& host);

/// `token` may be empty. Throws `Error`.
std::unique_ptr<Sink> make_influx_sink(const HttpUrl& url, const std::string& token, const std::string& host);

/// Each name as `clean` gives it, with its line's number added while that is another's too.
std::vector<std::string> distinct_names(const std::vector<Line>& lines, std::string (*clean)(std::string_view));

/// One step of a path: other characters than letters, digits, - and _ become _.
std::string graphite_name(std::string_view name);

}  // namespace powermeter::service
