#pragma once

#include "service/store/history.hpp"
#include "service/store/segment_reader.hpp"

namespace powermeter::service {

/// Reads a history in order, from the store or from memory, wherever its reader has got to. It holds nothing back
/// from the meter, so one that falls behind costs no more than one that keeps up.
class Cursor {
 public:
  struct Stretch {
    SchemaPtr schema;
    Batch batch;  ///< Valid until the next call.
    /// Rows before these, and after this time, are no longer to be had.
    std::optional<Time> lost_after{};
    bool is_loss_damage = false;            ///< As opposed to age, or a store that could not be written.
    const StatedColumns* stated = nullptr;  ///< Set if the rows are means, and wider than their schema.
  };

  /// For a reader that can use only full rows, the time that is thinned is lost.
  Cursor(const History& history, Time after, bool takes_means = true)
      : history_(history), after_(after), takes_means_(takes_means) {}

  /// Nothing if there is no later row yet. Throws `Error` if the store cannot be read.
  std::optional<Stretch> next();

  /// The last row given, or where it began.
  [[nodiscard]] Time position() const { return after_; }

 private:
  std::optional<Stretch> read_store(Time memory_follows);
  Stretch give(const SchemaPtr& schema, const Batch& batch, const StatedColumns* stated = nullptr);

  const History& history_;
  Time after_;
  bool takes_means_;
  std::optional<Time> lost_after_;
  bool is_loss_damage_ = false;
  std::shared_ptr<const Chunk> chunk_;
  std::optional<SegmentReader> reader_;
  Segment segment_;
  Rows rows_;
};

}  // namespace powermeter::service
