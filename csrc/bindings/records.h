// Results cross between C++ and the dataclasses of Python's `transcript.records`, field by field and by name.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <tuple>

#include "transcript/segmenter.h"

namespace parakeet {

template <class Record, class Value>
struct Field {
  const char* name;
  Value Record::* member;
};

template <class Record, class Value>
constexpr Field<Record, Value> field(const char* name, Value Record::* member) {
  return {name, member};
}

template <class Record>
struct Layout;

template <>
struct Layout<TimedWord> {
  static constexpr auto kName = pybind11::detail::const_name("parakeet_cpp.transcript.records.Word");
  static constexpr std::tuple kFields{field("text", &TimedWord::text), field("start", &TimedWord::start),
                                      field("end", &TimedWord::end), field("confidence", &TimedWord::confidence)};
};

template <>
struct Layout<TimedToken> {
  static constexpr auto kName = pybind11::detail::const_name("parakeet_cpp.transcript.records.Token");
  static constexpr std::tuple kFields{field("text", &TimedToken::text), field("start", &TimedToken::start),
                                      field("end", &TimedToken::end), field("confidence", &TimedToken::confidence),
                                      field("id", &TimedToken::id)};
};

template <>
struct Layout<Alternative> {
  static constexpr auto kName = pybind11::detail::const_name("parakeet_cpp.transcript.records.Alternative");
  static constexpr std::tuple kFields{field("text", &Alternative::text), field("score", &Alternative::score)};
};

template <>
struct Layout<TimedEvent> {
  static constexpr auto kName = pybind11::detail::const_name("parakeet_cpp.transcript.records.Event");
  static constexpr std::tuple kFields{field("type", &TimedEvent::type), field("time", &TimedEvent::time)};
};

template <>
struct Layout<Segment> {
  static constexpr auto kName = pybind11::detail::const_name("parakeet_cpp.transcript.records.Segment");
  static constexpr std::tuple kFields{field("text", &Segment::text), field("start", &Segment::start),
                                      field("end", &Segment::end), field("words", &Segment::words)};
};

template <>
struct Layout<Result> {
  static constexpr auto kName = pybind11::detail::const_name("parakeet_cpp.transcript.records.Result");
  static constexpr std::tuple kFields{field("text", &Result::text),
                                      field("words", &Result::words),
                                      field("tokens", &Result::tokens),
                                      field("done", &Result::done),
                                      field("ends_recording", &Result::ends_recording),
                                      field("language", &Result::language),
                                      field("alternatives", &Result::alternatives),
                                      field("pending", &Result::pending),
                                      field("events", &Result::events)};
};

}  // namespace parakeet

// NOLINTBEGIN(readability-identifier-naming): pybind11's names.
template <class Record>
struct pybind11::detail::type_caster<Record, std::void_t<decltype(parakeet::Layout<Record>::kFields)>> {
  using Layout = parakeet::Layout<Record>;
  PYBIND11_TYPE_CASTER(Record, Layout::kName);

  bool load(handle source, bool /*convert*/) {
    const auto read = [&](const auto& field) {
      make_caster<decltype(value.*field.member)> caster;
      if (!caster.load(getattr(source, field.name, none()), true)) return false;
      value.*field.member = cast_op<std::decay_t<decltype(value.*field.member)>>(std::move(caster));
      return true;
    };
    return std::apply([&](const auto&... fields) { return (read(fields) && ...); }, Layout::kFields);
  }

  static handle cast(const Record& record, return_value_policy /*policy*/, handle /*parent*/) {
    PYBIND11_CONSTINIT static gil_safe_call_once_and_store<std::pair<object, tuple>> storage;
    const auto& [type, names] = storage.call_once_and_store_result(look_up).get_stored();
    const auto values = std::apply(
        [&](const auto&... fields) { return std::array{converted(record.*fields.member)...}; }, Layout::kFields);
    std::array<PyObject*, std::tuple_size_v<decltype(Layout::kFields)>> arguments{};
    std::transform(values.begin(), values.end(), arguments.begin(), [](const object& item) { return item.ptr(); });
    PyObject* made = PyObject_Vectorcall(type.ptr(), arguments.data(), 0, names.ptr());
    if (!made) throw error_already_set();
    return made;
  }

 private:
  static std::pair<object, tuple> look_up() {
    const auto names = [](const auto&... fields) { return pybind11::make_tuple(interned(fields.name)...); };
    const std::string path = Layout::kName.text;
    const size_t dot = path.rfind('.');
    return {module_::import(path.substr(0, dot).c_str()).attr(&path[dot + 1]), std::apply(names, Layout::kFields)};
  }

  static object interned(const std::string& text) {
    PyObject* shared = str(text).release().ptr();
    PyUnicode_InternInPlace(&shared);
    return reinterpret_steal<object>(shared);
  }

  // Interning matters over hours of speech, where a few thousand texts repeat.
  static object converted(const std::string& text) { return interned(text); }
  template <class Value>
  static object converted(const Value& item) {
    return pybind11::cast(item);
  }
};
// NOLINTEND(readability-identifier-naming)
