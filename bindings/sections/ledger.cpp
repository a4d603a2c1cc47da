#include "bindings/sections/ledger.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <queue>
#include <set>
#include <unordered_map>

#include <fmt/core.h>

#include "analysis/energy/sums.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::sections {
namespace {

// As for `run`.
constexpr int fewest_periods = 10;

/// Sums since the meter's first process began.
struct Reading {
  Nanos time{};
  EnergyCurve::Point energy{};
  double joules_of_one = 0;  ///< What a thread gets that is in a section all the time.
};

/// Adds up the time in which it has been entered more often than left.
struct OpenTime {
  std::size_t depth = 0;
  std::uint64_t spans = 0;
  Reading since;
  Nanos time{};
  double joules = 0;
  double joules_of_one = 0;
  EnergyCurve::Sums flawed;

  void enter(const Reading& now) {
    if (depth++ == 0) since = now;
  }

  /// Returns whether that ends a span.
  bool leave(const Reading& now) {
    if (--depth > 0) return false;
    ++spans;
    time += now.time - since.time;
    joules += now.energy.joules - since.energy.joules;
    joules_of_one += now.joules_of_one - since.joules_of_one;
    if (now.energy.flawed == since.energy.flawed) return true;
    flawed.resize(now.energy.flawed->size());
    for (std::size_t at = 0; at < flawed.size(); ++at)
      flawed[at] += (*now.energy.flawed)[at] - (since.energy.flawed ? (*since.energy.flawed)[at] : EnergySum{});
    return true;
  }
};

/// One section in one thread, in one process, or on the whole meter.
struct SectionScope {
  std::size_t name = 0;
  SectionScope* wider = nullptr;
  OpenTime inclusive{};
  OpenTime exclusive{};
  std::uint64_t calls = 0;
  double inclusive_joules = 0;  ///< The shares of its threads.
  double exclusive_joules = 0;
  SectionWork work{};
};

using ScopesByName = std::unordered_map<std::size_t, SectionScope>;

struct ThreadState {
  const Trace* trace;
  std::size_t process;
  std::size_t number;
  EdgeReader reader;
  std::optional<Edge> next{};
  ScopesByName tallies{};  ///< By the process's own numbers for its sections.
  std::vector<SectionScope*> open{};
};

/// Keeps the spans of sections up to a number in all, and drops those sections that have the most.
class SpanKeeper {
 public:
  explicit SpanKeeper(std::size_t most_spans) : room_(most_spans) {}

  void add(std::size_t name, const Span& span) {
    if (dropped_.contains(name)) return;
    spans_[name].push_back(span);
    if (room_-- > 0) return;
    const auto most = std::max_element(spans_.begin(), spans_.end(),
                                       [](const auto& a, const auto& b) { return a.second.size() < b.second.size(); });
    room_ = most->second.size() - 1;
    dropped_.insert(most->first);
    spans_.erase(most);
  }

  void fill(Ledger& ledger, const std::map<std::string, std::size_t>& index_of) {
    std::map<std::size_t, const std::string*> names;
    for (const auto& [name, index] : index_of) names[index] = &name;
    for (const auto& [index, spans] : spans_) {
      for (const Span& span : spans) {
        for (const auto& [time, edge] : {std::pair{span.from, Event::Edge::begin}, {span.to, Event::Edge::end}})
          ledger.markers.push_back({.type = Event::Type::marker, .time = time, .message = *names[index], .edge = edge});
      }
    }
    std::stable_sort(ledger.markers.begin(), ledger.markers.end(), is_earlier);
    ledger.unmarked.assign(dropped_.begin(), dropped_.end());
  }

 private:
  std::size_t room_;
  std::map<std::size_t, std::vector<Span>> spans_;
  std::set<std::size_t> dropped_;
};

class Sweep {
 public:
  Sweep(std::span<const Trace* const> traces, const std::map<std::string, std::size_t>& index_of, EnergyCurve* curve)
      : traces_(traces),
        index_of_(index_of),
        curve_(curve),
        process_tallies_(traces.size()),
        spans_(curve != nullptr && curve->has_little_room ? 1000 : 20000) {}

