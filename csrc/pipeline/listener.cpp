#include "pipeline/listener.h"

#include <algorithm>

namespace parakeet {
namespace {

constexpr int kDeepestRepair = 3;
constexpr int kMostFreshStarts = 3;
// A gap is suspect if it is this long, and this much of it stands out by this much.
constexpr double kShortestGap = 1.5;
constexpr double kLeastSound = 0.6;
constexpr float kSpeechDecibels = 12;  // Or less, where all of the speech is buried in noise.
constexpr float kCredibleConfidence = 0.4F;

// A gap holds the edges of the words around it, which may come out again, whole or in part.
bool is_echo(const Word& found, const Word& neighbour, int64_t tolerance) {
  const bool touches = found.start() < neighbour.end() + tolerance && neighbour.start() < found.end() + tolerance;
  return touches && neighbour.folded().find(found.folded()) != std::string::npos;
}

bool insert_if_credible(Words found, int64_t tolerance, Words& words) {
  if (found.empty()) return false;
  const auto after =
      std::find_if(words.begin(), words.end(), [&](const Word& word) { return word.start() > found.front().start(); });
  if (after != words.end() && is_echo(found.back(), *after, tolerance)) found.pop_back();
  if (after != words.begin() && !found.empty() && is_echo(found.front(), after[-1], tolerance))
    found.erase(found.begin());
  // Noise that is heard on its own tends to come out as a doubtful word or two.
  float total = 0;
  for (const Word& word : found) total += word.confidence();
  if (total < kCredibleConfidence * static_cast<float>(found.size() + 1)) return false;
  words.insert(after, found.begin(), found.end());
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
std::vector<Words> Listener::hear(const std::vector<Window>& windows, int depth) {
  const std::vector<Frames> encoded = call_.encode(call_.features(clips_of(windows)), head_, attention_context_);
  std::vector<Words> words;
  for (const Emissions& emissions : call_.decode(encoded, head_)) {
    const Window& window = windows[words.size()];
    words.push_back(clean_words(engine_.model(), emissions, window.start - window.lead, window.start, window.end()));
  }
  if (!rules_.repair) return words;
  for (int round = 0; round < kMostFreshStarts && head_ == Head::kTransducer; ++round) {
    if (!decode_gaps_again(windows, encoded, words)) break;
  }
  if (depth < kDeepestRepair) hear_gaps_alone(windows, depth, words);
  return words;
}

std::vector<Listener::Gap> Listener::suspect_gaps(const std::vector<Window>& windows,
                                                  const std::vector<Words>& words) const {
  const int64_t shortest = to_samples(engine_, kShortestGap);
  std::vector<Gap> gaps;
  for (size_t index = 0; index < windows.size(); ++index) {
    const Window& window = windows[index];
    const float decibels = std::clamp(window.activity.contrast() / 2, Activity::kSoundDecibels, kSpeechDecibels);
    const auto consider = [&](int64_t begin, int64_t end) {
      if (end - begin >= shortest && window.activity.amount(begin, end, decibels) >= to_samples(engine_, kLeastSound)) {
        gaps.push_back({index, begin, end});
      }
    };
    int64_t begin = 0;
    for (const Word& word : words[index]) {
      consider(begin, word.start() - window.start);
      begin = word.end() - window.start;
    }
    if (words[index].empty()) {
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
                                 std::vector<Words>& words) {
  const int step = engine_.model().frame_samples();
  const std::vector<Gap> gaps = suspect_gaps(windows, words);
  if (gaps.empty()) return false;
  std::vector<Frames> slices;
  for (const Gap& gap : gaps) {
    const int64_t lead = windows[gap.window].lead;
    const auto first = static_cast<int>(divide_up(lead + gap.begin, step));
    const Frames& frames = encoded[gap.window];
    const int end = std::min(frames.count(), static_cast<int>(divide_up(lead + gap.end, step)));
    Frames& slice = slices.emplace_back(std::max(0, end - first), frames.width());
    std::copy_n(frames.row(first), slice.size(), slice.row(0));
  }
  const std::vector<Emissions> emissions = call_.decode(slices, head_);
  bool found_any = false;
  for (size_t index = 0; index < gaps.size(); ++index) {
    const Gap& gap = gaps[index];
    const int64_t start = windows[gap.window].start;
    const int64_t lead = windows[gap.window].lead;
    const int64_t origin = start - lead + round_up(lead + gap.begin, step);
    const Words found = clean_words(engine_.model(), emissions[index], origin, start + gap.begin, start + gap.end);
    found_any |= insert_if_credible(found, step, words[gap.window]);
  }
  return found_any;
}

// NOLINTNEXTLINE(misc-no-recursion)
void Listener::hear_gaps_alone(const std::vector<Window>& windows, int depth, std::vector<Words>& words) {
  const std::vector<Gap> gaps = suspect_gaps(windows, words);
  if (gaps.empty()) return;
  std::vector<Window> parts;
  for (const Gap& gap : gaps) {
    const Window& window = windows[gap.window];
    parts.push_back(make_window(engine_, rules_, {&window.samples[window.lead + gap.begin], gap.end - gap.begin},
                                window.start + gap.begin));
  }
  const std::vector<Words> found = hear(parts, depth + 1);
  for (size_t index = 0; index < gaps.size(); ++index) {
    insert_if_credible(found[index], engine_.model().frame_samples(), words[gaps[index].window]);
  }
}

}  // namespace parakeet
