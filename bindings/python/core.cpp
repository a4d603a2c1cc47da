// What the Python package needs of the library. Nothing here holds the interpreter's lock while it waits.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <pthread.h>

#include <future>
#include <mutex>

#include "bindings/python/open_meter.hpp"
#include "drivers/stream/event_mailbox.hpp"
#include "drivers/stream/quantities.hpp"

namespace powermeter::python {
namespace {

namespace nb = nanobind;

constexpr std::chrono::milliseconds between_looks(50);

int forks = 0;

/// A forked child has none of the threads behind a value. It must not use it, nor destroy it, which would stop the
/// meter.
template <typename Value>
class OfThisProcess {
 public:
  explicit OfThisProcess(Value value) : value_(std::make_unique<Value>(std::move(value))) {}
  OfThisProcess(OfThisProcess&&) noexcept = default;
  ~OfThisProcess() {
    if (is_foreign()) static_cast<void>(value_.release());
  }

  [[nodiscard]] bool is_foreign() const { return forks_ != forks; }

  Value* operator->() const {
    if (is_foreign())
      throw Error("this meter belongs to the process that opened it, and not to a forked one", "forked");
    return value_.get();
  }

 private:
  std::unique_ptr<Value> value_;
  int forks_ = forks;
};

/// Calls `wait`, which waits a little, until it returns true. Ctrl-C cuts that short.
template <typename Wait>
void wait_patiently(Wait wait) {
  const auto unlocked = [&] {
    const nb::gil_scoped_release release;
    return wait();
  };
  while (!unlocked()) {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
}

template <typename Future>
void wait_for_result(const Future& future) {
  wait_patiently([&] { return future.wait_for(between_looks) == std::future_status::ready; });
}

template <typename Number>
nb::object array_of(std::vector<Number> numbers, std::initializer_list<std::size_t> shape) {
  if (numbers.empty()) return nb::none();
  auto* const kept = new std::vector<Number>(std::move(numbers));
  const nb::capsule owner(kept, [](void* vector) noexcept { delete static_cast<std::vector<Number>*>(vector); });
  return nb::cast(nb::ndarray<nb::numpy, Number>(kept->data(), shape, owner));
}

class PythonWindow {
 public:
  explicit PythonWindow(Window window) : state_(State{std::move(window)}) {}

  void end() {
    // Whoever waits for it has ended it.
    if (!state_.is_foreign() && !state_->is_awaited && state_->window) state_->window->end();
  }

  std::string json() {
    State& state = *state_.operator->();
    state.is_awaited = true;
    wait_patiently([&] {
      const std::unique_lock lock(*state.mutex, between_looks);
      if (!lock || !state.window || !state.window->wait(between_looks)) return lock && !state.window;
      state.json = state.window->energy().json;
      state.window.reset();
      return true;
    });
    return state.json;
  }

 private:
  struct State {
    std::optional<Window> window;
    bool is_awaited = false;
    std::unique_ptr<std::timed_mutex> mutex = std::make_unique<std::timed_mutex>();
    std::string json{};
  };

  OfThisProcess<State> state_;
};

struct CopiedRows {
  std::vector<std::int64_t> micros;
  std::vector<double> values;
  std::vector<std::uint16_t> counts;
};

std::optional<CopiedRows> read_rows(Meter& meter) {
  const std::optional<Batch> batch = meter.read();
  if (!batch) return std::nullopt;
  CopiedRows rows{{}, {batch->values.begin(), batch->values.end()}, {batch->counts.begin(), batch->counts.end()}};
  for (const Time time : batch->times) rows.micros.push_back(time.time_since_epoch().count());
  return rows;
}

class PythonMeter {
 public:
  PythonMeter(const std::string& source, const std::map<std::string, std::string>& given) : state_(State{}) {
    Options options = options_of(source, given, [notices = state_->notices](const Event& event) {
      if (event.type == Event::Type::notice && event.message.starts_with("warning: ")) notices->post(event);
    });
    std::stop_source stop;
    options.stop = stop.get_token();
    std::future<Meter> opening = std::async(std::launch::async, open_meter, options);
    try {
      wait_for_result(opening);
    } catch (...) {
      stop.request_stop();
      throw;
    }
    state_->meter = std::make_shared<Meter>(opening.get());
    for (const Line& line : meter().lines()) columns.push_back(line.name + std::string(name_of(line.quantity).suffix));
  }

  PythonMeter(const PythonMeter&) = delete;
  PythonMeter& operator=(const PythonMeter&) = delete;
  ~PythonMeter() {
    if (!is_foreign() && state_->meter) state_->meter->stop();
  }

  [[nodiscard]] bool is_foreign() const { return state_.is_foreign(); }
  PythonWindow section(const std::string& name) { return PythonWindow(meter().section(name)); }

  /// A read that Ctrl-C has cut short goes on, and the next call gets its rows.
  nb::object read() {
    if (!state_->meter) return nb::none();
    if (!state_->reading.valid())
      state_->reading = std::async(std::launch::async,
                                   [kept = state_->meter]() mutable { return read_rows(*std::exchange(kept, {})); });
    const Reading reading = state_->reading;
    wait_for_result(reading);
    state_->reading = {};
    std::optional<CopiedRows> rows = reading.get();
    if (!rows) return nb::none();
    const std::size_t count = rows->micros.size();
    return nb::make_tuple(array_of(std::move(rows->micros), {count}),
                          array_of(std::move(rows->values), {count, columns.size()}),
                          array_of(std::move(rows->counts), {count, columns.size()}));
  }

  std::map<std::string, std::uint64_t> totals() {
    const Totals all = state_->meter ? state_->meter->totals() : state_->last_totals;
    return {{"frames", all.frames},
            {"frames_lost", all.frames_lost},
            {"rows_dropped", all.rows_dropped},
            {"gaps", all.gaps},
            {"clipped", all.clipped},
            {"reconnects", all.reconnects},
            {"impossible_values", all.impossible_values},
            {"line_errors", all.line_errors}};
  }

  std::vector<std::string> take_warnings() {
    std::vector<Event> events;
    state_->notices->collect(events);
    std::vector<std::string> texts;
    texts.reserve(events.size());
    for (const Event& event : events) texts.push_back(event.message.substr(event.message.find(' ') + 1));
    return texts;
  }

  void close() {
    if (!state_->meter) return;
    std::shared_ptr<Meter> closing = std::move(state_->meter);
    Reading reading = std::exchange(state_->reading, {});
    closing->stop();
    state_->last_totals = closing->totals();
    const nb::gil_scoped_release release;
    reading = {};
    closing.reset();
  }

  std::vector<std::string> columns;

 private:
  using Reading = std::shared_future<std::optional<CopiedRows>>;

  struct State {
    std::shared_ptr<EventMailbox> notices = std::make_shared<EventMailbox>();
    std::shared_ptr<Meter> meter{};
    Reading reading{};
    Totals last_totals{};
  };

  Meter& meter() {
    if (!state_->meter) throw Error("the meter is closed", "closed");
    return *state_->meter;
  }

  OfThisProcess<State> state_;
};

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object kind = nb::module_::import_("powermeter._errors")
                                .attr(dynamic_cast<const InputError*>(&error) != nullptr ? "InputError" : "Error");
    const nb::object message = nb::bytes(error.what()).attr("decode")("utf-8", "replace");
    PyErr_SetObject(kind.ptr(), kind(message, std::string(error.code())).ptr());
  }
}

void define(const nb::module_& module) {
  ::pthread_atfork(nullptr, nullptr, [] { ++forks; });
  nb::register_exception_translator(translate);
  nb::set_leak_warnings(false);
  module.attr("version") = POWERMETER_VERSION;
  nb::class_<PythonWindow>(module, "Window").def("end", &PythonWindow::end).def("json", &PythonWindow::json);
  nb::class_<PythonMeter>(module, "Meter")
      .def(nb::init<const std::string&, const std::map<std::string, std::string>&>())
      .def_ro("columns", &PythonMeter::columns)
      .def("is_foreign", &PythonMeter::is_foreign)
      .def("section", &PythonMeter::section)
      .def("read", &PythonMeter::read)
      .def("totals", &PythonMeter::totals)
      .def("take_warnings", &PythonMeter::take_warnings)
      .def("close", &PythonMeter::close);
}

}  // namespace
}  // namespace powermeter::python

NB_MODULE(_core, module) {  // NOLINT
  powermeter::python::define(module);
}
