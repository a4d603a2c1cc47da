#include "bindings/sections/trace.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>

#include <nlohmann/json.hpp>

#include "drivers/base/text.hpp"

namespace powermeter::sections {
namespace {

using TraceJson = nlohmann::json;

// A saved trace is the edges of each thread, then JSON with the rest, then where that begins.
constexpr std::size_t offset_bytes = 8;
constexpr int trace_version = 1;

Nanos nanos_in(const TraceJson& json) {
  constexpr std::int64_t latest = std::int64_t{1} << 61U;
  return Nanos(std::clamp(json.get<std::int64_t>(), -latest, latest));
}

Trace trace_in(const TraceJson& json, const std::string& path) {
  if (json.at("version") != trace_version) throw Error(path + " is from another release of the library");
  Trace trace{.rank = json.at("rank"),
              .host = json.at("host"),
              .meter = {json.at("daemon"), json.at("lines"), json.at("run_folder")},
              .from = nanos_in(json.at("from")),
              .to = nanos_in(json.at("to")),
              .sections = json.at("sections"),
              .warnings = json.at("warnings"),
              .file = path};
  for (const TraceJson& pair : json.at("clock"))
    trace.clock.pairs.push_back({nanos_in(pair.at(0)), nanos_in(pair.at(1))});
  for (const TraceJson& saved : json.at("threads")) {
    ThreadTrace& thread = trace.threads.emplace_back(ThreadTrace{{{saved.at("offset"), saved.at("size")}}, {}, {}});
    for (const TraceJson& work : saved.at("work"))
      thread.work[work.at(0)] = {{work.at(1), work.at(2)}, {work.at(3), work.at(4)}};
  }
  return trace;
}

}  // namespace

void Trace::save(const std::string& path) const {
  const std::string unfinished = path + ".part";
  const UniqueFd out = open_output(unfinished, O_TRUNC | O_NOFOLLOW);
  std::uint64_t offset = 0;
  const auto write = [&](std::string_view bytes) {
    if (!write_all(out.get(), bytes)) throw_errno("cannot write " + unfinished);
    offset += bytes.size();
  };
  TraceJson json{{"version", trace_version},
                 {"rank", rank},
                 {"host", host},
                 {"daemon", meter.daemon},
                 {"lines", meter.lines},
                 {"run_folder", meter.run_folder},
                 {"from", from.count()},
                 {"to", to.count()},
                 {"sections", sections},
                 {"warnings", warnings},
                 {"clock", TraceJson::array()},
                 {"threads", TraceJson::array()}};
  for (const service::ClockMap::Pair& pair : clock.pairs)
    json["clock"].push_back({pair.boot.count(), pair.offset.count()});
  for (std::size_t thread = 0; thread < threads.size(); ++thread) {
    const std::uint64_t begin = offset;
    EdgeReader reader(*this, thread);
    for (std::string bytes; !(bytes = reader.next_bytes()).empty();) write(bytes);
    TraceJson all_work = TraceJson::array();
    for (const auto& [section, work] : threads[thread].work)
      all_work.push_back(
          {section, work.inclusive.flops, work.inclusive.bytes, work.exclusive.flops, work.exclusive.bytes});
    json["threads"].push_back({{"offset", begin}, {"size", offset - begin}, {"work", all_work}});
  }
  std::string rest = json.dump(-1, ' ', false, TraceJson::error_handler_t::replace);
  append_little_endian(rest, offset, offset_bytes);
  write(rest);
  // Another machine sees only what has reached the file server.
  if (!sync_data(out.get()) || std::rename(unfinished.c_str(), path.c_str()) != 0) throw_errno("cannot write " + path);
}

Trace Trace::load(const std::string& path) try {
  const UniqueFd in = open_input(path);
  const std::uint64_t end = std::max<std::uint64_t>(file_size(in.get()), offset_bytes) - offset_bytes;
  const std::uint64_t begin = std::min(little_endian(as_bytes(read_at(in.get(), end, offset_bytes, path))), end);
  return trace_in(TraceJson::parse(read_at(in.get(), begin, end - begin, path)), path);
} catch (const TraceJson::exception&) {
  throw Error(path + " is damaged");
}

EdgeReader::EdgeReader(const Trace& trace, std::size_t thread)
    : trace_(&trace), thread_(&trace.threads.at(thread)), time_(trace.from) {}

std::string EdgeReader::next_bytes() {
  constexpr std::uint64_t piece_bytes = 32768;
  const std::vector<FilePart>& parts = thread_->parts;
  for (; part_ < parts.size() && read_of_part_ == parts[part_].size; ++part_) read_of_part_ = 0;
  if (part_ >= parts.size()) return part_++ == parts.size() ? thread_->tail : "";
  // Opened anew, since a job can have more ranks than a process has descriptors.
  std::string bytes = read_at(open_input(trace_->file).get(), parts[part_].offset + read_of_part_,
                              std::min(parts[part_].size - read_of_part_, piece_bytes), trace_->file);
  if (bytes.empty()) throw Error(trace_->file + " is cut short");
  read_of_part_ += bytes.size();
  return bytes;
}

std::optional<std::uint64_t> EdgeReader::next_number() {
  std::uint64_t number = 0;
  for (unsigned shift = 0; shift < 63; shift += 7) {
    if (used_ == bytes_.size()) {
      bytes_ = next_bytes();
      used_ = 0;
      if (bytes_.empty()) return std::nullopt;
    }
    const auto byte = static_cast<std::uint8_t>(bytes_[used_++]);
    number |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return number;
  }
  throw Error(trace_->file + " is damaged");
}

std::optional<Edge> EdgeReader::next() {
  const std::optional<std::uint64_t> code = next_number();
  if (!code) return std::nullopt;
  const Nanos step(static_cast<std::int64_t>(next_number().value_or(forever.count())));
  if (*code / 2 >= trace_->sections.size()) throw Error(trace_->file + " is damaged");
  // A thread may have been in a call as the recording was cut short.
  if (step > trace_->to - time_) return std::nullopt;
  return Edge{static_cast<std::uint32_t>(*code / 2), *code % 2 == 1, time_ += step};
}

}  // namespace powermeter::sections
