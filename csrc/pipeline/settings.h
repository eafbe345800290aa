#pragma once

#include <optional>

#include "decode/search.h"
#include "pipeline/policy.h"

namespace parakeet {

// What a caller asks for.
struct DecodeOptions {
  std::string decoder;  // Empty is the model's best.
  std::string language;
  std::shared_ptr<const Hotwords> hotwords;  // Or null. Sessions may share them: a long list takes time to prepare.
  int beam_size = 1;
  std::optional<int> attention_context;
};

// The same, checked and bound to a model. Throws OptionError.
struct Settings {
  Settings(const Model& model, const DecodeOptions& options, const PipelinePolicy& tuning = {});

  std::string language;  // Empty unless one was asked for.
  int prompt;
  std::optional<Band> attention_context;  // Replaces the model's usual one.
  std::shared_ptr<const Hotwords> hotwords;
  SearchConfig search;
  PipelinePolicy policy;
};

// Some of "tdt", "rnnt" and "ctc", best first.
std::vector<std::string> decoders_of(const Model& model);

}  // namespace parakeet
