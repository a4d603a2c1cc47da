#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bindings/sections/trace.hpp"
#include "drivers/stream/input.hpp"

namespace powermeter::sections {

/// A process's place in its job, by the launcher's variables. With no MPI to talk through, the ranks leave their traces
/// in a folder for rank 0. One launch may run several programs in turn, so each trace is named by its rank and its
/// time.
class Ranks {
 public:
  Ranks();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] bool is_alone() const { return size_ == 1; }
  [[nodiscard]] bool is_on_one_host() const { return is_on_one_host_; }
  /// Why the ranks will not be able to meet, if that is plain.
  [[nodiscard]] std::string obstacle() const;

  /// Both throw `Error`.
  void announce() const;
  void hand_in(const Trace& trace) const;
  /// Adds those of the other ranks, waiting until none has come for `timeout`. Returns what is wrong, in words.
  std::vector<std::string> collect(std::vector<Trace>& traces, Nanos timeout) const;
  /// Once the traces have been read.
  void clear_away(const std::vector<Trace>& traces) const;

 private:
  static constexpr int unknown_size = -1;

  [[nodiscard]] bool is_folder_ours() const;
  void put_in_folder(std::string_view suffix, const std::function<void(const std::string&)>& write) const;
  [[nodiscard]] int count_ranks() const;

  int rank_ = 0;
  int size_ = 1;
  bool is_on_one_host_ = true;
  Time began_ = to_time(HostClock().now());
  std::string parent_;
  std::string folder_;
};

}  // namespace powermeter::sections
