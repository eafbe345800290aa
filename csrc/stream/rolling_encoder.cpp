#include "stream/rolling_encoder.h"

#include <algorithm>

namespace parakeet {
namespace {

constexpr double kSettlingSeconds = 2.3;  // So the words that a step makes final are computed afresh.
constexpr int kMostGrowth = 2;
constexpr double kLongestSeconds = 24;  // More than any window of a stream.

Frames rows_of(const Frames& frames, int first, int end) {
  Frames rows(end - first, frames.width());
  std::copy_n(frames.row(first), rows.size(), rows.row(0));
  return rows;
}

}  // namespace

// Frames of a short window knew little of the voice, or of the level that the features are normalised to.
bool RollingEncoder::can_resume(const Window& window, int frames) const {
  return window.start - window.lead == origin_ && kept_.count() >= EncoderCache::kRepeatedFrames &&
         kept_.count() < frames && frames <= kMostGrowth * whole_frames_;
}

Frames RollingEncoder::encode(Call& call, const Window& window) {
  const Model& model = engine_.model();
  const auto frames_in = [&](double seconds) {
    return static_cast<int>(to_samples(engine_, seconds) / model.frame_samples());
  };
  std::vector<Frames> features = call.features({window.clip()});
  const int frames = model.encoder->output_length(features.front().count());
  const std::optional<Band> band = model.encoder->resumable_band(frames_in(kLongestSeconds));
  if (!band || frames == 0) return std::move(call.encode(std::move(features), settings_).front());

  if (can_resume(window, frames)) {
    cache_.repeated_frames = EncoderCache::kRepeatedFrames;
    const int first = (kept_.count() - cache_.repeated_frames) * model.encoder->subsampling_factor();
    features.front() = rows_of(features.front(), first, features.front().count());
  } else {
    cache_ = EncoderCache{*band};
    origin_ = window.start - window.lead;
    kept_ = {};
    whole_frames_ = frames;
  }
  const Frames fresh = std::move(call.encode_pass(features, settings_, true, &cache_).front());
  Frames whole(frames, fresh.width());
  std::copy_n(fresh.row(0), fresh.size(), std::copy_n(kept_.row(0), kept_.size(), whole.row(0)));

  const int unsettled = std::min(fresh.count(), frames_in(kSettlingSeconds));
  cache_.rewind(unsettled);
  kept_ = rows_of(whole, 0, frames - unsettled);
  return whole;
}

}  // namespace parakeet
