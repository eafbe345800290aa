#include "decode/search.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>

namespace parakeet {
namespace {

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

Search::Search(const SearchConfig& config, int first_frame) : config_(&config), end_frame_(first_frame), paths_(1) {
  paths_.front().frame = first_frame;
  if (!config.transducer) return;
  paths_.front().prediction = std::make_shared<Prediction>(Prediction{nullptr, config.transducer->blank()});
}

void Search::run(Cpu& cpu, const std::vector<Search*>& searches, const std::vector<FrameSpan>& spans) {
  if (searches.empty()) return;
  const Transducer* transducer = searches.front()->config_->transducer;
  const size_t width =
      transducer ? transducer->encoder_projection().outputs() : searches.front()->config_->model.vocabulary.size() + 1;
  for (size_t index = 0; index < searches.size(); ++index) searches[index]->end_frame_ += spans[index].count;

  while (true) {
    std::vector<std::pair<Search*, int>> active;  // With the first of its rows.
    std::vector<Prediction*> predictions;
    std::vector<const float*> frames;
    for (size_t index = 0; index < searches.size(); ++index) {
      Search& search = *searches[index];
      search.choose_due();
      if (!search.due_.empty()) active.emplace_back(&search, frames.size());
      for (const Path& path : search.due_) {
        predictions.push_back(path.prediction.get());
        frames.push_back(spans[index].rows + (spans[index].count - (search.end_frame_ - path.frame)) * width);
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
      for (const Path& path : search->due_) search->expand(cpu.kernels(), path, logits.row(row++));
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
  for (const Path& path : paths_) earliest = std::min(earliest, path.frame);
  if (earliest == end_frame_) return;
  const auto due =
      std::stable_partition(paths_.begin(), paths_.end(), [=](const Path& path) { return path.frame != earliest; });
  due_.assign(std::make_move_iterator(due), std::make_move_iterator(paths_.end()));
  paths_.erase(due, paths_.end());
}

// The best first. RNN-T and CTC have the one duration 0.
std::vector<Search::Option> Search::duration_options(const Kernels& kernels, const float* logits, bool all) const {
  if (!config_->transducer || config_->transducer->durations().empty()) return {{0, 0}};
  const std::vector<int>& durations = config_->transducer->durations();
  const Choice best = kernels.choose(logits, static_cast<int>(durations.size()));
  std::vector<Option> options = {{durations[best.index], std::log(best.probability)}};
  for (int index = 0; all && index < static_cast<int>(durations.size()); ++index) {
    const float behind = logits[best.index] - logits[index];
    if (index != best.index && behind < config_->policy.duration_margin)
      options.push_back({durations[index], options[0].log_probability - behind});
  }
  return options;
}

Hotwords::Step Search::follow_hotwords(const Path& parent, const Piece* emitted) const {
  const Hotwords& hotwords = config_->hotwords;
  if (emitted && emitted->marker == Marker::kNone) return hotwords.feed(parent.match, emitted->folded);
  const Model& model = config_->model;
  const double pause = (parent.frame - parent.last_token_frame) * static_cast<double>(model.frame_samples());
  const bool has_paused = pause >= config_->policy.longest_pause_in_phrase_seconds * model.front_end.sample_rate();
  return emitted || (has_paused && hotwords.prefix_bonus(parent.match) > 0) ? hotwords.close(parent.match)
                                                                            : Hotwords::Step{parent.match};
}

void Search::expand(const Kernels& kernels, const Path& parent, float* logits) {
  const auto& [model, transducer, beam_size, hotwords, banned_tokens, policy] = *config_;
  const int blank = static_cast<int>(model.vocabulary.size());
  for (const int token : banned_tokens) logits[token] = kBanned;
  const Choice best = kernels.choose(logits, blank + 1);
  const bool explores = beam_size > 1 || !hotwords.empty();
  std::array<int, kWidestBeam> tokens{best.index};
  const int most = std::clamp(hotwords.empty() ? 0 : policy.speculative_tokens, beam_size, kWidestBeam);
  const int count =
      explores ? std::max(1, kernels.find_leaders(logits, blank + 1, policy.token_margin, tokens.data(), most)) : 1;
  const std::vector<Option> durations = duration_options(kernels, logits + blank + 1, explores);

  for (int rank = 0; rank < count; ++rank) {
    const int token = tokens[rank];
    const float behind = rank == 0 ? 0 : logits[best.index] - logits[token];
    const bool repeats = parent.may_repeat && token == parent.tail.back().id;
    const bool emits = token != blank && !repeats;
    Hotwords::Step step = follow_hotwords(parent, emits ? &model.vocabulary[token] : nullptr);
    const float weight = std::max(hotwords.weight(parent.match), hotwords.weight(step.state));
    if (weight > 0 && behind > policy.clear_margin * weight) step = {Hotwords::kNoMatch, 0, true};
    if (parent.is_speculative && step.broke && step.bonus == 0) continue;
    const float certainty = confidence(best.probability * std::exp(-behind), blank + 1);
    std::shared_ptr<Prediction> prediction;

    for (const Option& duration : durations) {
      const bool is_first = rank == 0 && &duration == durations.data();
      const bool is_in_beam = is_first || (beam_size > 1 && rank < beam_size);
      const bool is_speculative = step.bonus == 0 && (parent.is_speculative || !is_in_beam);
      if (is_speculative && hotwords.prefix_bonus(step.state) + policy.speculative_margin < behind) continue;
      if (is_speculative && hotwords.prefix_bonus(step.state) == 0) continue;
      Path child = parent;
      child.score += std::log(best.probability) - behind + duration.log_probability + step.bonus;
      child.is_greedy &= is_first;
      child.is_speculative = is_speculative;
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

void Search::add(Path candidate) {
  const auto same = std::find_if(paths_.begin(), paths_.end(), [&](const Path& other) {
    return other.text == candidate.text && other.frame == candidate.frame && other.may_repeat == candidate.may_repeat &&
           other.is_speculative == candidate.is_speculative;
  });
  if (same == paths_.end()) return paths_.push_back(std::move(candidate));
  const double total =
      std::max(same->score, candidate.score) + std::log1p(std::exp(-std::abs(same->score - candidate.score)));
  if (candidate.is_greedy || (!same->is_greedy && candidate.score > same->score)) *same = std::move(candidate);
  same->score = total;
}

// Keeps the best paths of the best texts, the greedy path in a real beam, and the best speculative ones. In that order.
void Search::prune() {
  if (paths_.size() == 1) return;
  const Hotwords& hotwords = config_->hotwords;
  const auto beam_size = static_cast<size_t>(config_->beam_size);
  // A damaged model's NaN must not reach a sort.
  for (Path& path : paths_) path.score = std::fmax(path.score, -1e300);
  std::stable_sort(paths_.begin(), paths_.end(), [](auto& a, auto& b) { return a.score > b.score; });

  std::vector<Path> kept;
  std::vector<Path> speculative;
  std::vector<uint64_t> texts;
  const size_t paths_per_text = beam_size == 1 ? 1 : config_->policy.paths_per_text;
  for (Path& path : paths_) {
    const auto known = static_cast<size_t>(
        std::count_if(kept.begin(), kept.end(), [&](auto& other) { return other.text == path.text; }));
    const bool has_room = known == 0 ? texts.size() < beam_size : known < paths_per_text;
    if (!path.is_speculative && (has_room || (path.is_greedy && beam_size > 1) || path.shows_silence())) {
      if (known == 0) texts.push_back(path.text);
      kept.push_back(std::move(path));
    } else if (hotwords.prefix_bonus(path.match) > 0) {
      path.is_speculative = true;
      speculative.push_back(std::move(path));
    }
  }
  const auto boosted = [&](const Path& path) { return path.score + hotwords.prefix_bonus(path.match); };
  std::stable_sort(speculative.begin(), speculative.end(), [&](auto& a, auto& b) { return boosted(a) > boosted(b); });
  const double bar = boosted(kept.front()) - config_->policy.speculative_margin;
  for (size_t index = 0; index < std::min<size_t>(speculative.size(), config_->policy.speculative_paths) &&
                         boosted(speculative[index]) > bar;
       ++index) {
    kept.push_back(std::move(speculative[index]));
  }
  paths_ = std::move(kept);
}

void Search::settle() {
  const Emissions& best = paths_.front().tail;
  size_t agreed = 0;
  const auto agrees = [&](const Path& other) {
    return agreed + (other.may_repeat ? 1 : 0) < other.tail.size() && other.tail[agreed].id == best[agreed].id;
  };
  if (static_cast<int>(best.size()) > config_->policy.longest_disagreement_tokens) {
    paths_.erase(std::stable_partition(paths_.begin() + 1, paths_.end(), agrees), paths_.end());
  }
  while (std::all_of(paths_.begin(), paths_.end(), agrees)) settled_.push_back(best[agreed++]);
  for (Path& path : paths_) {
    path.tail.erase(path.tail.begin(), path.tail.begin() + static_cast<ptrdiff_t>(agreed));
  }
}

Emissions Search::take_settled() { return std::exchange(settled_, {}); }

Hypotheses Search::finish() {
  // The likeliest hypothesis is at times that nothing was said, where the greedy path rightly found words.
  const bool must_speak =
      !has_words(config_->model, settled_) && std::any_of(paths_.begin(), paths_.end(), [&](auto& path) {
        return path.is_greedy && !path.is_speculative && has_words(config_->model, path.tail);
      });
  const bool must_be_silent =
      !config_->hotwords.empty() && std::any_of(paths_.begin(), paths_.end(), std::mem_fn(&Path::shows_silence));
  for (Path& path : std::exchange(paths_, {})) {
    const float bonus = config_->hotwords.close(path.match).bonus;
    if ((path.is_speculative && bonus == 0) || (must_speak && !has_words(config_->model, path.tail))) continue;
    if (must_be_silent && path.text != 0) continue;
    // Past the end, paths with the same tokens are all alike.
    Path ended{std::move(path.tail), path.text, path.score + bonus};
    ended.is_greedy = path.is_greedy;
    add(std::move(ended));
  }
  prune();
  paths_.resize(std::min<size_t>(paths_.size(), config_->beam_size));
  Hypotheses hypotheses;
  for (const Path& path : paths_) {
    Emissions& emissions = hypotheses.emplace_back(Hypothesis{settled_, path.score}).emissions;
    emissions.insert(emissions.end(), path.tail.begin(), path.tail.end());
  }
  paths_.front().tail.clear();
  return hypotheses;
}

}  // namespace parakeet
