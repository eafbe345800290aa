#include "stream/cached_stream.h"

#include <algorithm>
#include <utility>

#include "pipeline/spelling.h"
#include "pipeline/windows.h"

namespace parakeet {

CachedStream::CachedStream(Recogniser& recogniser, const Settings& settings, const StreamPolicy& policy, Band band)
    : Stream(recogniser, settings, policy), cache_{band}, search_(settings_.search) {
  const std::vector<Piece>& pieces = recogniser.model().vocabulary;
  model_marks_ends_ =
      std::any_of(pieces.begin(), pieces.end(), [](auto& piece) { return piece.marker != Marker::kNone; });
}

void CachedStream::advance() {
  const Model& model = recogniser_.model();
  const int factor = model.encoder->subsampling_factor();
  const int chunk = cache_.band.chunk;
  while (true) {
    const int64_t ready = model.front_end.frames_within(position()) - features_done_;
    // The first frame needs one feature frame, and each later one `factor` more.
    const int64_t chunks = std::min<int64_t>(ready / (chunk * factor), divide_up(policy_.most_frames_per_pass, chunk));
    const int64_t count = features_done_ == 0 ? 1 + (chunk - 1) * factor : chunks * chunk * factor;
    if (count == 0 || count > ready) return;
    step(static_cast<int>(count), false);
  }
}

void CachedStream::flush() {
  step(static_cast<int>(position() / recogniser_.model().front_end.hop() - features_done_), true);
  encoded_until_ = position();
  if (fallback_ && !fallback_emissions_.empty()) {
    search_ = std::move(*fallback_);
    take(fallback_emissions_);
  }
  take(search_.finish().front().emissions);
  commit_held(true);
}

void CachedStream::step(int feature_frames, bool is_last) {
  const Model& model = recogniser_.model();
  const int hop = model.front_end.hop();
  const int factor = model.encoder->subsampling_factor();
  if (model.encoder->output_length(context_.count() + feature_frames) <= cache_.repeated_frames) return;

  Inference inference(recogniser_, nullptr);
  std::vector<Frames> pass(1);
  Frames& features = pass.front() = Frames(context_.count() + feature_frames, model.front_end.mels());
  std::copy_n(context_.row(0), context_.size(), features.row(0));
  model.front_end.compute(inference.cpu(), 0, audio(first_kept(), position()),
                          static_cast<int>(features_done_ - first_kept() / hop), feature_frames,
                          features.row(context_.count()));
  const Frames encoded = std::move(inference.encode_pass(pass, settings_, true, &cache_).front());

  // As in NeMo, zeros stand for what came before the stream.
  context_ = Frames(factor + 1, features.width());
  const size_t kept = std::min(context_.size(), features.size());
  std::copy_n(features.row(features.count()) - kept, kept, std::fill_n(context_.row(0), context_.size() - kept, 0.0F));
  cache_.repeated_frames = EncoderCache::kRepeatedFrames;
  features_done_ += feature_frames;

  for (int first = 0; first < encoded.count(); first += cache_.band.chunk) {
    const int count = std::min(cache_.band.chunk, encoded.count() - first);
    frames_done_ += count;
    encoded_until_ = is_last ? position() : (int64_t{frames_done_ - 1} * factor + 1) * hop;
    decode(inference, {encoded.row(first), count});
    if (!is_last) notice_pause();
  }
  forget(features_done_ * hop - model.front_end.plan().fft_size, encoded_until_);
}

void CachedStream::decode(Inference& inference, FrameSpan chunk) {
  const Model& model = recogniser_.model();
  std::vector<Search*> searches = {&search_};
  if (fallback_) searches.push_back(&*fallback_);
  Search::run(inference.cpu(), searches, std::vector(searches.size(), chunk));

  Emissions emissions = search_.take_settled();
  const auto ends_with_marker = [&](const Emissions& found) { return last_marker(model, found) != Marker::kNone; };
  if (fallback_ && emissions.empty()) {
    const Emissions found = fallback_->take_settled();
    fallback_emissions_.insert(fallback_emissions_.end(), found.begin(), found.end());
    if (!has_words(model, fallback_emissions_)) {
      if (ends_with_marker(fallback_emissions_)) fallback_.emplace(settings_.search, frames_done_);
      fallback_emissions_.clear();
    } else if (int64_t{frames_done_ - last_token_frame_} * model.frame_samples() >= samples(policy_.stuck_seconds)) {
      search_ = std::move(*fallback_);
      emissions = std::move(fallback_emissions_);
    }
  }
  if (emissions.empty()) return;
  fallback_.reset();
  fallback_emissions_.clear();
  if (ends_with_marker(emissions) && settings_.search.transducer) fallback_.emplace(settings_.search, frames_done_);
  take(emissions);
}

void CachedStream::take(const Emissions& emissions) {
  const Model& model = recogniser_.model();
  note_language(tagged_language(model, emissions));
  for (const Emission& emission : emissions) {
    const Piece& piece = model.vocabulary[emission.id];
    last_token_frame_ = emission.frame;
    if (piece.marker == Marker::kNone) {
      held_.push_back(emission);
    } else {
      commit_held(true);
      signal(piece.marker, std::min(encoded_until_, int64_t{emission.frame} * model.frame_samples()));
    }
  }
  commit_held(static_cast<int>(held_.size()) > policy_.most_held_tokens);
}

Words CachedStream::words_of(const Emissions& emissions) const {
  return clean_words(recogniser_.model(), emissions, 0, 0, encoded_until_);
}

void CachedStream::commit_held(bool all) {
  Words words = words_of(held_);
  const size_t open = all ? 0 : std::max<size_t>(1, words_in_open_match(settings_.search.hotwords, words));
  if (words.size() <= open && !all) return;
  size_t open_tokens = 0;
  for (size_t word = 0; word < open; ++word, words.pop_back()) open_tokens += words.back().tokens.size();
  auto first_open = held_.end();
  while (open_tokens > 0) open_tokens -= makes_token(recogniser_.model().vocabulary[(--first_open)->id]) ? 1 : 0;
  // A space of its own belongs to the word after it.
  if (open > 0 && first_open != held_.begin() && recogniser_.model().vocabulary[first_open[-1].id].text == " ")
    --first_open;
  held_.erase(held_.begin(), first_open);
  respell(settings_.search.hotwords, words);
  commit(std::move(words));
}

void CachedStream::notice_pause() {
  const int64_t wordless = int64_t{frames_done_ - last_token_frame_} * recogniser_.model().frame_samples();
  if (held_.empty() || wordless < samples(policy_.pause_seconds) || !search_.unsettled().empty()) return;
  const bool is_quiet = encoded_until_ - last_sound(encoded_until_) >= samples(policy_.pause_seconds);
  if (!is_quiet && wordless < samples(policy_.pause_in_noise_seconds)) return;
  commit_held(true);
  if (!model_marks_ends_) end_utterance();
}

Words CachedStream::pending() const {
  Emissions emissions = held_;
  emissions.insert(emissions.end(), search_.unsettled().begin(), search_.unsettled().end());
  Words words = words_of(emissions);
  respell(settings_.search.hotwords, words);
  return words;
}

}  // namespace parakeet
