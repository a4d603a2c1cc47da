#include "service/protocols/pmlib/server.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "drivers/calibration/lines.hpp"
#include "drivers/meters/devices.hpp"
#include "service/protocols/pmlib/counter.hpp"

namespace powermeter::service {
namespace {

using namespace std::chrono_literals;

enum class Op { create_counter, start, resume, stop, get, finalize, device_info, list_devices, status, read_device };

constexpr std::int32_t pmlib_refusal = -1;
constexpr std::int32_t too_fast = -2;
constexpr std::int32_t longest_text_bytes = 1024;
constexpr Nanos longest_pmlib_request = 10s;
constexpr Nanos longest_counter_idle = std::chrono::days(30);
// The client takes the watts with MSG_WAITALL, so only they may come in several writes.
constexpr std::size_t largest_write_bytes = std::size_t{256} << 10U;

/// A reply, in little-endian.
class Packet {
 public:
  Packet& integer(std::int64_t value) {
    append_little_endian(bytes, static_cast<std::uint64_t>(value), 4);
    return *this;
  }
  Packet& count(std::uint64_t value) { return integer(static_cast<std::int64_t>(value)); }
  Packet& text(std::string_view value) {
    count(value.size()).bytes += value;
    return *this;
  }
  Packet& real(double value, bool is_float) {
    is_float ? append_little_endian(bytes, std::bit_cast<std::uint32_t>(static_cast<float>(value)), 4)
             : append_little_endian(bytes, std::bit_cast<std::uint64_t>(value), 8);
    return *this;
  }

  std::string bytes;
};

std::int64_t top_frequency(const Schema& schema) {
  return std::max<std::int64_t>(std::llround(1 / schema.period_seconds), 1);
}

std::size_t stride_for(std::int64_t frequency, const Schema& schema) {
  const auto top = static_cast<double>(top_frequency(schema));
  return frequency == 0 ? 1 : static_cast<std::size_t>(std::llround(top / static_cast<double>(frequency)));
}

std::vector<Line> lines_in_mask(std::string_view mask, const Schema& schema) {
  std::vector<Line> lines = pmlib_lines(schema);
  std::erase_if(lines, [&](const Line& line) {
    const auto bit = static_cast<std::size_t>(line.number);
    return bit / 8 >= mask.size() || (static_cast<unsigned char>(mask[bit / 8]) & (1U << (bit % 8))) == 0;
  });
  return lines.empty() ? pmlib_lines(schema) : lines;
}

}  // namespace

class PmlibServer::Session {
 public:
  Session(PmlibServer& server, Peer& peer) : server_(server), peer_(peer) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  ~Session() {
    const std::lock_guard lock(server_.mutex_);
    if (counter_id_) server_.counters_.erase(*counter_id_);
  }

  void run() {
    switch (static_cast<Op>(take_integer())) {
      case Op::create_counter:
        return create_counter();
      case Op::device_info:
        return describe_device();
      case Op::list_devices:
        return list_devices();
      case Op::status:
        return tell_status();
      case Op::read_device:
        return read_device();
      default:
        answer(pmlib_refusal);
    }
  }

 private:
  struct Opened {
    const ServedMeter* meter = nullptr;
    SchemaPtr schema{};  ///< Null for a name that is unknown, or a meter that has not said which lines it has.
  };

  std::string take(std::size_t size) {
    std::string bytes(size, '\0');
    for (std::span<char> rest = bytes; !rest.empty();) {
      const std::size_t got = peer_.channel.read(rest, deadline_);
      if (got == 0) throw ConnectionLost("the client has left");
      rest = rest.subspan(got);
    }
    return bytes;
  }

  std::int32_t take_integer() { return static_cast<std::int32_t>(little_endian(as_bytes(take(4)))); }

  std::string take_text() {
    const std::int32_t size = take_integer();
    if (size >= 0 && size <= longest_text_bytes) return take(static_cast<std::size_t>(size));
    answer(pmlib_refusal);
    throw ConnectionLost("that is not pmlib's protocol");
  }

