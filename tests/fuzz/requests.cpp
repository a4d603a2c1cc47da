// What a client can send to the daemon's HTTP port, and the addresses that a user types.

#include "service/client/daemon_client.hpp"
#include "service/protocols/api/routes.hpp"
#include "service/protocols/net/network.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace powermeter::fuzz {
namespace {

using namespace service;

/// Nothing if it is refused, or not whole.
std::optional<HttpMessage> parse_in_pieces(std::string_view bytes, std::size_t piece_bytes) try {
  const std::unique_ptr<HttpParser> parser =
      bytes.starts_with("HTTP") ? HttpParser::for_response() : HttpParser::for_request();
  for (std::string unparsed; !bytes.empty() && !parser->is_done(); parser->put(unparsed)) {
    unparsed += bytes.substr(0, piece_bytes);
    bytes.remove_prefix(std::min(piece_bytes, bytes.size()));
  }
  return parser->is_done() ? std::optional(parser->message) : std::nullopt;
} catch (const HttpError&) {
  return std::nullopt;
}

}  // namespace

void try_requests(std::string_view input) {
  const unsigned choice = take_choice(input);
  const std::string encoded = percent_encode(input);
  ensure(percent_decode(encoded) == input && encoded.find_first_of("./") == std::string::npos);
  if (choice == 'n') {
    const Network network = Network::parse(input);
    ensure(network.contains(network.address));
  } else if (choice == 'u') {
    ensure(!MeterAddress::parse(input).meter.empty());
  } else if (const std::optional<HttpMessage> whole = parse_in_pieces(input, input.size())) {
    const std::optional<HttpMessage> pieced = parse_in_pieces(input, 1 + choice);
    ensure(!pieced || (pieced->body == whole->body && pieced->target == whole->target));
    Target::parse(whole->target);
    for (const Event& marker : parse_markers(whole->body, {})) {
      const Event stored = StoredEvent::of(marker).event;
      ensure(stored.message == marker.message && stored.time == marker.time && stored.edge == marker.edge);
    }
  }
}

}  // namespace powermeter::fuzz
