// Lets benchmarks vary any value of the policy, by a name such as "windows.longest_seconds". Only the name is checked.
#include <map>

#include "base/errors.h"
#include "bindings/bindings.h"

namespace parakeet {
namespace {

void change(Policy& policy, const std::string& name, double value) {
  const auto assign = [=](auto& field) { field = static_cast<std::decay_t<decltype(field)>>(value); };
#define PARAKEET_FIELD(path) \
  if (name == #path) return assign(policy.path)
  PARAKEET_FIELD(search.token_margin);
  PARAKEET_FIELD(search.duration_margin);
  PARAKEET_FIELD(search.paths_per_text);
  PARAKEET_FIELD(search.longest_disagreement_tokens);
  PARAKEET_FIELD(search.speculative_margin);
  PARAKEET_FIELD(search.speculative_tokens);
  PARAKEET_FIELD(search.speculative_paths);
  PARAKEET_FIELD(search.clear_margin);
  PARAKEET_FIELD(search.longest_pause_in_phrase_seconds);
  PARAKEET_FIELD(vad.sound_db);
  PARAKEET_FIELD(vad.smoothing_frames);
  PARAKEET_FIELD(vad.floor_block_frames);
  PARAKEET_FIELD(vad.floor_reach_blocks);
  PARAKEET_FIELD(vad.leakage_db);
  PARAKEET_FIELD(vad.level_quantile);
  PARAKEET_FIELD(vad.silence_db);
  PARAKEET_FIELD(vad.pause_reach_frames);
  PARAKEET_FIELD(vad.dip_reach_frames);
  PARAKEET_FIELD(vad.pause_weight);
  PARAKEET_FIELD(windows.longest_seconds);
  PARAKEET_FIELD(windows.shortest_seconds);
  PARAKEET_FIELD(windows.overlap_seconds);
  PARAKEET_FIELD(windows.short_pause_seconds);
  PARAKEET_FIELD(windows.long_pause_seconds);
  PARAKEET_FIELD(windows.margin_seconds);
  PARAKEET_FIELD(windows.shortest_sound_seconds);
  PARAKEET_FIELD(windows.quietest_db);
  PARAKEET_FIELD(windows.loudest_db);
  PARAKEET_FIELD(windows.pad_edges);
  PARAKEET_FIELD(windows.abrupt_edge_seconds);
  PARAKEET_FIELD(windows.quiet_stretch_seconds);
  PARAKEET_FIELD(windows.lead_stretches);
  PARAKEET_FIELD(windows.tail_stretches);
  PARAKEET_FIELD(windows.padding_db);
  PARAKEET_FIELD(retry.enabled);
  PARAKEET_FIELD(retry.decoder_restarts);
  PARAKEET_FIELD(retry.deepest_level);
  PARAKEET_FIELD(retry.shortest_gap_seconds);
  PARAKEET_FIELD(retry.least_speech_seconds);
  PARAKEET_FIELD(retry.speech_db);
  PARAKEET_FIELD(retry.credible_confidence);
  PARAKEET_FIELD(retry.short_window_seconds);
  PARAKEET_FIELD(retry.least_speech_in_short_window_seconds);
  PARAKEET_FIELD(retry.noise_lead_seconds);
  PARAKEET_FIELD(retry.noise_tail_seconds);
  PARAKEET_FIELD(overlap.tolerance_seconds);
  PARAKEET_FIELD(overlap.disagreement_weight);
  PARAKEET_FIELD(mix.period_seconds);
  PARAKEET_FIELD(mix.memory_seconds);
  PARAKEET_FIELD(mix.opposite_correlation);
  PARAKEET_FIELD(mix.stride_frames);
  PARAKEET_FIELD(hotwords.bonus_per_character);
  PARAKEET_FIELD(hotwords.largest_bonus);
  PARAKEET_FIELD(stream.vad_seconds);
  PARAKEET_FIELD(stream.tick_seconds);
  PARAKEET_FIELD(stream.step_seconds);
  PARAKEET_FIELD(stream.end_of_utterance_seconds);
  PARAKEET_FIELD(stream.look_ahead_seconds);
  PARAKEET_FIELD(stream.longest_wait_seconds);
  PARAKEET_FIELD(stream.longest_hotword_seconds);
  PARAKEET_FIELD(stream.shortest_window_seconds);
  PARAKEET_FIELD(stream.longest_window_seconds);
  PARAKEET_FIELD(stream.most_context_seconds);
  PARAKEET_FIELD(stream.least_context_seconds);
  PARAKEET_FIELD(stream.recomputed_seconds);
  PARAKEET_FIELD(stream.most_growth);
  PARAKEET_FIELD(stream.encoder_cache_seconds);
  PARAKEET_FIELD(stream.most_frames_per_pass);
  PARAKEET_FIELD(stream.most_held_tokens);
  PARAKEET_FIELD(stream.stuck_seconds);
  PARAKEET_FIELD(stream.pause_seconds);
  PARAKEET_FIELD(stream.pause_in_noise_seconds);
  PARAKEET_FIELD(segments.pause_seconds);
  PARAKEET_FIELD(segments.longest_seconds);
  PARAKEET_FIELD(segments.held_seconds);
  PARAKEET_FIELD(cues.line_characters);
  PARAKEET_FIELD(cues.longest_seconds);
  PARAKEET_FIELD(cues.cue_cost);
  PARAKEET_FIELD(cues.clause_cost);
  PARAKEET_FIELD(cues.pause_seconds);
  PARAKEET_FIELD(schedule.passes_per_batch);
  PARAKEET_FIELD(schedule.least_frames_per_window);
  PARAKEET_FIELD(schedule.clip_seconds);
  PARAKEET_FIELD(schedule.turn_seconds);
  PARAKEET_FIELD(schedule.piece_seconds);
#undef PARAKEET_FIELD
  throw OptionError("the policy has no value '", name, "'");
}

}  // namespace

void bind_policy(py::module_& module) {
  py::classh<Policy>(module, "Policy")
      .def(py::init([](const std::map<std::string, double>& changes) {
             Policy policy;
             for (const auto& [name, value] : changes) change(policy, name, value);
             return policy;
           }),
           py::arg("changes"));
}

}  // namespace parakeet
