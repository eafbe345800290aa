#pragma once

#include "stream/stream.h"

namespace parakeet {

// For cache-aware models: each chunk goes through the encoder once, as in NeMo's streaming.
class CachedStream final : public Stream {
 public:
  CachedStream(Recogniser& recogniser, const Settings& settings, const StreamPolicy& policy, Band band);

 private:
  void advance() override;
  void flush() override;
  Words pending() const override;

  // Encodes the next feature frames, and decodes them chunk by chunk.
  void step(int feature_frames, bool is_last);
  void decode(Inference& inference, FrameSpan chunk);
  void take(const Emissions& emissions);
  Words words_of(const Emissions& emissions) const;
  void commit_held(bool all);
  void notice_pause();

  EncoderCache cache_;
  Frames context_;  // The last feature frames, which the subsampling looks back at.
  int64_t features_done_ = 0;
  int frames_done_ = 0;
  int64_t encoded_until_ = 0;

  Search search_;
  int last_token_frame_ = 0;
  Emissions held_;  // Those of words that may go on.
  bool model_marks_ends_;

  // After a marker, the prediction network may never speak again. A fallback decoder runs beside it until one does.
  std::optional<Search> fallback_;
  Emissions fallback_emissions_;
};

}  // namespace parakeet
