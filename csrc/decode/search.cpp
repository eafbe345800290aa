#include "decode/search.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>

namespace parakeet {
namespace {

// In nats below the best.
constexpr float kTokenMargin = 16;
constexpr float kDurationMargin = 3;
constexpr float kBetMargin = 3;  // Beyond what its hotword has earned so far.

constexpr double kLongestPauseInPhrase = 1.2;  // Seconds. A stream waits for open matches.
constexpr int kMostBetTokens = 24;
constexpr size_t kMostBets = 6;
constexpr int kPathsPerText = 3;
constexpr size_t kLongestTail = 512;
constexpr float kBanned = -1e4F;

// 0 for a uniform guess among the classes, and 1 for certainty.
float confidence(float probability, int classes) {
  const auto count = static_cast<float>(classes);
  return std::min(1.0F, std::max(0.0F, (count * probability - 1) / (count - 1)));
}

uint64_t extended(uint64_t hash, int token) { return (hash ^ (hash >> 29) ^ (token + 1)) * 0x9E3779B97F4A7C15; }

}  // namespace

bool has_words(const Model& model, const Emissions& emissions) {
  return std::any_of(emissions.begin(), emissions.end(),
                     [&](const Emission& emission) { return model.vocabulary[emission.id].has_letters(); });
}

Search::Search(const SearchRules& rules, int first_frame) : rules_(&rules), end_frame_(first_frame), hypotheses_(1) {
  hypotheses_.front().frame = first_frame;
  if (!rules.transducer) return;
  hypotheses_.front().prediction = std::make_shared<Prediction>(Prediction{nullptr, rules.transducer->blank()});
}

void Search::run(Cpu& cpu, const std::vector<Search*>& searches, const std::vector<FrameSpan>& spans) {
  if (searches.empty()) return;
  const Transducer* transducer = searches.front()->rules_->transducer;
  const size_t width =
      transducer ? transducer->encoder_projection().outputs() : searches.front()->rules_->model.vocabulary.size() + 1;
  for (size_t index = 0; index < searches.size(); ++index) searches[index]->end_frame_ += spans[index].count;

  while (true) {
    std::vector<std::pair<Search*, int>> active;  // With the first of its rows.
    std::vector<Prediction*> predictions;
    std::vector<const float*> frames;
    for (size_t index = 0; index < searches.size(); ++index) {
      Search& search = *searches[index];
      search.choose_due();
      if (!search.due_.empty()) active.emplace_back(&search, frames.size());
      for (const Hypothesis& hypothesis : search.due_) {
        predictions.push_back(hypothesis.prediction.get());
        frames.push_back(spans[index].rows + (spans[index].count - (search.end_frame_ - hypothesis.frame)) * width);
      }
    }
    if (active.empty()) return;

    Frames logits;
    if (transducer) {
      predict(cpu, *transducer, predictions);
      std::vector<const Transducer::State*> states(predictions.size());
      std::transform(predictions.begin(), predictions.end(), states.begin(), [](auto* known) { return &known->state; });
      logits = transducer->logits(cpu, states, frames);
    } else {
      logits = Frames(static_cast<int>(frames.size()), static_cast<int>(width));
      for (int row = 0; row < logits.count(); ++row) std::copy_n(frames[row], width, logits.row(row));
    }
    cpu.for_rows(static_cast<int>(active.size()), [&](int index, int /*thread*/) {
      auto [search, row] = active[index];
      for (const Hypothesis& hypothesis : search->due_) search->expand(cpu.kernels(), hypothesis, logits.row(row++));
      search->prune();
      search->settle();
    });
  }
}

void Search::predict(Cpu& cpu, const Transducer& transducer, const std::vector<Prediction*>& predictions) {
  std::vector<Transducer::State*> states;
  std::vector<int> tokens;
  for (Prediction* prediction : predictions) {
    if (!prediction->state.projected.empty()) continue;
    prediction->state = prediction->parent ? prediction->parent->state : transducer.zero_state();
    prediction->parent.reset();
    states.push_back(&prediction->state);
    tokens.push_back(prediction->token);
  }
  if (!states.empty()) transducer.advance(cpu, states, tokens);
}

void Search::choose_due() {
  due_.clear();
  int earliest = end_frame_;
  for (const Hypothesis& hypothesis : hypotheses_) earliest = std::min(earliest, hypothesis.frame);
  if (earliest == end_frame_) return;
  const auto due = std::stable_partition(hypotheses_.begin(), hypotheses_.end(),
                                         [=](const Hypothesis& hypothesis) { return hypothesis.frame != earliest; });
  due_.assign(std::make_move_iterator(due), std::make_move_iterator(hypotheses_.end()));
  hypotheses_.erase(due, hypotheses_.end());
}

// The best first. RNN-T and CTC have the one duration 0.
std::vector<Search::Option> Search::duration_options(const Kernels& kernels, const float* logits, bool all) const {
  if (!rules_->transducer || rules_->transducer->durations().empty()) return {{0, 0}};
  const std::vector<int>& durations = rules_->transducer->durations();
  const Choice best = kernels.choose(logits, static_cast<int>(durations.size()));
  std::vector<Option> options = {{durations[best.index], std::log(best.probability)}};
  for (int index = 0; all && index < static_cast<int>(durations.size()); ++index) {
    const float behind = logits[best.index] - logits[index];
    if (index != best.index && behind < kDurationMargin)
      options.push_back({durations[index], options[0].log_probability - behind});
  }
  return options;
}

Hotwords::Step Search::follow_hotwords(const Hypothesis& parent, const Piece* emitted) const {
  const Hotwords& hotwords = rules_->hotwords;
  if (emitted && emitted->marker == Marker::kNone) return hotwords.feed(parent.match, emitted->folded);
  const Model& model = rules_->model;
  const double pause = (parent.frame - parent.last_token_frame) * static_cast<double>(model.frame_samples());
  const bool has_paused = pause >= kLongestPauseInPhrase * model.front_end.sample_rate();
  return emitted || (has_paused && hotwords.promise(parent.match) > 0) ? hotwords.close(parent.match)
                                                                       : Hotwords::Step{parent.match};
}

void Search::expand(const Kernels& kernels, const Hypothesis& parent, float* logits) {
  const auto& [model, transducer, beam_size, hotwords, banned_tokens] = *rules_;
  const int blank = static_cast<int>(model.vocabulary.size());
  for (const int token : banned_tokens) logits[token] = kBanned;
  const Choice best = kernels.choose(logits, blank + 1);
  const bool explores = beam_size > 1 || !hotwords.empty();
  std::array<int, kWidestBeam> tokens{best.index};
  const int most = std::max(beam_size, hotwords.empty() ? 0 : kMostBetTokens);
  const int count =
      explores ? std::max(1, kernels.find_leaders(logits, blank + 1, kTokenMargin, tokens.data(), most)) : 1;
  const std::vector<Option> durations = duration_options(kernels, logits + blank + 1, explores);

  for (int rank = 0; rank < count; ++rank) {
    const int token = tokens[rank];
    const float behind = rank == 0 ? 0 : logits[best.index] - logits[token];
    const bool repeats = parent.may_repeat && token == parent.tail.back().id;
    const bool emits = token != blank && !repeats;
    const Hotwords::Step step = follow_hotwords(parent, emits ? &model.vocabulary[token] : nullptr);
    if (parent.is_bet && step.broke && step.reward == 0) continue;
    const float certainty = confidence(best.probability * std::exp(-behind), blank + 1);
    std::shared_ptr<Prediction> prediction;

    for (const Option& duration : durations) {
      const bool is_first = rank == 0 && &duration == durations.data();
      const bool is_in_beam = is_first || (beam_size > 1 && rank < beam_size);
      const bool is_bet = step.reward == 0 && (parent.is_bet || !is_in_beam);
      if (is_bet && hotwords.promise(step.state) + kBetMargin < behind) continue;
      if (is_bet && hotwords.promise(step.state) == 0) continue;
      Hypothesis child = parent;
      child.score += std::log(best.probability) - behind + duration.log_probability + step.reward;
      child.is_greedy &= is_first;
      child.is_bet = is_bet;
      child.match = step.state;
      if (emits) {
        const bool has_duration = transducer && !transducer->durations().empty();
        child.tail.push_back({token, parent.frame, has_duration ? duration.value : 1, certainty});
        child.text = extended(parent.text, token);
        child.last_token_frame = parent.frame;
        if (transducer && !prediction) prediction = std::make_shared<Prediction>(Prediction{parent.prediction, token});
        child.prediction = prediction;
      } else if (repeats) {
        ++child.tail.back().frames;
        child.tail.back().confidence = std::min(child.tail.back().confidence, certainty);
      }
      child.may_repeat = !transducer && token != blank;
      const bool stays =
          transducer && emits && duration.value == 0 && ++child.symbols_on_frame < transducer->most_symbols_per_frame();
      if (!stays) {
        child.frame += std::max(1, duration.value);
        child.symbols_on_frame = 0;
      }
      add(std::move(child));
    }
  }
}

void Search::add(Hypothesis candidate) {
  const auto twin = std::find_if(hypotheses_.begin(), hypotheses_.end(), [&](const Hypothesis& other) {
    return other.text == candidate.text && other.frame == candidate.frame && other.may_repeat == candidate.may_repeat &&
           other.is_bet == candidate.is_bet;
  });
  if (twin == hypotheses_.end()) return hypotheses_.push_back(std::move(candidate));
  const double total =
      std::max(twin->score, candidate.score) + std::log1p(std::exp(-std::abs(twin->score - candidate.score)));
  if (candidate.is_greedy || (!twin->is_greedy && candidate.score > twin->score)) *twin = std::move(candidate);
  twin->score = total;
}

// Keeps the best paths of the best texts, the greedy path in a real beam, and the most promising bets. In that order.
void Search::prune() {
  if (hypotheses_.size() == 1) return;
  const Hotwords& hotwords = rules_->hotwords;
  const auto beam_size = static_cast<size_t>(rules_->beam_size);
  // A damaged model's NaN must not reach a sort.
  for (Hypothesis& hypothesis : hypotheses_) hypothesis.score = std::fmax(hypothesis.score, -1e300);
  std::stable_sort(hypotheses_.begin(), hypotheses_.end(), [](auto& a, auto& b) { return a.score > b.score; });

  std::vector<Hypothesis> kept;
  std::vector<Hypothesis> bets;
  std::vector<uint64_t> texts;
  const size_t paths_per_text = beam_size == 1 ? 1 : kPathsPerText;
  for (Hypothesis& hypothesis : hypotheses_) {
    const auto paths = static_cast<size_t>(
        std::count_if(kept.begin(), kept.end(), [&](auto& other) { return other.text == hypothesis.text; }));
    const bool has_room = paths == 0 ? texts.size() < beam_size : paths < paths_per_text;
    if (!hypothesis.is_bet && (has_room || (hypothesis.is_greedy && beam_size > 1) || hypothesis.shows_silence())) {
      if (paths == 0) texts.push_back(hypothesis.text);
      kept.push_back(std::move(hypothesis));
    } else if (hotwords.promise(hypothesis.match) > 0) {
      hypothesis.is_bet = true;
      bets.push_back(std::move(hypothesis));
    }
  }
  const auto hope = [&](const Hypothesis& bet) { return bet.score + hotwords.promise(bet.match); };
  std::stable_sort(bets.begin(), bets.end(), [&](auto& a, auto& b) { return hope(a) > hope(b); });
  const double bar = hope(kept.front()) - kBetMargin;
  for (size_t index = 0; index < std::min(bets.size(), kMostBets) && hope(bets[index]) > bar; ++index) {
    kept.push_back(std::move(bets[index]));
  }
  hypotheses_ = std::move(kept);
}

void Search::settle() {
  const Emissions& best = hypotheses_.front().tail;
  size_t agreed = 0;
  const auto agrees = [&](const Hypothesis& other) {
    return agreed + (other.may_repeat ? 1 : 0) < other.tail.size() && other.tail[agreed].id == best[agreed].id;
  };
  // An old disagreement would make every step copy more and more.
  if (best.size() > kLongestTail) {
    hypotheses_.erase(std::stable_partition(hypotheses_.begin() + 1, hypotheses_.end(), agrees), hypotheses_.end());
  }
  while (std::all_of(hypotheses_.begin(), hypotheses_.end(), agrees)) settled_.push_back(best[agreed++]);
  for (Hypothesis& hypothesis : hypotheses_) {
    hypothesis.tail.erase(hypothesis.tail.begin(), hypothesis.tail.begin() + static_cast<ptrdiff_t>(agreed));
  }
}

Emissions Search::take_settled() { return std::exchange(settled_, {}); }

Readings Search::finish() {
  // The likeliest reading is at times that nothing was said, where the greedy path rightly heard words.
  const bool must_speak =
      !has_words(rules_->model, settled_) && std::any_of(hypotheses_.begin(), hypotheses_.end(), [&](auto& path) {
        return path.is_greedy && !path.is_bet && has_words(rules_->model, path.tail);
      });
  const bool must_be_silent = !rules_->hotwords.empty() && std::any_of(hypotheses_.begin(), hypotheses_.end(),
                                                                       std::mem_fn(&Hypothesis::shows_silence));
  for (Hypothesis& hypothesis : std::exchange(hypotheses_, {})) {
    const float reward = rules_->hotwords.close(hypothesis.match).reward;
    if ((hypothesis.is_bet && reward == 0) || (must_speak && !has_words(rules_->model, hypothesis.tail))) continue;
    if (must_be_silent && hypothesis.text != 0) continue;
    // Past the end, paths with the same tokens are all alike.
    Hypothesis ended{std::move(hypothesis.tail), hypothesis.text, hypothesis.score + reward};
    ended.is_greedy = hypothesis.is_greedy;
    add(std::move(ended));
  }
  prune();
  hypotheses_.resize(std::min<size_t>(hypotheses_.size(), rules_->beam_size));
  Readings readings;
  for (const Hypothesis& hypothesis : hypotheses_) {
    Emissions& emissions = readings.emplace_back(Reading{settled_, hypothesis.score}).emissions;
    emissions.insert(emissions.end(), hypothesis.tail.begin(), hypothesis.tail.end());
  }
  hypotheses_.front().tail.clear();
  return readings;
}

}  // namespace parakeet
