#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace tokenmill {

/// An error that the user can fix. The message is one line: location, cause and remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An input, such as a row, a tokenizer file or a shard, is invalid.
class DataError : public Error {
 public:
  using Error::Error;
};

/// The options are invalid, or conflict with each other or with an existing output.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// One option is invalid. A caller that knows the option's source location can add it to the
/// message.
class OptionError : public UsageError {
 public:
  /// `option` is the option's name. It is not copied, so it must be a string literal.
  OptionError(const char* option, const std::string& message)
      : UsageError(message), option(option) {}
  const char* option;
};

/// A file operation failed. `action` is a verb phrase, such as "open", and `code` an `errno` value.
class FileError : public Error {
 public:
  FileError(std::string_view path, std::string_view action, int code);
  FileError(const std::string& message, int code) : Error(message), code_(code) {}
  /// Returns the `errno` value.
  [[nodiscard]] int code() const { return code_; }

 private:
  int code_;
};

/// Formats `text` for a message: quoted, escaped to one line, and truncated if it is long.
std::string quote(std::string_view text);

}  // namespace tokenmill
