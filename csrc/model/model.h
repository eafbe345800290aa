#pragma once

#include <optional>

#include "model/encoder.h"
#include "model/front_end.h"
#include "model/prompt.h"
#include "model/transducer.h"
#include "model/vocabulary.h"

namespace parakeet {

// The newest layout that this code reads. Files without the key are parakeet.cpp's, which it reads too.
constexpr int kFormatVersion = 2;

// A recogniser: a checked file, and the networks bound to it. It never changes, so any thread may use it.
struct Model {
  explicit Model(GgufFile gguf);

  int frame_samples() const { return front_end.hop() * encoder->subsampling_factor(); }
  // Empty unless it is cache-aware. Features that are normalised over a whole recording cannot stream.
  std::vector<Band> stream_bands() const {
    return front_end.normalises() ? std::vector<Band>() : encoder->stream_bands();
  }
  int chunk_ms(Band band) const {
    return static_cast<int>(int64_t{1000} * band.chunk * frame_samples() / front_end.sample_rate());
  }

  GgufFile file;
  FrontEnd front_end;
  std::unique_ptr<const Encoder> encoder;
  std::optional<Prompt> prompt;
  std::vector<Piece> vocabulary;
  std::u32string characters;
  std::optional<Transducer> transducer;
  std::optional<Linear> ctc_head;
};

}  // namespace parakeet
