#include "decode/greedy.h"

#include <algorithm>

namespace parakeet {
namespace {

// 0 for a uniform guess among the classes, and 1 for certainty.
float confidence(const Choice& choice, int classes) {
  const auto count = static_cast<float>(classes);
  return std::min(1.0F, std::max(0.0F, (count * choice.probability - 1) / (count - 1)));
}

struct Hypothesis {
  const Frames* frames;
  Transducer::State state;
  int frame = 0;
  int symbols_on_frame = 0;
  Emissions emissions{};

  bool finished() const { return frame >= frames->count(); }

  // Takes the best token and duration. Returns whether the token was other than the blank.
  bool step(const Kernels& kernels, const Transducer& transducer, const float* logits) {
    const int classes = transducer.blank() + 1;
    const Choice token = kernels.choose(logits, classes);
    const std::vector<int>& durations = transducer.durations();
    int jump = 0;
    if (!durations.empty())
      jump = durations[kernels.choose(logits + classes, static_cast<int>(durations.size())).index];
    const bool emits = token.index != transducer.blank();
    if (emits) emissions.push_back({token.index, frame, durations.empty() ? 1 : jump, confidence(token, classes)});
    if (jump == 0 && (!emits || ++symbols_on_frame == transducer.most_symbols_per_frame())) jump = 1;
    if (jump > 0) symbols_on_frame = 0;
    frame += jump;
    return emits;
  }
};

}  // namespace

Emissions decode_ctc(Cpu& cpu, const Frames& logits) {
  const int classes = logits.width();
  std::vector<Choice> choices(logits.count());
  cpu.for_rows(logits.count(),
               [&](int row, int /*thread*/) { choices[row] = cpu.kernels().choose(logits.row(row), classes); });
  Emissions emissions;
  const int blank = classes - 1;
  int previous = blank;
  int frame = 0;
  for (const Choice& choice : choices) {
    if (choice.index != blank) {
      if (choice.index != previous) emissions.push_back({choice.index, frame, 0, 1});
      ++emissions.back().frames;
      emissions.back().confidence = std::min(emissions.back().confidence, confidence(choice, classes));
    }
    previous = choice.index;
    ++frame;
  }
  return emissions;
}

std::vector<Emissions> decode_transducer(Cpu& cpu, const Transducer& transducer, const std::vector<Frames>& sequences) {
  const Transducer::State start = transducer.start(cpu);
  std::vector<Hypothesis> hypotheses;
  hypotheses.reserve(sequences.size());
  for (const Frames& sequence : sequences) hypotheses.push_back({&sequence, start});

  while (true) {
    std::vector<Hypothesis*> active;
    std::vector<const Transducer::State*> states;
    std::vector<const float*> frames;
    for (Hypothesis& hypothesis : hypotheses) {
      if (hypothesis.finished()) continue;
      active.push_back(&hypothesis);
      states.push_back(&hypothesis.state);
      frames.push_back(hypothesis.frames->row(hypothesis.frame));
    }
    if (active.empty()) break;

    const Frames logits = transducer.logits(cpu, states, frames);
    std::vector<uint8_t> emitted(active.size());
    cpu.for_rows(logits.count(), [&](int row, int /*thread*/) {
      emitted[row] = active[row]->step(cpu.kernels(), transducer, logits.row(row));
    });

    // After a blank the prediction still holds.
    std::vector<Transducer::State*> moved;
    std::vector<int> tokens;
    for (size_t row = 0; row < active.size(); ++row) {
      if (!emitted[row] || active[row]->finished()) continue;
      moved.push_back(&active[row]->state);
      tokens.push_back(active[row]->emissions.back().id);
    }
    if (!moved.empty()) transducer.advance(cpu, moved, tokens);
  }

  std::vector<Emissions> results;
  results.reserve(hypotheses.size());
  for (Hypothesis& hypothesis : hypotheses) results.push_back(std::move(hypothesis.emissions));
  return results;
}

}  // namespace parakeet
