#include "stream/rolling_encoder.h"

#include <algorithm>

namespace parakeet {
namespace {

Frames rows_of(const Frames& frames, int first, int end) {
  Frames rows(end - first, frames.width());
  std::copy_n(frames.row(first), rows.size(), rows.row(0));
  return rows;
}

}  // namespace

bool RollingEncoder::can_resume(const Window& window, int frames) const {
  return window.start - window.lead == origin_ && kept_.count() >= EncoderCache::kRepeatedFrames &&
         kept_.count() < frames && frames <= policy_.most_growth * whole_frames_;
}

Frames RollingEncoder::encode(Inference& inference, const Window& window) {
  const Model& model = recogniser_.model();
  const auto frames_in = [&](double seconds) {
    return static_cast<int>(recogniser_.to_samples(seconds) / model.frame_samples());
  };
  std::vector<Frames> features = inference.features({window.clip()});
  const int frames = model.encoder->output_length(features.front().count());
  const std::optional<Band> band = model.encoder->resumable_band(frames_in(policy_.encoder_cache_seconds));
  if (!band || frames == 0) return std::move(inference.encode(std::move(features), settings_).front());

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
  const Frames fresh = std::move(inference.encode_pass(features, settings_, true, &cache_).front());
  Frames whole(frames, fresh.width());
  std::copy_n(fresh.row(0), fresh.size(), std::copy_n(kept_.row(0), kept_.size(), whole.row(0)));

  const int unsettled = std::min(fresh.count(), frames_in(policy_.recomputed_seconds));
  cache_.rewind(unsettled);
  kept_ = rows_of(whole, 0, frames - unsettled);
  return whole;
}

}  // namespace parakeet