  void send(const Packet& packet) const { peer_.channel.write(packet.bytes); }
  void answer(std::int32_t value) const { send(Packet().integer(value)); }

  Opened open(std::string_view name) {
    peer_.idle_since = forever;
    const ServedMeter* const meter = find_meter(server_.meters_.served(), name);
    return meter == nullptr ? Opened{} : Opened{meter, meter->await_start().schema};
  }

  [[nodiscard]] std::map<std::string, Opened> open_all() {
    std::map<std::string, Opened> all;
    for (const ServedMeter* const meter : server_.meters_.served()) {
      if (const Opened opened = open(meter->name()); opened.schema) all[meter->name()] = opened;
    }
    return all;
  }

  void describe_device() {
    const auto [meter, schema] = open(take_text());
    if (!schema) return answer(pmlib_refusal);
    send(Packet().integer(top_frequency(*schema)).count(pmlib_lines(*schema).size()).text(meter->name()));
  }

  void list_devices() {
    const std::map<std::string, Opened> all = open_all();
    Packet packet;
    packet.count(all.size());
    for (const auto& [name, opened] : all) packet.text(name);
    send(packet);
  }

  void tell_status() {
    const std::map<std::string, Opened> all = open_all();
    Packet packet;
    packet.count(all.size());
    for (const auto& [name, opened] : all) {
      const Device& device = find_device(opened.schema->device);
      const std::vector<Line> lines = pmlib_lines(*opened.schema);
      const bool has_outlets = device.readings == Readings::values && device.line_count > 1;
      packet.text(name).integer(top_frequency(*opened.schema)).count(lines.size()).integer(has_outlets ? 1 : 0);
      if (!has_outlets) packet.text(server_.settings_.host);
      for (const Line& line : lines) {
        packet.integer(line.number).text(line.name).real(line.calibration ? line.calibration->volts : 0, true);
        packet.text(line.name.empty() ? "not read" : "");
        if (has_outlets) packet.text(line.name);
      }
      add_counters(*opened.meter, packet);
    }
    send(packet);
  }

  void add_counters(const ServedMeter& meter, Packet& packet) const {
    const std::lock_guard lock(server_.mutex_);
    const auto is_its = [&](const auto& entry) { return entry.second.meter == &meter; };
    packet.integer(std::count_if(server_.counters_.begin(), server_.counters_.end(), is_its));
    for (const auto& [id, counter] : server_.counters_) {
      if (counter.meter != &meter) continue;
      packet.integer(id).text(counter.client).count(counter.lines.size());
      for (const int line : counter.lines) packet.integer(line);
    }
  }

  void read_device() {
    const std::string name = take_text();
    const std::int32_t frequency = take_integer();
    const auto [meter, schema] = open(name);
    if (!schema) return answer(pmlib_refusal);
    if (frequency < 0 || frequency > top_frequency(*schema))
      return send(Packet().integer(too_fast).integer(top_frequency(*schema)));
    answer(0);

    const std::vector<Line> lines = pmlib_lines(*schema);
    Cells<double> values;
    Decimator decimator(lines.size(), stride_for(frequency, *schema));
    Packet packet;
    const Decimator::Emit add_reading = [&](std::span<const double> sample) {
      packet.count(sample.size());
      for (const double watts : sample) packet.real(watts, server_.settings_.sends_floats);
    };
    for (Cursor cursor(meter->history(), meter->now()); wants_more_readings() && !meter->history().is_closed();) {
      const std::optional<Cursor::Stretch> piece = cursor.next();
      if (!piece) {
        meter->history().wait(cursor.position(), 500ms);
        continue;
      }
      const Batch batch = project(piece->batch, find_columns(piece->schema->columns, lines), values);
      for (std::size_t row = 0; row < batch.rows(); ++row)
        decimator.add(batch.values.subspan(row * batch.columns, batch.columns), add_reading);
      send(std::exchange(packet, {}));
    }
  }

