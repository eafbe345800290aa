#include "pipeline/listener.h"

#include <algorithm>

#include "pipeline/spelling.h"

namespace parakeet {
namespace {

constexpr int kDeepestRepair = 3;
constexpr int kMostFreshStarts = 3;
// A gap is suspect if it is this long, and this much of it stands out by this much.
constexpr double kShortestGap = 1.5;
constexpr double kLeastSound = 0.6;
constexpr float kSpeechDecibels = 12;  // Or less, where all of the speech is buried in noise.
constexpr float kCredibleConfidence = 0.4F;
// A scrap is a window no longer than this. It has one doubtful word, or none although this much of it stands out.
constexpr double kLongestScrap = 8;
constexpr double kLeastSoundInScrap = 0.25;

int64_t amount_of_speech(const Window& window, int64_t begin, int64_t end) {
  const float decibels = std::clamp(window.activity.contrast() / 2, Activity::kSoundDecibels, kSpeechDecibels);
  return window.activity.amount(begin, end, decibels);
}

// A gap holds the edges of the words around it, which may come out again, whole or in part.
bool is_echo(const Word& found, const Word& neighbour, int64_t tolerance) {
  const bool touches = found.start() < neighbour.end() + tolerance && neighbour.start() < found.end() + tolerance;
  return touches && neighbour.folded().find(found.folded()) != std::u32string::npos;
}

// Noise that is heard on its own tends to come out as a doubtful word or two.
bool is_credible(const Words& words) {
  float total = 0;
  for (const Word& word : words) total += word.confidence();
  return total >= kCredibleConfidence * static_cast<float>(words.size() + 1);
}

bool insert_if_credible(Words found, int64_t tolerance, Hearing& hearing) {
  Words& words = hearing.words;
  if (found.empty()) return false;
  const auto after =
      std::find_if(words.begin(), words.end(), [&](const Word& word) { return word.start() > found.front().start(); });
  if (after != words.end() && is_echo(found.back(), *after, tolerance)) found.pop_back();
  if (after != words.begin() && !found.empty() && is_echo(found.front(), after[-1], tolerance))
    found.erase(found.begin());
  if (!is_credible(found)) return false;
  words.insert(after, found.begin(), found.end());
  hearing.others.clear();
  return true;
}

}  // namespace

std::vector<Clip> clips_of(const std::vector<Window>& windows) {
  std::vector<Clip> clips;
  clips.reserve(windows.size());
  for (const Window& window : windows) clips.push_back(window.clip());
  return clips;
}

// NOLINTNEXTLINE(misc-no-recursion): kDeepestRepair deep.
std::vector<Hearing> Listener::hear(const std::vector<Window>& windows, int depth) {
  return hear(windows, call_.encode(call_.features(clips_of(windows)), settings_), depth);
}

// NOLINTNEXTLINE(misc-no-recursion)
std::vector<Hearing> Listener::hear(const std::vector<Window>& windows, const std::vector<Frames>& encoded, int depth) {
  std::vector<Hearing> hearings;
  for (const Readings& readings : call_.decode(encoded, settings_)) {
    const Window& window = windows[hearings.size()];
    const auto words = [&](const Reading& reading) {
      return words_of(reading, window.start - window.lead, window.start, window.end());
    };
    const Reading& best = readings.front();
    hearings.push_back({words(best), best.score, {}, tagged_language(engine_.model(), best.emissions)});
    for (auto other = readings.begin() + 1; other != readings.end(); ++other) {
      hearings.back().others.push_back({words(*other), other->score});
    }
  }
  if (!rules_.repair) return hearings;
  for (int round = 0; round < kMostFreshStarts && settings_.search.transducer; ++round) {
    if (!decode_gaps_again(windows, encoded, hearings)) break;
  }
  if (depth < kDeepestRepair) hear_gaps_alone(windows, depth, hearings);
  if (depth == 0) hear_scraps_framed(windows, hearings);
  return hearings;
}

Words Listener::words_of(const Reading& reading, int64_t origin, int64_t start, int64_t end) const {
  Words words = clean_words(engine_.model(), reading.emissions, origin, start, end);
  respell(settings_.search.hotwords, words);
  return words;
}

std::vector<Listener::Gap> Listener::suspect_gaps(const std::vector<Window>& windows,
                                                  const std::vector<Hearing>& hearings) const {
  const int64_t shortest = to_samples(engine_, kShortestGap);
  std::vector<Gap> gaps;
  for (size_t index = 0; index < windows.size(); ++index) {
    const Window& window = windows[index];
    const auto consider = [&](int64_t begin, int64_t end) {
      if (window.start + end <= window.final_until) return;
      if (end - begin >= shortest && amount_of_speech(window, begin, end) >= to_samples(engine_, kLeastSound)) {
        gaps.push_back({index, begin, end});
      }
    };
    int64_t begin = 0;
    for (const Word& word : hearings[index].words) {
      consider(begin, word.start() - window.start);
      begin = word.end() - window.start;
    }
    if (hearings[index].words.empty()) {
      // The whole window again would give the same nothing.
      if (window.length < 2 * shortest) continue;
      const int64_t least = std::max(shortest, window.length / 8);
      begin = window.activity.quietest(least, window.length - least);
      consider(0, begin);
    }
    consider(begin, window.length);
  }
  return gaps;
}

// Often only the prediction network is stuck, in a state that expects nothing more. A fresh one costs next to nothing.
bool Listener::decode_gaps_again(const std::vector<Window>& windows, const std::vector<Frames>& encoded,
                                 std::vector<Hearing>& hearings) {
  const int step = engine_.model().frame_samples();
  const std::vector<Gap> gaps = suspect_gaps(windows, hearings);
  if (gaps.empty()) return false;
  std::vector<FrameSpan> slices;
  for (const Gap& gap : gaps) {
    const int64_t lead = windows[gap.window].lead;
    const auto first = static_cast<int>(divide_up(lead + gap.begin, step));
    const Frames& frames = encoded[gap.window];
    const int end = std::min(frames.count(), static_cast<int>(divide_up(lead + gap.end, step)));
    slices.push_back({frames.row(std::min(first, end)), std::max(0, end - first)});
  }
  const std::vector<Readings> readings = call_.decode(slices, settings_);
  bool found_any = false;
  for (size_t index = 0; index < gaps.size(); ++index) {
    const Gap& gap = gaps[index];
    const int64_t start = windows[gap.window].start;
    const int64_t lead = windows[gap.window].lead;
    const int64_t origin = start - lead + round_up(lead + gap.begin, step);
    const Words found = words_of(readings[index].front(), origin, start + gap.begin, start + gap.end);
    found_any |= insert_if_credible(found, step, hearings[gap.window]);
  }
  return found_any;
}

// NOLINTNEXTLINE(misc-no-recursion)
void Listener::hear_gaps_alone(const std::vector<Window>& windows, int depth, std::vector<Hearing>& hearings) {
  const std::vector<Gap> gaps = suspect_gaps(windows, hearings);
  if (gaps.empty()) return;
  std::vector<Window> parts;
  for (const Gap& gap : gaps) {
    const Window& window = windows[gap.window];
    parts.push_back(make_window(engine_, rules_, {&window.samples[window.lead + gap.begin], gap.end - gap.begin},
                                window.start + gap.begin));
  }
  const std::vector<Hearing> found = hear(parts, depth + 1);
  for (size_t index = 0; index < gaps.size(); ++index) {
    insert_if_credible(found[index].words, engine_.model().frame_samples(), hearings[gaps[index].window]);
  }
}

bool Listener::is_scrap(const Window& window, const Words& words) const {
  if (window.will_grow || window.length > to_samples(engine_, kLongestScrap)) return false;
  if (words.empty()) return amount_of_speech(window, 0, window.length) >= to_samples(engine_, kLeastSoundInScrap);
  return words.size() == 1 && words.front().confidence() < kCredibleConfidence;
}

// A knock on its own tends to come out as "Yeah." Framed, it gives nothing, while speech nearly always gives words.
// NOLINTNEXTLINE(misc-no-recursion)
void Listener::hear_scraps_framed(const std::vector<Window>& windows, std::vector<Hearing>& hearings) {
  // A beam takes the greedy search's whole verdict instead, so that it is never empty where that is not.
  const bool is_greedy = settings_.search.beam_size == 1;
  std::vector<Hearing*> scraps;
  std::vector<Window> again;
  for (size_t index = 0; index < windows.size(); ++index) {
    if (!is_scrap(windows[index], hearings[index].words)) continue;
    scraps.push_back(&hearings[index]);
    again.push_back(is_greedy ? framed_in_hiss(engine_, windows[index]) : windows[index]);
  }
  if (scraps.empty()) return;
  Settings greedy = settings_;
  greedy.search.beam_size = 1;
  const std::vector<Hearing> found =
      Listener(engine_, call_, greedy, rules_).hear(again, is_greedy ? kDeepestRepair : 0);
  for (size_t index = 0; index < scraps.size(); ++index) {
    const bool refutes = found[index].words.empty() && !scraps[index]->words.empty();
    if (refutes || is_credible(found[index].words)) *scraps[index] = found[index];
  }
}

}  // namespace parakeet
