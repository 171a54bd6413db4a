#pragma once

#include <initializer_list>
#include <locale>
#include <sstream>
#include <stdexcept>
#include <string>

// Outside the ABI namespace, so that exceptions can be caught across translation units that were
// compiled with different flags.
namespace layerwise {

namespace messages {

// A type-erased reference to a streamable value. Formatting every message through one function
// keeps compile times low.
class FormatArgument {
  using Manipulator = std::ios_base&(std::ios_base&);

 public:
  // NOLINTBEGIN(google-explicit-constructor): a message is written as a list of these
  FormatArgument(const char* string) : part_(string), print_(print_string) {}
  FormatArgument(Manipulator& manipulator) : manipulator_(&manipulator) {}
  template <class Part>
  FormatArgument(const Part& part) : part_(&part), print_(print_part<Part>) {}
  // NOLINTEND(google-explicit-constructor)

  void print(std::ostream& out) const {
    manipulator_ != nullptr ? void(out << manipulator_) : print_(out, part_);
  }

 private:
  static void print_string(std::ostream& out, const void* string) {
    out << static_cast<const char*>(string);
  }

  template <class Part>
  static void print_part(std::ostream& out, const void* part) {
    out << *static_cast<const Part*>(part);
  }

  const void* part_ = nullptr;
  void (*print_)(std::ostream&, const void*) = nullptr;
  Manipulator* manipulator_ = nullptr;
};

using FormatArguments = std::initializer_list<FormatArgument>;

[[gnu::noinline]] inline std::string concatenate(FormatArguments arguments) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  for (const auto& argument : arguments) argument.print(out);
  return out.str();
}

}  // namespace messages

/// Concatenates `parts` as operator<< prints them, in the classic locale.
template <class... Parts>
std::string text(const Parts&... parts) {
  return messages::concatenate({parts...});
}

/// Base class of all the library's exceptions. The message is the concatenation of the arguments.
struct Error : std::runtime_error {
  template <class... Parts>
  explicit Error(const Parts&... parts) : Error(messages::FormatArguments{parts...}) {}

  [[gnu::cold, gnu::noinline]] Error(messages::FormatArguments arguments)
      : std::runtime_error(messages::concatenate(arguments)) {}
};

/// The input rows or labels are invalid.
struct InvalidInput : Error {
  using Error::Error;
};

/// An option is outside its valid range.
struct InvalidOption : Error {
  using Error::Error;
};

/// A method was called before `fit` or `adapt`.
struct NotFitted : Error {
  using Error::Error;
};

/// Training diverged: the loss rose or became non-finite, or most units died.
struct Diverged : Error {
  using Error::Error;
};

/// A file cannot be read or written, or is malformed.
struct FileError : Error {
  using Error::Error;
};

}  // namespace layerwise