  /// Some clients confirm each reading with a 1, and any ends with a 0.
  bool wants_more_readings() {
    std::array<char, 16384> piece{};
    for (int reads = 0; reads < 16 && peer_.channel.is_readable(0ns); ++reads) {
      const std::size_t size = peer_.channel.read(piece, boot_time());
      if (size == 0) return false;
      confirmations_.append(piece.data(), size);
      std::string_view rest = confirmations_;
      for (; rest.size() >= 4; rest.remove_prefix(4)) {
        if (little_endian(as_bytes(rest.substr(0, 4))) == 0) return false;
      }
      confirmations_.erase(0, confirmations_.size() - rest.size());
    }
    return true;
  }

  void create_counter() {
    const std::string name = take_text();
    const std::int32_t frequency = take_integer();
    const bool aggregates = take_integer() != 0;
    const std::string mask = take_text();
    const auto [meter, schema] = open(name);
    if (!schema || frequency < 0 || frequency > top_frequency(*schema)) return answer(pmlib_refusal);
    const std::vector<Line> lines = lines_in_mask(mask, *schema);
    if (std::all_of(lines.begin(), lines.end(), [](const Line& line) { return line.name.empty(); }))
      return answer(pmlib_refusal);
    {
      const std::lock_guard lock(server_.mutex_);
      counter_id_ = server_.next_id_ = server_.next_id_ % 2'000'000'000 + 1;
      server_.counters_[*counter_id_] = {meter, peer_.address.text(), numbers_of(lines)};
    }
    const Store* const store = meter->history().store();
    Counter counter(*meter, {lines, stride_for(frequency, *schema), aggregates},
                    store != nullptr ? store->folder() : server_.settings_.spool_folder, server_.spools_);
    answer(0);
    for (Op op = Op::create_counter; op != Op::finalize;) {
      op = await_op(counter);
      if (op == Op::get && !counter.is_running()) {
        send_samples(counter, *meter, lines.size());
      } else {
        answer(apply(op, counter) ? 0 : pmlib_refusal);
      }
    }
  }

  Op await_op(Counter& counter) {
    const Nanos deadline = boot_time() + longest_counter_idle;
    for (;;) {
      counter.gather();
      if (peer_.channel.is_readable(counter.expects_rows() ? 1s : deadline - boot_time())) break;
      if (boot_time() >= deadline) throw ConnectionLost("the client has been idle for too long");
    }
    deadline_ = boot_time() + longest_pmlib_request;
    return static_cast<Op>(take_integer());
  }

  static bool apply(Op op, Counter& counter) {
    if ((op == Op::start || op == Op::resume) && !counter.is_running()) {
      if (op == Op::start) counter.drop_sets();
      counter.open_set();
      return true;
    }
    if (op == Op::stop && counter.is_running()) {
      counter.close_set();
      return true;
    }
    return op == Op::finalize;
  }

  void send_samples(Counter& counter, const ServedMeter& meter, std::size_t lines) const {
    try {
      counter.complete();
    } catch (const Error& error) {
      meter.tell(fmt::format("warning: the pmlib counter of {} is lost: {}", peer_.address.text(), error.what()));
      return answer(pmlib_refusal);
    }
    Packet packet;
    packet.count(counter.offsets().back() * counter.series()).count(counter.offsets().size()).count(lines);
    for (const std::uint64_t offset : counter.offsets()) packet.count(offset);
    counter.for_each_value([&](double watts) {
      packet.real(watts, server_.settings_.sends_floats);
      if (packet.bytes.size() >= largest_write_bytes) send(std::exchange(packet, {}));
    });
    send(packet);
  }

  PmlibServer& server_;
  Peer& peer_;
  Nanos deadline_ = boot_time() + longest_pmlib_request;
  std::optional<int> counter_id_;
  std::string confirmations_;
};

void PmlibServer::serve(Peer& peer) {
  if (!peer.is_allowed) return;
  Session(*this, peer).run();
  peer.idle_since = boot_time();
  static_cast<void>(peer.channel.finish(1s));
}

}  // namespace powermeter::service
