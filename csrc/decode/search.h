// The one search, for TDT, RNN-T and CTC. With a beam of 1 and no hotwords it is NeMo's greedy_batch.
#pragma once

#include <memory>
#include <vector>

#include "decode/hotwords.h"
#include "model/model.h"

namespace parakeet {

struct Emission {
  int id;
  int frame;
  int frames;  // TDT's duration, CTC's repeats, or 1.
  float confidence;
};
using Emissions = std::vector<Emission>;

bool has_words(const Model& model, const Emissions& emissions);

struct Hypothesis {
  Emissions emissions;
  double score;  // The log probability, plus the hotwords' bonuses.
};
using Hypotheses = std::vector<Hypothesis>;  // The best first.

constexpr int kWidestBeam = 64;

struct SearchConfig {
  const Model& model;
  const Transducer* transducer;  // Null for CTC.
  int beam_size;
  const Hotwords& hotwords;
  std::vector<int> banned_tokens;
  SearchPolicy policy;
};

// Consecutive frames: a transducer's projected encoder output, or CTC logits.
struct FrameSpan {
  const float* rows;
  int count;
};

// The paths for one sequence, whose frames may come in parts. Those at the earliest frame move first, so that
// paths with the same tokens meet and are merged.
class Search {
 public:
  explicit Search(const SearchConfig& config, int first_frame = 0);

  // Gives each search its next frames. They step together, so that each reading of the weights serves them all.
  static void run(Cpu& cpu, const std::vector<Search*>& searches, const std::vector<FrameSpan>& spans);

  // What all paths agree on, since the last call.
  Emissions take_settled();
  // The rest of the best one.
  const Emissions& unsettled() const { return paths_.front().tail; }
  // Ends the search. The hypotheses lack what was taken.
  Hypotheses finish();

 private:
  // The prediction network after a sequence of tokens. It is computed once a path needs it.
  struct Prediction {
    std::shared_ptr<Prediction> parent;  // Null at the start, and once computed.
    int token;
    Transducer::State state{};
  };

  // One alignment of tokens to the frames so far.
  struct Path {
    Emissions tail{};
    uint64_t text = 0;  // A hash of all its tokens.
    double score = 0;
    int frame = 0;
    int symbols_on_frame = 0;
    int last_token_frame = 0;
    bool may_repeat = false;  // CTC: its last frame had a token.
    bool is_greedy = true;
    bool is_speculative = false;  // It is here only for the sake of a hotword, and goes if that fails.
    Hotwords::State match = Hotwords::kStart;
    std::shared_ptr<Prediction> prediction{};

    // Where this holds to the end, hotwords must not make words of noise.
    bool shows_silence() const { return is_greedy && text == 0; }
  };

  struct Option {
    int value;
    float log_probability;
  };

  static void predict(Cpu& cpu, const Transducer& transducer, const std::vector<Prediction*>& predictions);
  // Moves the paths at the earliest frame to `due_`, unless that frame has not come.
  void choose_due();
  void expand(const Kernels& kernels, const Path& parent, float* logits);
  Hotwords::Step follow_hotwords(const Path& parent, const Piece* emitted) const;
  std::vector<Option> duration_options(const Kernels& kernels, const float* logits, bool all) const;
  void add(Path candidate);
  void prune();
  void settle();

  const SearchConfig* config_;
  int end_frame_;
  std::vector<Path> paths_;
  std::vector<Path> due_;
  Emissions settled_;
};

}  // namespace parakeet
