#pragma once

// What the daemon and `view` both answer.

#include "analysis/energy/figures_json.hpp"
#include "analysis/energy/interval_sums.hpp"
#include "service/protocols/http/server.hpp"
#include "service/protocols/http/url.hpp"

namespace powermeter::service {

inline constexpr std::string_view json_lines_type = "application/x-ndjson";
inline constexpr std::size_t reply_piece_bytes = 32768;

inline void send_json(Reply& reply, const Json& json, int status = 200) {
  reply.send(status, json_type, json_text(json, -1));
}

void require_method(const HttpMessage& request, std::string_view method, Reply& reply);

/// Returns false if no file of the page is asked for.
bool answer_with_page(const HttpMessage& request, const Target& target, Reply& reply, int status_of_index = 200);

/// By the parameter `points`. Throws `InputError`.
std::size_t outline_points(const Target& target);

/// `walk` gives the pieces, whose lines are those of `names`. The extremes of the total are known from `extremes_from`.
void send_outline(Reply& reply, const MeterNames& names, Time extremes_from,
                  const std::function<void(const IntervalSums::Emit&)>& walk);

}  // namespace powermeter::service