  Ledger run() {
    Nanos end = Nanos::min();
    now_.time = Nanos::max();
    for (std::size_t process = 0; process < traces_.size(); ++process) {
      const Trace& trace = *traces_[process];
      now_.time = std::min(now_.time, on_meter_clock(trace, trace.from));
      end = std::max(end, on_meter_clock(trace, trace.to));
      for (std::size_t thread = 0; thread < trace.threads.size(); ++thread)
        queue_next(threads_.emplace_back(ThreadState{&trace, process, thread, {trace, thread}}));
    }
    OpenTime whole;
    whole.enter(now_);
    while (!due_.empty()) {
      const auto [time, thread] = due_.top();
      due_.pop();
      advance(time);
      follow(*thread);
    }
    advance(end);
    whole.leave(now_);
    return settle(whole);
  }

 private:
  /// With no edge left, a thread is still due at its process's end, to close what is open.
  void queue_next(ThreadState& thread) {
    thread.next = thread.reader.next();
    if (thread.next || !thread.open.empty())
      due_.emplace(on_meter_clock(*thread.trace, thread.next ? thread.next->time : thread.trace->to), &thread);
  }

  void advance(Nanos time) {
    if (time <= now_.time) return;
    const double joules_before = now_.energy.joules;
    now_.time = time;
    if (curve_ != nullptr) now_.energy = curve_->at(time);
    if (busy_.depth > 0) now_.joules_of_one += (now_.energy.joules - joules_before) / static_cast<double>(busy_.depth);
    has_overlap_ = has_overlap_ || busy_.depth > 1;
  }

  SectionScope& tally_for(ThreadState& thread, std::uint32_t section) {
    SectionScope& own = thread.tallies[section];
    if (own.wider != nullptr) return own;
    own.name = index_of_.at(thread.trace->sections.at(section));
    SectionScope& of_meter = meter_tallies_.try_emplace(own.name, SectionScope{own.name}).first->second;
    own.wider =
        &process_tallies_[thread.process].try_emplace(own.name, SectionScope{own.name, &of_meter}).first->second;
    return own;
  }

  void follow(ThreadState& thread) {
    if (!thread.next) {
      while (!thread.open.empty()) {
        unstopped_.insert(thread.open.back()->name);
        stop(thread, *thread.open.back());
      }
      return;
    }
    SectionScope& figures = tally_for(thread, thread.next->section);
    thread.next->is_start ? start(thread, figures) : stop(thread, figures);
    queue_next(thread);
  }

  void start(ThreadState& thread, SectionScope& figures) {
    thread.open.empty() ? busy_.enter(now_) : leave_innermost(*thread.open.back());
    thread.open.push_back(&figures);
    for (SectionScope* scope = &figures; scope != nullptr; scope = scope->wider) {
      ++scope->calls;
      scope->inclusive.enter(now_);
      scope->exclusive.enter(now_);
    }
  }

  void stop(ThreadState& thread, SectionScope& figures) {
    const auto found = std::find(thread.open.rbegin(), thread.open.rend(), &figures);
    if (found == thread.open.rend()) throw Error(thread.trace->file + " is damaged");
    leave_innermost(*thread.open.back());
    thread.open.erase(found.base() - 1);
    for (SectionScope* scope = &figures; scope != nullptr; scope = scope->wider) {
      if (scope->inclusive.leave(now_) && scope->wider == nullptr)
        spans_.add(scope->name, {to_time(scope->inclusive.since.time), to_time(now_.time)});
    }
    if (thread.open.empty()) busy_.leave(now_);
    for (SectionScope* scope = thread.open.empty() ? nullptr : thread.open.back(); scope != nullptr;
         scope = scope->wider)
      scope->exclusive.enter(now_);
  }

  void leave_innermost(SectionScope& figures) const {
    for (SectionScope* scope = &figures; scope != nullptr; scope = scope->wider) scope->exclusive.leave(now_);
  }

  [[nodiscard]] Cost cost_of(const OpenTime& open, double joules) const {
    return curve_ != nullptr ? curve_->cost_of(open.time, joules, open.flawed) : Cost::unknown(open.time);
  }

