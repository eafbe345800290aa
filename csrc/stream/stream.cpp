#include "stream/stream.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "pipeline/windows.h"
#include "stream/cached_stream.h"
#include "stream/window_stream.h"

namespace parakeet {
namespace {

constexpr double kJudgedSeconds = 3;
constexpr double kLargestPieceSeconds = 10;  // A large block goes in pieces, so that it is never copied whole.
constexpr int kShortestHopMs = 80;
constexpr int kLongestHopMs = 8000;

}  // namespace

std::unique_ptr<Stream> Stream::open(Engine& engine, const Request& request, std::optional<int> chunk_ms) {
  const Model& model = engine.model();
  const std::vector<Band> bands = model.stream_bands();
  if (bands.empty()) {
    if (chunk_ms && (*chunk_ms < kShortestHopMs || *chunk_ms > kLongestHopMs)) {
      throw OptionError("chunk_ms is ", *chunk_ms, ", outside ", kShortestHopMs, " to ", kLongestHopMs);
    }
    return std::make_unique<WindowStream>(engine, request, chunk_ms);
  }
  std::string offered;
  for (const Band band : bands) {
    if (!chunk_ms || *chunk_ms == model.chunk_ms(band)) return std::make_unique<CachedStream>(engine, request, band);
    offered += concat(offered.empty() ? "" : ", ", model.chunk_ms(band));
  }
  throw OptionError("this model has no chunks of ", chunk_ms.value_or(0), " ms; it has: ", offered);
}

Stream::Stream(Engine& engine, const Request& request)
    : engine_(engine), settings_(engine.model(), request), language_(settings_.language) {}

// A failure in mid-step leaves the caches in no known state.
template <class Work>
Update Stream::guarded(const Work& work) {
  if (closed_) throw OptionError("the stream ", closed_, "; open a new one");
  closed_ = "has failed";
  work();
  closed_ = nullptr;
  update_.pending = joined_text(pending());
  return std::exchange(update_, {});
}

Update Stream::accept(Clip block) {
  if (!closed_) check_samples(engine_, block, position());
  return guarded([&] {
    const int64_t piece = to_samples(engine_, kLargestPieceSeconds);
    for (int64_t first = 0; first < block.count; first += piece) {
      samples_.insert(samples_.end(), block.samples + first, block.samples + std::min(block.count, first + piece));
      advance();
    }
  });
}

Update Stream::finish() {
  Update update = guarded([&] { flush(); });
  closed_ = "is finished";
  return update;
}

void Stream::forget(int64_t needed, int64_t judged) {
  const int hop = engine_.model().front_end.hop();
  const int64_t first = std::min(needed, judged - to_samples(engine_, kJudgedSeconds)) / hop * hop;
  if (first - origin_ < sample_rate()) return;
  samples_.erase(samples_.begin(), samples_.begin() + (first - origin_));
  origin_ = first;
}

int64_t Stream::last_sound(int64_t now) const {
  const int64_t begin = std::max<int64_t>(0, now - to_samples(engine_, kJudgedSeconds));
  const int64_t end =
      Activity(engine_.model().front_end, engine_.kernels(), audio(begin, now)).last_sound(0, now - begin);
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
