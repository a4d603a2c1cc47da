#include "analysis/logs/overlap.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "analysis/logs/tables/cells.hpp"
#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/stream/schema.hpp"

namespace powermeter {
namespace {

struct PlacedLine {
  std::size_t meter = 0;
  std::size_t column = 0;
  std::string name;   ///< In lower case, and after its device's if its table has several.
  std::string shown;  ///< As in the results.
  bool is_chosen = false;
  LinePlace place{};
  std::vector<std::size_t> outers{};

  [[nodiscard]] bool counts() const { return is_chosen && place.inside.empty(); }
  [[nodiscard]] bool is_on_other_node_than(const PlacedLine& other) const {
    return !place.node.empty() && !other.place.node.empty() && place.node != other.place.node;
  }
};

/// What comes before a word that says that the line holds others, as "node1." in node1.wall.
std::optional<std::string> scope_of_whole(const std::string& name) {
  for (const std::string& word : words_of(name)) {
    if (word == "wall" || word == "mains" || word == "total" || word == "system" || word == "psys")
      return name.substr(0, name.find(word));
  }
  return std::nullopt;
}

class OverlapSearch {
 public:
  OverlapSearch(const std::vector<OfferedLines>& offer, const std::vector<std::vector<std::size_t>>& chosen,
                const DeclaredOverlap& declared)
      : offer_(offer), declared_(declared) {
    const bool has_several =
        std::count(chosen.begin(), chosen.end(), std::vector<std::size_t>()) + 1 < std::ssize(chosen);
    std::vector<std::string> names;
    std::vector<std::string> paths;
    for (std::size_t meter = 0; meter < offer.size(); ++meter) {
      paths.push_back(offer[meter].path);
      first_of_meter_.push_back(lines_.size());
      for (const Line& line : offer[meter].lines) {
        const std::string full = offer[meter].meter + "." + line.name;
        lines_.push_back({meter, lines_.size() - first_of_meter_.back(),
                          to_lower(offer[meter].device.empty() ? line.name : offer[meter].device + "." + line.name),
                          has_several ? full : line.name});
        names.push_back(line.name);
      }
      for (const std::size_t column : chosen[meter]) line_at(meter, column).is_chosen = true;
    }
    const NodeNames nodes(names, paths, declared.nodes);
    for (std::size_t at = 0; at < lines_.size(); ++at) {
      const OfferedLines& meter = offer[lines_[at].meter];
      const std::string node = nodes.node_of(names[at], meter.path);
      lines_[at].place.node = node.empty() ? to_lower(meter.node) : node;
    }
  }

  Overlap run(std::vector<std::vector<std::size_t>>& chosen, const SumFinder& find_sums) {
    follow_names();
    for (const DeclaredOverlap::Inside& inside : declared_.inside) follow(inside);
    if (!declared_.are_all_apart) put_chips_in_mains();
    for (PlacedLine& line : lines_) settle(line);
    for (std::size_t meter = 0; meter < chosen.size() && find_sums; ++meter) {
      std::vector<std::size_t> counted = chosen[meter];
      std::erase_if(counted, [&](std::size_t column) { return line_at(meter, column).place.is_inside_own_meter; });
      for (const std::size_t column : find_sums(meter, counted)) {
        line_at(meter, column).place.inside = "the lines that it sums";
        line_at(meter, column).place.is_inside_own_meter = true;
        line_at(meter, column).place.is_inside_own_node =
            line_at(meter, column).name != line_at(meter, column).place.node;
      }
    }
    if (!declared_.are_all_apart) {
      doubt_wholes();
      doubt_meters();
    }
    for (std::size_t meter = 0; meter < chosen.size(); ++meter) {
      std::stable_partition(chosen[meter].begin(), chosen[meter].end(),
                            [&](std::size_t column) { return !line_at(meter, column).place.is_inside_own_meter; });
      MeterNames& names = overlap_.meters.emplace_back(offer_[meter].names_of(chosen[meter]));
      for (const std::size_t column : chosen[meter]) {
        names.places.push_back(line_at(meter, column).place);
        names.places.back().is_chip_estimate = is_chip(meter);
      }
      if (is_chip(meter) && !chosen[meter].empty()) {
        overlap_.warnings.push_back(Warning::note(fmt::format(
            "{} the machine's own estimates, which a meter may not bear out",
            chosen.size() > 1 ? "The figures of " + printable(offer_[meter].meter) + " are" : "These figures are")));
      }
    }
    return std::move(overlap_);
  }

 private:
  PlacedLine& line_at(std::size_t meter, std::size_t column) { return lines_[first_of_meter_[meter] + column]; }
  [[nodiscard]] bool is_chip(std::size_t meter) const { return is_own_estimate(offer_[meter].reach); }

