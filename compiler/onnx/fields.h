#pragma once

#include <google/protobuf/message.h>

#include <string>
#include <vector>

namespace kiln::onnx {

/// Each value of the field of that number, which holds strings or messages; a message comes serialised. It
/// makes no difference whether the message's schema knows the field.
std::vector<std::string> bytesOfField(const google::protobuf::Message& message, int number);

}  // namespace kiln::onnx
