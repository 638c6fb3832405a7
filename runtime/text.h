#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace kiln::runtime {

/// "512 B", "1.5 MiB".
std::string formatBytes(uint64_t bytes);

/// "512MiB", "2GB", "1.5g" or a count of bytes. Only the units that end in a plain "B" are powers of 1000.
/// `what` names the setting in a message.
uint64_t parseSize(std::string_view text, std::string_view what);

/// "32,166,722".
std::string formatCount(uint64_t count);

std::string join(std::span<const std::string> parts, std::string_view separator = ", ");

/// "`a`, `b` and 12 more": short enough for a message, however many names there are.
std::string listNames(std::span<const std::string> names);

/// Text from a file, in backquotes, shortened and without control characters.
std::string quote(std::string_view text);

std::string_view trim(std::string_view text);
std::string toLower(std::string_view text);

/// The operating system's words for an `errno` value.
std::string systemMessage(int code);

}  // namespace kiln::runtime
