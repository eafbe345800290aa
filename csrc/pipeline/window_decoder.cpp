#include "pipeline/window_decoder.h"

#include <algorithm>

#include "pipeline/overlap.h"
#include "pipeline/spelling.h"

namespace parakeet {

int64_t WindowDecoder::amount_of_speech(const Window& window, int64_t begin, int64_t end) const {
  const float decibels =
      std::max(settings_.policy.vad.sound_db, std::min(window.vad.contrast() / 2, policy_.speech_db));
  return window.vad.amount(begin, end, decibels);
}

bool WindowDecoder::is_credible(const Words& words) const {
  float total = 0;
  for (const Word& word : words) total += word.confidence();
  return total >= policy_.credible_confidence * static_cast<float>(words.size() + 1);
}

// A gap holds the edges of the words around it, which may come out again, whole or in part.
bool WindowDecoder::insert_if_credible(Words found, WindowResult& result) const {
  const auto place = WordMatcher(recogniser_.model().frame_samples()).fit_between(result.words, found);
  if (found.empty() || !is_credible(found)) return false;
  result.words.insert(place, found.begin(), found.end());
  result.others.clear();
  return true;
}

// NOLINTNEXTLINE(misc-no-recursion): the policy bounds it.
std::vector<WindowResult> WindowDecoder::decode(const std::vector<Window>& windows, int level) {
  return decode(windows, inference_.encode(inference_.features(clips_of(windows)), settings_), level);
}

// NOLINTNEXTLINE(misc-no-recursion)
std::vector<WindowResult> WindowDecoder::decode(const std::vector<Window>& windows, const std::vector<Frames>& encoded,
                                                int level) {
  std::vector<WindowResult> results;
  for (const Hypotheses& hypotheses : inference_.decode(encoded, settings_)) {
    const Window& window = windows[results.size()];
    const auto words = [&](const Hypothesis& hypothesis) {
      return words_of(hypothesis, window.start - window.lead, window.start, window.end());
    };
    const Hypothesis& best = hypotheses.front();
    results.push_back({words(best),
                       best.score,
                       {},
                       tagged_language(recogniser_.model(), best.emissions),
                       last_marker(recogniser_.model(), best.emissions)});
    for (auto other = hypotheses.begin() + 1; other != hypotheses.end(); ++other) {
      results.back().others.push_back({words(*other), other->score});
    }
  }
  if (!policy_.enabled) return results;
  for (int round = 0; round < policy_.decoder_restarts && settings_.search.transducer; ++round) {
    if (!restart_decoder_in_gaps(windows, encoded, results)) break;
  }
  if (level < policy_.deepest_level) decode_gaps_alone(windows, level, results);
  if (level == 0) retry_short_windows(windows, results);
  return results;
}

Words WindowDecoder::words_of(const Hypothesis& hypothesis, int64_t origin, int64_t start, int64_t end) const {
  Words words = clean_words(recogniser_.model(), hypothesis.emissions, origin, start, end);
  respell(settings_.search.hotwords, words);
  return words;
}

std::vector<WindowDecoder::Gap> WindowDecoder::suspect_gaps(const std::vector<Window>& windows,
                                                            const std::vector<WindowResult>& results) const {
  const int64_t shortest = recogniser_.to_samples(policy_.shortest_gap_seconds);
  std::vector<Gap> gaps;
  for (size_t index = 0; index < windows.size(); ++index) {
    const Window& window = windows[index];
    const auto consider = [&](int64_t begin, int64_t end) {
      if (window.start + end <= window.final_until) return;
      if (end - begin >= shortest &&
          amount_of_speech(window, begin, end) >= recogniser_.to_samples(policy_.least_speech_seconds)) {
        gaps.push_back({index, begin, end});
      }
    };
    int64_t begin = 0;
    for (const Word& word : results[index].words) {
      consider(begin, word.start() - window.start);
      begin = word.end() - window.start;
    }
    if (results[index].words.empty()) {
      // The whole window again would give the same nothing.
      if (window.length < 2 * shortest) continue;
      const int64_t least = std::max(shortest, window.length / 8);
      begin = window.vad.quietest(least, window.length - least);
      consider(0, begin);
    }
    consider(begin, window.length);
  }
  return gaps;
}

// Often only the prediction network is stuck, in a state that expects nothing more. A fresh one costs next to nothing.
bool WindowDecoder::restart_decoder_in_gaps(const std::vector<Window>& windows, const std::vector<Frames>& encoded,
                                            std::vector<WindowResult>& results) {
  const int step = recogniser_.model().frame_samples();
  const std::vector<Gap> gaps = suspect_gaps(windows, results);
  if (gaps.empty()) return false;
  std::vector<FrameSpan> slices;
  for (const Gap& gap : gaps) {
    const int64_t lead = windows[gap.window].lead;
    const auto first = static_cast<int>(divide_up(lead + gap.begin, step));
    const Frames& frames = encoded[gap.window];
    const int end = std::min(frames.count(), static_cast<int>(divide_up(lead + gap.end, step)));
    slices.push_back({frames.row(std::min(first, end)), std::max(0, end - first)});
  }
  const std::vector<Hypotheses> hypotheses = inference_.decode(slices, settings_);
  bool found_any = false;
  for (size_t index = 0; index < gaps.size(); ++index) {
    const Gap& gap = gaps[index];
    const int64_t start = windows[gap.window].start;
    const int64_t lead = windows[gap.window].lead;
    const int64_t origin = start - lead + round_up(lead + gap.begin, step);
    const Words found = words_of(hypotheses[index].front(), origin, start + gap.begin, start + gap.end);
    found_any |= insert_if_credible(found, results[gap.window]);
  }
  return found_any;
}

// NOLINTNEXTLINE(misc-no-recursion)
void WindowDecoder::decode_gaps_alone(const std::vector<Window>& windows, int level,
                                      std::vector<WindowResult>& results) {
  const std::vector<Gap> gaps = suspect_gaps(windows, results);
  if (gaps.empty()) return;
  std::vector<Window> parts;
  for (const Gap& gap : gaps) {
    const Window& window = windows[gap.window];
    parts.push_back(make_window(recogniser_, settings_.policy,
                                {&window.samples[window.lead + gap.begin], gap.end - gap.begin},
                                window.start + gap.begin));
  }
  const std::vector<WindowResult> found = decode(parts, level + 1);
  for (size_t index = 0; index < gaps.size(); ++index) {
    insert_if_credible(found[index].words, results[gaps[index].window]);
  }
}

bool WindowDecoder::is_short_and_doubtful(const Window& window, const Words& words) const {
  if (window.will_grow || window.length > recogniser_.to_samples(policy_.short_window_seconds)) return false;
  if (words.empty())
    return amount_of_speech(window, 0, window.length) >=
           recogniser_.to_samples(policy_.least_speech_in_short_window_seconds);
  return words.size() == 1 && words.front().confidence() < policy_.credible_confidence;
}

// NOLINTNEXTLINE(misc-no-recursion)
void WindowDecoder::retry_short_windows(const std::vector<Window>& windows, std::vector<WindowResult>& results) {
  // A beam takes the greedy search's whole verdict instead, so that it is never empty where that is not.
  const bool is_greedy = settings_.search.beam_size == 1;
  std::vector<WindowResult*> doubtful;
  std::vector<Window> again;
  for (size_t index = 0; index < windows.size(); ++index) {
    if (!is_short_and_doubtful(windows[index], results[index].words)) continue;
    doubtful.push_back(&results[index]);
    again.push_back(is_greedy ? padded_with_noise(recogniser_, settings_.policy, windows[index]) : windows[index]);
  }
  if (doubtful.empty()) return;
  Settings greedy = settings_;
  greedy.search.beam_size = 1;
  const std::vector<WindowResult> found =
      WindowDecoder(recogniser_, inference_, greedy).decode(again, is_greedy ? policy_.deepest_level : 0);
  for (size_t index = 0; index < doubtful.size(); ++index) {
    const bool refutes = found[index].words.empty() && !doubtful[index]->words.empty();
    if (refutes || is_credible(found[index].words)) *doubtful[index] = found[index];
  }
}

}  // namespace parakeet
