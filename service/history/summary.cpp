#include "service/history/summary.hpp"

namespace powermeter::service {
namespace {

using std::chrono::microseconds;

// Below this many rows, the index is too coarse for a picture.
constexpr std::int64_t most_rows_outlined = 200000;

/// Gives the consecutive blocks of a window, with the lines that are wanted.
class WindowWalk {
 public:
  /// Blocks that are made from rows end once they are as long as `grain`.
  WindowWalk(const History& history, const Span& window, const std::vector<Line>& lines, microseconds grain,
             std::function<void(const Block&)> visit)
      : history_(history), window_(window), lines_(lines), grain_(grain), visit_(std::move(visit)), done_(window.from) {
    for (const LayoutPtr& layout : history.layouts(window)) reach_ = std::max(reach_, layout->reach());
  }

  void run(bool may_use_index) {
    if (may_use_index && history_.store() != nullptr) {
      for (const Segment& segment : history_.store()->segments(window_.from, window_.to)) read_index(segment);
    }
    read_rows(Time::max());
  }

 private:
  void read_index(const Segment& segment) {
    const IndexReader index(segment);
    // A record will do only if none of its values reaches back before the window.
    const std::size_t first =
        segment.follows > window_.from + reach_ ? 0 : index.count_until(window_.from + reach_) + 1;
    const std::size_t end = index.count_until(window_.to);
    if (first >= end) return;
    if (first > 0 || done_ < segment.follows) read_rows(index.at(first).block.span.from);
    index.for_each(first, end, [&](const IndexRecord& record) {
      give(segment.layout, record.block);
      done_ = record.block.span.to;
    });
  }

  void read_rows(Time until) {
    std::optional<BlockBuilder> builder;
    const auto end_block = [&] {
      if (!builder || builder->is_empty()) return;
      give(builder->layout(), builder->block());
      builder->begin_next_block();
    };
    Cursor cursor(history_, done_ - reach_ - microseconds(1));
    Time previous{};
    for (bool is_over = false; !is_over;) {
      const std::optional<Cursor::Piece> piece = cursor.next();
      if (!piece) break;
      if (!builder || builder->layout() != piece->layout) {
        end_block();
        builder = BlockBuilder(piece->layout, previous, builder ? builder->layout().get() : nullptr, window_);
      }
      for (std::size_t row = 0; row < piece->batch.rows(); ++row) {
        previous = piece->batch.times[row];
        is_over = previous > until || builder->has_passed_window();
        if (is_over) break;
        if (builder->is_hole_before(previous)) end_block();
        previous <= done_ ? builder->skip(piece->batch, row) : builder->add(piece->batch, row);
        if (builder->block().span.to - builder->block().span.from >= grain_) end_block();
      }
    }
    end_block();
  }

  void give(const LayoutPtr& layout, const Block& block) {
    if (layout != layout_) {
      layout_ = layout;
      const std::vector<Line> its_lines = layout->setup.distinct_lines();
      sources_.clear();
      for (const Line& line : lines_) sources_.push_back(find_column(its_lines, line));
    }
    given_.span = block.span;
    given_.rows = block.rows;
    given_.lines.clear();
    for (const std::size_t source : sources_)
      given_.lines.push_back(source == no_column ? LineSum{} : block.lines[source]);
    const bool has_same_lines =
        sources_.size() == block.lines.size() && std::count(sources_.begin(), sources_.end(), no_column) == 0;
    given_.whole_rows = has_same_lines ? block.whole_rows : LineSum{};
    visit_(given_);
  }

  const History& history_;
  Span window_;
  const std::vector<Line>& lines_;
  microseconds grain_;
  std::function<void(const Block&)> visit_;
  microseconds reach_ = longest_sure_interval;
  Time done_;  // The rows up to this are accounted for.
  LayoutPtr layout_;
  std::vector<std::size_t> sources_;
  Block given_;
};

}  // namespace

std::vector<Line> merge_columns(const std::vector<LayoutPtr>& layouts) {
  std::vector<Line> columns;
  for (std::size_t left = layouts.size(); left > 0; --left) {
    for (const Line& column : layouts[left - 1]->setup.lines) {
      if (find_column(columns, column) == no_column) columns.push_back(column);
    }
  }
  std::stable_sort(columns.begin(), columns.end(), [](const Line& a, const Line& b) { return a.number < b.number; });
  return columns;
}

Block sum_window(const History& history, const Span& window, const std::vector<Line>& lines) {
  Block sum{.lines = std::vector<LineSum>(lines.size())};
  WindowWalk(history, window, lines, microseconds::max(), [&](const Block& block) { sum.merge(block); }).run(true);
  sum.span = window;
  return sum;
}

std::vector<Block> outline_window(const History& history, const Span& window, const std::vector<Line>& lines,
                                  std::size_t points) {
  const microseconds grain = (window.to - window.from) / static_cast<std::int64_t>(points);
  std::vector<Block> outline;
  const auto add = [&](const Block& block) {
    const Span last = outline.empty() ? Span{} : outline.back().span;
    // Past twice the points, holes are so many that they are shown only by what the pieces lack.
    const bool may_join = last.to == block.span.from || outline.size() > 2 * points;
    if (!outline.empty() && last.to - last.from < grain && may_join) {
      outline.back().merge(block);
    } else {
      outline.push_back(block);
    }
  };
  const auto has_many_rows = [&](const LayoutPtr& layout) {
    return (window.to - window.from) / layout->period > most_rows_outlined || grain > 500 * layout->period;
  };
  const std::vector<LayoutPtr> layouts = history.layouts(window);
  WindowWalk(history, window, lines, grain, add).run(std::any_of(layouts.begin(), layouts.end(), has_many_rows));
  return outline;
}

}  // namespace powermeter::service
