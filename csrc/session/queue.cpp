#include "session/queue.h"

#include <tuple>

namespace parakeet {
namespace {

const Policy kDefaultPolicy;

Settings settings_for(const Model& model, const SessionOptions& options, const Policy& policy) {
  Settings settings(model, options.decoding, policy);
  // Looking ahead costs a file no delay, and makes fewer errors.
  if (options.mode == Mode::kWindows && !settings.attention_context) {
    settings.attention_context = model.encoder->widest_band();
  }
  return settings;
}

}  // namespace

SessionQueue::SessionQueue(const Model& model, const SessionOptions& chosen)
    : options(chosen),
      policy(chosen.policy ? *chosen.policy : kDefaultPolicy),
      settings(settings_for(model, chosen, policy)) {}

bool SessionQueue::has_same_settings(const SessionQueue& other) const {
  const auto key = [](const SessionQueue& queue) {
    const SearchConfig& search = queue.settings.search;
    return std::tuple(queue.options.mode, &queue.policy, search.transducer, search.beam_size,
                      search.hotwords.empty() ? nullptr : &search.hotwords, std::string_view(queue.settings.language),
                      queue.options.decoding.attention_context);
  };
  return key(*this) == key(other);
}

}  // namespace parakeet
