#include "capi/documents.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "capi/parakeet_capi.h"

namespace parakeet {
namespace {

using Json = nlohmann::ordered_json;

double rounded_time(double seconds) { return std::rint(seconds * 1e3) / 1e3; }
double rounded_confidence(double confidence) { return std::rint(confidence * 1e4) / 1e4; }

double frame_seconds(const Model& model) { return 1.0 * model.frame_samples() / model.front_end.sample_rate(); }

Json words_of(const Result& result) {
  Json words = Json::array();
  for (const TimedWord& word : result.words) {
    words.push_back({{"w", word.text},
                     {"start", rounded_time(word.start)},
                     {"end", rounded_time(word.end)},
                     {"conf", rounded_confidence(word.confidence)}});
  }
  return words;
}

// LocalAI tells by a marker at the end of the text whether the speaker had finished.
Json transcript_of(const Model& model, const Result& whole) {
  Json tokens = Json::array();
  for (const TimedToken& token : whole.tokens) {
    tokens.push_back(
        {{"id", token.id}, {"t", rounded_time(token.start)}, {"conf", rounded_confidence(token.confidence)}});
  }
  const char* marker = whole.last_marker == Marker::kEndOfUtterance ? "<EOU>"
                       : whole.last_marker == Marker::kNone         ? ""
                                                                    : "<EOB>";
  return {{"text", whole.text + marker},
          {"frame_sec", frame_seconds(model)},
          {"words", words_of(whole)},
          {"tokens", std::move(tokens)}};
}

}  // namespace

int event_bits(const Result& update) {
  int bits = 0;
  for (const TimedEvent& event : update.events) bits |= event.type == "eou" ? PARAKEET_EVENT_EOU : PARAKEET_EVENT_EOB;
  return bits;
}

std::string transcript_json(const Model& model, const Result& whole) { return transcript_of(model, whole).dump(); }

std::string transcripts_json(const Model& model, const std::vector<Result>& wholes) {
  Json list = Json::array();
  for (const Result& whole : wholes) list.push_back(transcript_of(model, whole));
  return list.dump();
}

std::string update_json(const Model& model, const std::string& text, const Result& update) {
  Json events = Json::array();
  for (const TimedEvent& event : update.events) {
    const int64_t frame = std::llround(event.time * model.front_end.sample_rate()) / model.frame_samples();
    events.push_back({{"type", event.type}, {"frame", frame}, {"t", rounded_time(event.time)}});
  }
  const int bits = event_bits(update);
  return Json{{"text", text},
              {"eou", bits & PARAKEET_EVENT_EOU ? 1 : 0},
              {"eob", bits & PARAKEET_EVENT_EOB ? 1 : 0},
              {"frame_sec", frame_seconds(model)},
              {"events", std::move(events)},
              {"words", words_of(update)}}
      .dump();
}

}  // namespace parakeet
