// Each stage of the path from bytes to text, beside memcpy and a printf loop on the same frames.

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include "bench/printf_loop.hpp"
#include "drivers/meters/devices.hpp"
#include "drivers/recording/csv_formatter.hpp"
#include "drivers/recording/description.hpp"
#include "drivers/stream/pipeline.hpp"
#include "tests/support/model_bench.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::bench {
namespace {

constexpr std::size_t frames = 64000;
constexpr std::size_t frame_bytes = 24;  // Of an Ardupower with 16 lines.
constexpr std::size_t read_bytes = 1024 * frame_bytes;

/// Runs `pass`, which goes through all the frames once, for as long as the library wants.
template <typename Pass>
void measure(benchmark::State& state, Pass pass) {
  while (state.KeepRunning()) {
    pass();
    benchmark::ClobberMemory();
  }
  state.SetItemsProcessed(state.iterations() * static_cast<std::int64_t>(frames));
}

template <typename OnRead>
void for_each_read(const std::string& wire, OnRead on_read) {
  for (std::size_t at = 0; at < wire.size(); at += read_bytes)
    on_read(as_bytes(wire).subspan(at, std::min(read_bytes, wire.size() - at)));
}

void copy_bytes(benchmark::State& state, const std::string& wire) {
  std::vector<std::uint8_t> buffer(read_bytes);
  benchmark::DoNotOptimize(buffer.data());
  measure(state, [&] {
    for_each_read(wire, [&](Bytes piece) {
      std::memcpy(buffer.data(), piece.data(), piece.size());
      benchmark::ClobberMemory();
    });
  });
}

void through_ring(benchmark::State& state, const std::string& wire) {
  Ring ring(128 * std::size_t{1024});
  measure(state, [&] {
    for_each_read(wire, [&](Bytes piece) {
      std::memcpy(ring.space().data(), piece.data(), piece.size());
      ring.commit(piece.size());
      ring.consume(ring.contents().size());
    });
  });
}

void with_printf(benchmark::State& state, std::string wire, const Setup& setup) {
  using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;
  const File out(std::fopen("/dev/null", "we"), &std::fclose);
  measure(state, [&] {
    const File in(::fmemopen(wire.data(), wire.size(), "r"), &std::fclose);
    printf_loop(in.get(), out.get(), setup.lines);
  });
}

void decode(benchmark::State& state, const std::string& wire, const Setup& setup) {
  const std::unique_ptr<Driver> driver = setup.device->make_driver(setup.request);
  std::vector<std::uint16_t> counts(1024 * driver->format().cells());
  std::vector<double> values(counts.size());
  std::vector<Stamp> stamps(1024);
  measure(state, [&] {
    for (Bytes rest = as_bytes(wire); !rest.empty();) {
      rest = rest.subspan(driver->decoder()
                              .decode(rest, InputEnd::closed, {counts.data(), values.data(), 1024, stamps.data()})
                              .consumed());
    }
  });
}

void feed(Pipeline& pipeline, Bytes piece) {
  std::memcpy(pipeline.space().data(), piece.data(), piece.size());
  pipeline.apply({Input::Kind::drained, {}, pipeline.space().first(piece.size())});
}

void calibrate(benchmark::State& state, const std::string& wire, const Setup& setup) {
  const std::unique_ptr<Driver> driver = setup.device->make_driver(setup.request);
  RowBuilder builder(setup, driver->format());
  // Two sets of rows take turns, and each keeps the counts decoded into it once.
  Rows rows;
  for (int turn = 0; turn < 2; ++turn) {
    builder.commit(driver->decoder().decode(as_bytes(wire), InputEnd::more, builder.room(1000)).frames);
    builder.release(1000);
    builder.take(rows);
  }
  measure(state, [&] {
    for (std::size_t done = 0; done < frames; done += 1000) {
      builder.room(1000);
      builder.commit(1000);
      builder.release(1000);
      benchmark::DoNotOptimize(builder.take(rows));
    }
  });
}

void whole_path(benchmark::State& state, const std::string& wire, const Setup& setup, bool with_text) {
  const std::unique_ptr<Driver> driver = setup.device->make_driver(setup.request);
  Pipeline pipeline(setup, *driver, {}, setup.device->pacing == Pacing::by_stamps ? 0 : 1.0 / 480);
  CsvFormatter formatter(schema_of(setup, 0), {});
  Rows rows;
  measure(state, [&] {
    for_each_read(wire, [&](Bytes piece) {
      feed(pipeline, piece);
      if (pipeline.take(rows) && with_text)
        benchmark::DoNotOptimize(formatter.format(rows.view(setup.lines.size())).data());
    });
  });
}

/// Prints the table of docs/performance.md, with the best of each benchmark's repetitions.
class TableReporter final : public benchmark::BenchmarkReporter {
 public:
  static constexpr const char* baseline = "Baseline: read a frame and printf";

  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type != Run::RT_Iteration) continue;
      auto& [name, rate] = best_[run.family_index];
      name = run.run_name.function_name;
      rate = std::max(rate, run.counters.at("items_per_second").value);
      if (name == baseline) baseline_rate_ = rate;
    }
  }

  void Finalize() override {
    fmt::print("| Stage, in memory | Million frames/s | Times the printf loop |\n|---|--:|--:|\n");
    for (const auto& [index, result] : best_) {
      fmt::print("| {} | {:.2f} | {:.1f} |\n", result.first, result.second / 1e6, result.second / baseline_rate_);
    }
  }

 private:
  std::map<std::int64_t, std::pair<std::string, double>> best_;
  double baseline_rate_ = 0;
};

}  // namespace
}  // namespace powermeter::bench

int main(int argc, char** argv) {
  using namespace powermeter;
  using namespace powermeter::bench;
  const Setup board = test::setup_of("ardupower", 16);
  const std::string board_wire = test::ardupower_frames(frames, 16);

  const auto add = [](const char* name, auto function, auto... arguments) {
    benchmark::RegisterBenchmark(name, function, arguments...)->Repetitions(5)->MinTime(0.2);
  };
  add("Baseline: memcpy", copy_bytes, board_wire);
  add(TableReporter::baseline, with_printf, board_wire, board);
  add("Ring", through_ring, board_wire);
  add("Ardupower decoder", decode, board_wire, board);
  add("Ardupower decoder, damaged", decode, test::damaged(board_wire), board);
  add("Calibration", calibrate, board_wire, board);
  add("Ardupower bytes to timed watts", whole_path, board_wire, board, false);
  add("Ardupower bytes to CSV", whole_path, board_wire, board, true);
  add("Ardupower bytes to CSV, damaged", whole_path, test::damaged(board_wire), board, true);
  for (const Device& device : devices()) {
    if (&device == board.device || device.pacing == Pacing::by_asking) continue;
    const test::Recording recording = test::Recording::of(device, frames);
    add(fmt::format("{} decoder", device.title).c_str(), decode, recording.wire, recording.setup);
    add(fmt::format("{} bytes to CSV", device.title).c_str(), whole_path, recording.wire, recording.setup, true);
  }

  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  TableReporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter);
  return 0;
}
