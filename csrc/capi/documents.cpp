#include "capi/documents.h"

#include <iomanip>

#include "base/errors.h"
#include "capi/parakeet_capi.h"

namespace parakeet {
namespace {

std::string json_string(const std::string& text) {
  std::string json = "\"";
  for (const char byte : text) {
    if (byte == '"' || byte == '\\') json += '\\';
    const bool is_control = static_cast<unsigned char>(byte) < ' ';
    json += is_control ? concat("\\u00", byte / 16, "0123456789abcdef"[byte % 16]) : std::string(1, byte);
  }
  return json + '"';
}

void append(std::string& list, const std::string& item) { list += (list.empty() ? "" : ",") + item; }

std::string words_member(const Model& model, const Words& words) {
  std::string list;
  for (const Word& word : words) {
    append(list, concat(R"({"w":)", json_string(word.text), R"(,"start":)", seconds_text(model, word.start(), 3),
                        R"(,"end":)", seconds_text(model, word.end(), 3), R"(,"conf":)",
                        decimal_text(word.confidence(), 4), "}"));
  }
  return R"("words":[)" + list + "]";
}

std::string frame_member(const Model& model) {
  return R"("frame_sec":)" + seconds_text(model, model.frame_samples(), 6);
}

}  // namespace

std::string decimal_text(double value, int decimals) { return concat(std::fixed, std::setprecision(decimals), value); }

std::string seconds_text(const Model& model, int64_t samples, int decimals) {
  return decimal_text(static_cast<double>(samples) / model.front_end.sample_rate(), decimals);
}

int event_bits(const Update& update) {
  int bits = 0;
  for (const Event& event : update.events)
    bits |= event.type == Marker::kEndOfUtterance ? PARAKEET_EVENT_EOU : PARAKEET_EVENT_EOB;
  return bits;
}

std::string transcript_json(const Model& model, const Words& words) {
  std::string tokens;
  for (const Word& word : words) {
    for (const Token& token : word.tokens) {
      append(tokens, concat(R"({"id":)", token.id, R"(,"t":)", seconds_text(model, token.start, 3), R"(,"conf":)",
                            decimal_text(token.confidence, 4), "}"));
    }
  }
  return concat(R"({"text":)", json_string(joined_text(words)), ",", frame_member(model), ",",
                words_member(model, words), R"(,"tokens":[)", tokens, "]}");
}

std::string update_json(const Model& model, const std::string& text, const Update& update) {
  std::string events;
  for (const Event& event : update.events) {
    append(events, concat(R"({"type":")", event.name(), R"(","frame":)", event.time / model.frame_samples(), R"(,"t":)",
                          seconds_text(model, event.time, 3), "}"));
  }
  const int bits = event_bits(update);
  return concat(R"({"text":)", json_string(text), R"(,"eou":)", (bits & PARAKEET_EVENT_EOU) != 0, R"(,"eob":)",
                (bits & PARAKEET_EVENT_EOB) != 0, ",", frame_member(model), R"(,"events":[)", events, "],",
                words_member(model, update.words), "}");
}

}  // namespace parakeet
