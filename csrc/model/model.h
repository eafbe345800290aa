#pragma once

#include <optional>

#include "model/encoder.h"
#include "model/front_end.h"
#include "model/transducer.h"
#include "model/vocabulary.h"

namespace parakeet {

// The newest layout that this code reads. Files without the key are parakeet.cpp's, which it reads too.
constexpr int kFormatVersion = 1;

// A checked model file and the networks bound to it. It never changes, so any thread may use it.
struct Model {
  explicit Model(const std::string& path);

  int frame_samples() const { return front_end.hop() * encoder.subsampling_factor(); }

  GgufFile file;
  FrontEnd front_end;
  Encoder encoder;
  std::vector<Piece> vocabulary;
  std::optional<Transducer> transducer;
  std::optional<Linear> ctc_head;
};

}  // namespace parakeet
