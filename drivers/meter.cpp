#include <powermeter/meter.hpp>

#include "drivers/open_stream.hpp"

namespace powermeter {

struct Meter::Stream : OpenStream {
  Rows rows;
};

Meter::Meter(const Options& options) : stream_(std::make_unique<Stream>(Stream{open_stream(options), {}})) {}
Meter::Meter(Meter&& other) noexcept = default;
Meter& Meter::operator=(Meter&& other) noexcept = default;
Meter::~Meter() = default;

std::span<const Line> Meter::lines() const {
  return stream_->schema.columns;
}

bool Meter::start() {
  return stream_->source->start();
}

std::optional<Batch> Meter::read() {
  if (!stream_->source->read(stream_->rows)) return std::nullopt;
  return stream_->rows.view(lines().size());
}

void Meter::stop() {
  stream_->source->stop();
}

bool Meter::mark() {
  return stream_->source->mark();
}

Totals Meter::totals() const {
  return stream_->source->totals();
}

}  // namespace powermeter