  /// A machine's processors and its graphics cards do not overlap, so they count as of one source.
  [[nodiscard]] const std::string& source_of(const PlacedLine& line) const {
    const auto is_alone = [&](Reach reach) { return std::ranges::count(offer_, reach, &OfferedLines::reach) == 1; };
    const bool is_beside_processors =
        offer_[line.meter].reach == Reach::graphics && is_alone(Reach::graphics) && is_alone(Reach::processors);
    return is_beside_processors ? std::ranges::find(offer_, Reach::processors, &OfferedLines::reach)->source
                                : offer_[line.meter].source;
  }

  [[nodiscard]] bool is_apart(const PlacedLine& line) const {
    return declared_.apart.contains(to_lower(offer_[line.meter].meter));
  }

  /// A line that has the name of its node, or of the start of other lines, is their total.
  void follow_names() {
    std::map<std::string, std::size_t> of_node;
    std::map<std::pair<std::size_t, std::string>, std::size_t> of_name;
    for (std::size_t at = 0; at < lines_.size(); ++at) {
      if (lines_[at].name == lines_[at].place.node) of_node.emplace(lines_[at].name, at);
      of_name[{lines_[at].meter, lines_[at].name}] = at;
    }
    for (PlacedLine& line : lines_) {
      const std::string_view whole = outer_name(line.name, [&](std::string_view name) {
        return of_name.contains({line.meter, std::string(name)});
      });
      const auto node = of_node.find(line.place.node);
      if (node != of_node.end() && line.name.starts_with(node->first + "_")) {
        line.place.node.clear();
      } else if (node != of_node.end() && line.name != node->first) {
        line.outers.push_back(node->second);
      } else if (!whole.empty() && line.place.node != line.name) {
        line.outers.push_back(of_name.at({line.meter, std::string(whole)}));
      }
    }
  }

  /// By any of their names, from the most exact that finds some.
  [[nodiscard]] std::vector<std::size_t> lines_called(std::string_view list) const {
    std::set<std::size_t> found;
    for (const std::string_view item : split(list, ',')) {
      const std::string name = to_lower(item);
      const auto ways_of = [&](const PlacedLine& line) {
        const OfferedLines& meter = offer_[line.meter];
        return std::array{line.name == name || to_lower(meter.meter + "." + meter.lines[line.column].name) == name,
                          to_lower(meter.meter) == name,
                          line.name.ends_with("." + name) || line.name.ends_with("_" + name) ||
                              line.place.node == name ||
                              to_lower(meter.path).find("/" + name + ".") != std::string::npos || name == "*"};
      };
      for (std::size_t way = 0, before = found.size(); way < 3 && found.size() == before; ++way) {
        for (std::size_t at = 0; at < lines_.size(); ++at) {
          if (ways_of(lines_[at]).at(way)) found.insert(at);
        }
      }
    }
    return {found.begin(), found.end()};
  }

  void follow(const DeclaredOverlap::Inside& inside) {
    const std::vector<std::size_t> inner = lines_called(inside.inner);
    const std::vector<std::size_t> outer = lines_called(inside.outer);
    if (inside.must_apply && (inner.empty() || outer.empty() || inner == outer)) {
      const auto name_of = [&](const PlacedLine& line) {
        return offer_[line.meter].meter + "." + offer_[line.meter].lines[line.column].name;
      };
      throw InputError(!inner.empty() && !outer.empty()
                           ? "--inside: nothing lies inside itself"
                           : fmt::format("--inside: '{}' is no meter, node or line; the lines are {}",
                                         printable(inner.empty() ? inside.inner : inside.outer),
                                         printable(join(lines_, ", ", name_of), 400)));
    }
    // Where several nodes have such an outer line, each holds only its own.
    std::map<std::string, std::vector<std::size_t>> of_node;
    for (const std::size_t at : outer) of_node[lines_[at].place.node].push_back(at);
    for (const std::size_t at : inner) {
      PlacedLine& line = lines_[at];
      const auto own = of_node.size() == 1 && (inner.size() == 1 || line.place.node.empty() || of_node.contains(""))
                           ? of_node.begin()
                           : of_node.find(line.place.node);
      if (own == of_node.end() || std::binary_search(outer.begin(), outer.end(), at)) continue;
      line.outers.insert(line.outers.end(), own->second.begin(), own->second.end());
    }
  }

  /// Unless something else has been said of them, or they are known to be on another node.
  void put_chips_in_mains() {
    for (PlacedLine& line : lines_) {
      const auto is_of_other_meter = [&](std::size_t outer) { return lines_[outer].meter != line.meter; };
      if (!is_chip(line.meter) || is_apart(line) || std::ranges::any_of(line.outers, is_of_other_meter)) continue;
      for (std::size_t at = 0; at < lines_.size(); ++at) {
        const PlacedLine& outer = lines_[at];
        const bool is_mains = offer_[outer.meter].reach == Reach::mains ||
                              (!is_chip(outer.meter) && scope_of_whole(to_lower(offer_[outer.meter].meter)) == "");
        if (is_mains && outer.is_chosen && !line.is_on_other_node_than(outer) && outer.outers.empty())
          line.outers.push_back(at);
      }
    }
  }

