#include "stream/stream.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "pipeline/windows.h"
#include "stream/cached_stream.h"
#include "stream/window_stream.h"

namespace parakeet {
namespace {

constexpr int kShortestStepMs = 80;
constexpr int kLongestStepMs = 8000;

}  // namespace

std::unique_ptr<Stream> Stream::open(Recogniser& recogniser, const Settings& settings, const StreamPolicy& policy,
                                     std::optional<int> chunk_ms) {
  const Model& model = recogniser.model();
  const std::vector<Band> bands = model.stream_bands();
  if (bands.empty()) {
    if (chunk_ms && (*chunk_ms < kShortestStepMs || *chunk_ms > kLongestStepMs)) {
      throw OptionError("chunk_ms is ", *chunk_ms, ", outside ", kShortestStepMs, " to ", kLongestStepMs);
    }
    return std::make_unique<WindowStream>(recogniser, settings, policy, chunk_ms);
  }
  std::string offered;
  for (const Band band : bands) {
    if (!chunk_ms || *chunk_ms == model.chunk_ms(band))
      return std::make_unique<CachedStream>(recogniser, settings, policy, band);
    offered += concat(offered.empty() ? "" : ", ", model.chunk_ms(band));
  }
  throw OptionError("this model has no chunks of ", chunk_ms.value_or(0), " ms; it has: ", offered);
}

Stream::Stream(Recogniser& recogniser, const Settings& settings, const StreamPolicy& policy)
    : recogniser_(recogniser), settings_(settings), policy_(policy), language_(settings_.language) {}

Update Stream::accept(Clip block) {
  samples_.insert(samples_.end(), block.samples, block.samples + block.count);
  advance();
  return take_update();
}

Update Stream::finish() {
  flush();
  return take_update();
}

Update Stream::take_update() {
  update_.pending = joined_text(pending());
  return std::exchange(update_, {});
}

void Stream::forget(int64_t needed, int64_t judged) {
  const int hop = recogniser_.model().front_end.hop();
  const int64_t first = std::min(needed, judged - samples(policy_.vad_seconds)) / hop * hop;
  if (first - origin_ < recogniser_.sample_rate()) return;
  samples_.erase(samples_.begin(), samples_.begin() + (first - origin_));
  origin_ = first;
}

int64_t Stream::last_sound(int64_t now) const {
  const int64_t begin = std::max<int64_t>(0, now - samples(policy_.vad_seconds));
  const int64_t end =
      EnergyVad(recogniser_.model().front_end, recogniser_.kernels(), audio(begin, now), settings_.policy.vad)
          .last_sound(0, now - begin);
  return end > 0 ? begin + end : 0;
}

void Stream::commit(Words words) {
  for (Word& word : words) {
    word.confine(committed_until_, INT64_MAX);
    committed_until_ = word.end();
    update_.words.push_back(std::move(word));
    in_utterance_ = true;
  }
}

void Stream::signal(Marker type, int64_t time) {
  update_.events.push_back({type, time});
  in_utterance_ = false;
}

void Stream::end_utterance() {
  if (in_utterance_) signal(Marker::kEndOfUtterance, committed_until_);
}

void Stream::note_language(const std::string& detected) {
  if (settings_.language.empty() && !detected.empty()) language_ = detected;
}

}  // namespace parakeet
