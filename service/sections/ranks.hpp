#pragma once

#include <string>
#include <vector>

#include "service/sections/trace.hpp"

namespace powermeter::sections {

/// A process's place in its job, by the launcher's variables. With no MPI to talk through, the ranks leave their traces
/// in a folder for rank 0.
class Ranks {
 public:
  /// Also removes what this rank of an earlier job has left.
  Ranks();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] bool is_alone() const { return size_ == 1; }

  /// Throws `Error`.
  void hand_in(const Trace& trace) const;
  /// Adds those of the other ranks, waiting until none has come for `patience`. Returns what is wrong, in words.
  std::vector<std::string> collect(std::vector<Trace>& traces, Nanos patience) const;
  /// Once the traces have been read.
  void clear_away(const std::vector<Trace>& traces) const;

 private:
  [[nodiscard]] std::string path_of(int rank) const;
  [[nodiscard]] bool is_folder_ours() const;

  int rank_ = 0;
  int size_ = 1;
  std::string folder_;
};

}  // namespace powermeter::sections
