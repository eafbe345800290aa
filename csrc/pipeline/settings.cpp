#include "pipeline/settings.h"

#include "base/errors.h"
#include "model/languages.h"

namespace parakeet {
namespace {

const Transducer* head_named(const Model& model, const std::string& name) {
  std::string offered;
  for (const std::string& head : decoders_of(model)) {
    if (name.empty() || name == head) return head != "ctc" && model.transducer ? &*model.transducer : nullptr;
    offered += concat(offered.empty() ? "" : ", ", head);
  }
  throw OptionError("this model has no '", name, "' decoder; it has: ", offered);
}

std::optional<Band> band_of(std::optional<int> context) {
  if (!context) return {};
  const int side = std::min(*context, kGlobalAttention.left);
  return Band{side, side};
}

}  // namespace

Settings::Settings(const Model& model, const DecodeOptions& options, const PipelinePolicy& tuning)
    : language(find_language(model, options.language)),
      prompt(model.prompt ? model.prompt->index_of(language) : 0),
      attention_context(band_of(options.attention_context)),
      hotwords(options.hotwords ? options.hotwords : std::make_shared<Hotwords>(std::vector<Phrase>(), U"")),
      search{model,
             head_named(model, options.decoder),
             options.beam_size,
             *hotwords,
             language.empty() || model.prompt ? std::vector<int>() : foreign_tokens(model, language),
             tuning.search},
      policy(tuning) {
  if (options.beam_size < 1 || options.beam_size > kWidestBeam) {
    throw OptionError("beam_size is ", options.beam_size, ", outside 1 to ", kWidestBeam);
  }
}

std::vector<std::string> decoders_of(const Model& model) {
  std::vector<std::string> names;
  if (model.transducer) names.emplace_back(model.transducer->durations().empty() ? "rnnt" : "tdt");
  if (model.ctc_head) names.emplace_back("ctc");
  return names;
}

}  // namespace parakeet