  [[nodiscard]] SectionCosts costs_of(const ScopesByName& tallies) const {
    SectionCosts costs;
    for (const auto& [key, figures] : tallies) {
      const OpenTime& inclusive = figures.inclusive;
      // On the whole meter a section has all the energy of its time, as `report` would give it.
      SectionCost& cost = costs[figures.name] = {
          figures.calls, cost_of(inclusive, figures.wider == nullptr ? inclusive.joules : figures.inclusive_joules),
          cost_of(figures.exclusive, figures.exclusive_joules)};
      cost.inclusive.work = figures.work.inclusive;
      cost.exclusive.work = figures.work.exclusive;
      cost.is_too_short = curve_ != nullptr && inclusive.spans > 0 &&
                          inclusive.time / static_cast<std::int64_t>(inclusive.spans) < fewest_periods * curve_->period;
    }
    return costs;
  }

  static void pass_up(ThreadState& thread) {
    const std::map<std::uint32_t, SectionWork>& declared = thread.trace->threads[thread.number].work;
    for (auto& [section, figures] : thread.tallies) {
      const auto work = declared.find(static_cast<std::uint32_t>(section));
      for (SectionScope* scope = &figures; scope != nullptr; scope = scope->wider) {
        scope->inclusive_joules += figures.inclusive.joules_of_one;
        scope->exclusive_joules += figures.exclusive.joules_of_one;
        if (work == declared.end()) continue;
        scope->work.inclusive += work->second.inclusive;
        scope->work.exclusive += work->second.exclusive;
      }
    }
  }

  Ledger settle(const OpenTime& whole) {
    Ledger ledger;
    for (const Trace* const trace : traces_) ledger.processes.push_back({trace->rank, trace->host});
    for (ThreadState& thread : threads_) {
      pass_up(thread);
      ledger.processes[thread.process].threads.push_back(costs_of(thread.tallies));
    }
    for (std::size_t process = 0; process < traces_.size(); ++process)
      ledger.processes[process].sections = costs_of(process_tallies_[process]);
    OpenTime outside = whole;
    outside.time -= busy_.time;
    for (std::size_t at = 0; at < busy_.flawed.size(); ++at) outside.flawed[at] = outside.flawed[at] - busy_.flawed[at];
    ledger.meter = {{},
                    cost_of(whole, whole.joules),
                    cost_of(outside, whole.joules - busy_.joules),
                    curve_ != nullptr ? to_seconds(curve_->period) : std::nan(""),
                    has_overlap_,
                    costs_of(meter_tallies_)};
    spans_.fill(ledger, index_of_);
    for (const auto& [name, index] : index_of_) {
      if (unstopped_.empty() || index != *unstopped_.begin()) continue;
      ledger.warnings.push_back(
          fmt::format("the section '{}' was still open, so it counts up to the end{}", printable(name),
                      unstopped_.size() > 1 ? fmt::format(" (and {} more)", unstopped_.size() - 1) : ""));
    }
    return ledger;
  }

  using Due = std::pair<Nanos, ThreadState*>;

  std::span<const Trace* const> traces_;
  const std::map<std::string, std::size_t>& index_of_;
  EnergyCurve* curve_;
  std::deque<ThreadState> threads_;
  std::vector<ScopesByName> process_tallies_;
  ScopesByName meter_tallies_;
  std::priority_queue<Due, std::vector<Due>, std::greater<>> due_;
  Reading now_;
  OpenTime busy_;  // Its depth is the number of threads that are in a section.
  bool has_overlap_ = false;
  SpanKeeper spans_;
  std::set<std::size_t> unstopped_;
};

}  // namespace

Nanos on_meter_clock(const Trace& trace, Nanos boot) {
  return trace.clock.pairs.empty() ? boot : trace.clock.at(boot);
}

Ledger share_energy(std::span<const Trace* const> traces, const std::map<std::string, std::size_t>& index_of,
                    EnergyCurve* curve) {
  return Sweep(traces, index_of, curve).run();
}

}  // namespace powermeter::sections