  /// Goes outwards, also through lines that are not chosen.
  void settle(PlacedLine& line) {
    std::set<std::size_t> seen;
    for (std::vector<std::size_t> next = line.outers; !next.empty();) {
      const PlacedLine& outer = lines_[next.back()];
      const bool is_new = seen.insert(next.back()).second;
      next.pop_back();
      if (&outer == &line)
        throw InputError(fmt::format("`inside` goes round in a circle, through {}", printable(line.shown)));
      if (!is_new) continue;
      next.insert(next.end(), outer.outers.begin(), outer.outers.end());
      if (!outer.is_chosen) continue;
      const bool is_whole_meter = outer.meter != line.meter && line.outers.size() > 1;
      if (line.place.inside.empty()) line.place.inside = is_whole_meter ? offer_[outer.meter].meter : outer.shown;
      line.place.is_inside_own_meter = line.place.is_inside_own_meter || outer.meter == line.meter;
      if (line.place.node.empty()) line.place.node = outer.place.node;
      line.place.is_inside_own_node = line.place.is_inside_own_node || outer.place.node == line.place.node;
    }
  }

  /// Such as "wall" beside "cpu".
  void doubt_wholes() {
    for (PlacedLine& whole : lines_) {
      const std::optional<std::string> scope = scope_of_whole(whole.name);
      if (!whole.is_chosen || whole.place.is_inside_own_meter || is_apart(whole) ||
          (!scope && whole.name != whole.place.node))
        continue;
      for (const PlacedLine& part : lines_) {
        const bool is_beside = scope ? part.name.starts_with(*scope) && !scope_of_whole(part.name.substr(scope->size()))
                                     : is_named_after(part.name, whole.name, '_');
        if (!is_beside || part.is_on_other_node_than(whole) || !part.is_chosen || part.place.is_inside_own_meter ||
            source_of(part) != source_of(whole) || part.place.inside != whole.place.inside)
          continue;
        whole.place.may_overlap = whole.place.may_overlap || whole.counts();
        whole.place.may_overlap_in_meter = whole.place.may_overlap_in_meter || part.meter == whole.meter;
        whole.place.may_overlap_in_node =
            whole.place.may_overlap_in_node || (whole.counts() && part.place.node == whole.place.node);
        if (whole.counts())
          tell_of_doubt(whole.shown, part.shown,
                        fmt::format("'*={}'", printable(scope ? whole.name.substr(scope->size()) : whole.name)));
      }
    }
  }

  /// Two meters, unless they are known to be on different nodes.
  void doubt_meters() {
    std::map<std::string, std::map<std::string, const PlacedLine*>> sources_of_node;
    std::map<std::string, const PlacedLine*> sources;
    for (const PlacedLine& line : lines_) {
      if (!line.counts() || is_apart(line)) continue;
      sources_of_node[line.place.node].emplace(source_of(line), &line);
      sources.emplace(source_of(line), &line);
    }
    for (PlacedLine& line : lines_) {
      if (!line.counts() || is_apart(line)) continue;
      const auto& rivals = line.place.node.empty() ? sources : sources_of_node[line.place.node];
      if (rivals.size() < 2) continue;
      line.place.may_overlap = true;
      line.place.may_overlap_in_node = true;
      const PlacedLine& other = *std::next(rivals.begin(), rivals.begin()->first == source_of(line) ? 1 : 0)->second;
      const std::string& first = offer_[line.meter].meter;
      const std::string& second = offer_[other.meter].meter;
      const bool is_second_whole = scope_of_whole(to_lower(second)).has_value();
      tell_of_doubt(
          first, second,
          printable(fmt::format("{}={}", is_second_whole ? first : second, is_second_whole ? second : first)));
    }
  }

  void tell_of_doubt(const std::string& one, const std::string& other, const std::string& example) {
    if (!overlap_.warnings.empty()) return;
    overlap_.warnings.push_back(
        {"total_withheld",
         fmt::format(
             "there is no total, since {} and {} may measure the same watts. If one holds the other, say so, as "
             "in --inside {}; if they do not overlap, give --apart",
             printable(one), printable(other), example),
         true});
  }

  const std::vector<OfferedLines>& offer_;
  const DeclaredOverlap& declared_;
  std::vector<PlacedLine> lines_;
  std::vector<std::size_t> first_of_meter_;
  Overlap overlap_;
};

}  // namespace

Overlap find_overlap(const std::vector<OfferedLines>& offer, std::vector<std::vector<std::size_t>>& chosen,
                     const DeclaredOverlap& declared, const SumFinder& find_sums) {
  return OverlapSearch(offer, chosen, declared).run(chosen, find_sums);
}

}  // namespace powermeter
